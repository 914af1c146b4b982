// Package project reads what a repository's files say about it: its language,
// how to install its dependencies and run its tests, and what each path is for.
package project

import (
	"encoding/json"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// Preparation installs a project's dependencies.
type Preparation struct {
	Command string
	// Dirs are the folders that it fills in the checkout.
	Dirs []string
	// Registries are the hosts of the package manager's default registry.
	Registries []string
}

// manager is a package manager, known by any of its marker files in the root.
type manager struct {
	markers, language string
	// runner starts the test command.
	runner string
	Preparation
}

// managers is in order of precedence: a lockfile comes before its manifest.
func managers() []manager {
	node := func(markers, runner, install string, registries ...string) manager {
		return manager{markers, "JavaScript", runner, Preparation{install, []string{"node_modules"}, append(registries, "registry.npmjs.org")}}
	}
	python := func(markers, runner, install string) manager {
		return manager{markers, "Python", runner, Preparation{install, []string{".venv"}, []string{"pypi.org", "files.pythonhosted.org"}}}
	}
	return []manager{
		node("package-lock.json npm-shrinkwrap.json", "npm", "npm ci"),
		node("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
		node("yarn.lock", "yarn", "yarn install --frozen-lockfile", "registry.yarnpkg.com"),
		node("bun.lockb bun.lock", "bun run", "bun install"),
		node("package.json", "npm", "npm install"),
		python("uv.lock", "uv run ", "uv sync"),
		python("pyproject.toml", "", "uv sync"),
		python("requirements.txt", "", "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"),
		{"Cargo.lock Cargo.toml", "Rust", "", Preparation{Command: "cargo fetch", Registries: []string{"index.crates.io", "static.crates.io"}}},
		{"go.sum go.mod", "Go", "", Preparation{Command: "go mod download", Registries: []string{"proxy.golang.org", "sum.golang.org"}}},
		{markers: "setup.py setup.cfg", language: "Python"},
		{markers: "pom.xml build.gradle build.gradle.kts", language: "Java"},
	}
}

func present(root fs.FS) []manager {
	return slices.DeleteFunc(managers(), func(m manager) bool {
		// A pyproject.toml that only configures tools gives uv nothing to install.
		toolsOnly := m.markers == "pyproject.toml" && has(root, "requirements.txt") &&
			!contains(root, "pyproject.toml", `(?m)^\s*\[(project|dependency-groups)[\].]`)
		return toolsOnly || !has(root, m.markers)
	})
}

// primary is the project's own manager. A package.json with no tests often
// brings only a formatter or a docs site, so it gives way to any other language.
func primary(root fs.FS) manager {
	found := append(present(root), manager{})
	other := found[slices.IndexFunc(found, func(m manager) bool { return m.language != "JavaScript" })]
	if other.Command != "" && !hasTestScript(root) {
		return other
	}
	return found[0]
}

// Prepare returns how to install the dependencies, if the root says.
func Prepare(root fs.FS) (Preparation, bool) {
	preparation := primary(root).Preparation
	return preparation, preparation.Command != ""
}

// Language names the project's language, or is empty.
func Language(root fs.FS) string {
	language := primary(root).language
	if language == "JavaScript" && has(root, "tsconfig.json") {
		return "TypeScript"
	}
	return language
}

// TestCommand returns the shell command that runs the tests, or is empty.
func TestCommand(root fs.FS) string {
	runner := func(language string) string {
		for _, m := range present(root) {
			if m.language == language {
				return m.runner
			}
		}
		return ""
	}
	switch {
	case hasTestScript(root):
		return runner("JavaScript") + " test"
	case has(root, "pyproject.toml setup.py setup.cfg pytest.ini"), contains(root, "requirements.txt", `(?im)^pytest\b`):
		return runner("Python") + "pytest"
	case has(root, "Cargo.toml"):
		return "cargo test"
	case contains(root, "Makefile", `(?m)^(?:[^\s#:=]+ +)*test(?: +[^\s#:=]+)* *::?(?:[^=:]|$)`):
		return "make test"
	case has(root, "go.mod"):
		return "go test ./..."
	default:
		return ""
	}
}

func hasTestScript(root fs.FS) bool {
	var manifest struct{ Scripts struct{ Test string } }
	data, _ := fs.ReadFile(root, "package.json")
	// A manifest that is missing or broken has no script.
	_ = json.Unmarshal([]byte(strings.TrimPrefix(string(data), "\ufeff")), &manifest)
	return strings.TrimSpace(manifest.Scripts.Test) != "" && !strings.Contains(manifest.Scripts.Test, "no test specified")
}

// has reports whether any of the space-separated files exists.
func has(root fs.FS, names string) bool {
	return slices.ContainsFunc(strings.Fields(names), func(name string) bool {
		info, err := fs.Stat(root, name)
		return err == nil && !info.IsDir()
	})
}

func contains(root fs.FS, name, pattern string) bool {
	data, err := fs.ReadFile(root, name)
	return err == nil && regexp.MustCompile(pattern).Match(data)
}
