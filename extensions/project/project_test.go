package project_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/project"
)

func TestDetection(t *testing.T) {
	const (
		script      = `package.json={"scripts": {"test": "vitest run"}}`
		placeholder = `package.json={"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`
		pip         = "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"
	)
	for _, c := range []struct {
		files                   []string
		language, prepare, test string
	}{
		{nil, "", "", ""},
		{[]string{script}, "JavaScript", "npm install", "npm test"},
		{[]string{strings.Replace(script, "=", "=\ufeff", 1), "package-lock.json"}, "JavaScript", "npm ci", "npm test"},
		{[]string{script, "pnpm-lock.yaml", "tsconfig.json"}, "TypeScript", "pnpm install --frozen-lockfile", "pnpm test"},
		{[]string{script, "yarn.lock"}, "JavaScript", "yarn install --frozen-lockfile", "yarn test"},
		{[]string{script, "bun.lock"}, "JavaScript", "bun install", "bun run test"},
		{[]string{placeholder}, "JavaScript", "npm install", ""},
		{[]string{placeholder, "go.mod"}, "Go", "go mod download", "go test ./..."},
		{[]string{"pyproject.toml", "uv.lock"}, "Python", "uv sync", "uv run pytest"},
		{[]string{"pyproject.toml=[project]", "requirements.txt"}, "Python", "uv sync", "pytest"},
		{[]string{"pyproject.toml=[tool.ruff]", "requirements.txt"}, "Python", pip, "pytest"},
		{[]string{"requirements.txt=flask\npytest==8"}, "Python", pip, "pytest"},
		{[]string{"setup.py"}, "Python", "", "pytest"},
		{[]string{"Cargo.toml", "Makefile=test:"}, "Rust", "cargo fetch", "cargo test"},
		{[]string{"go.mod", "Makefile=all:\r\ncheck test: all\r\n"}, "Go", "go mod download", "make test"},
		{[]string{"go.mod", "Makefile=.PHONY: test\ntest := 1\ntest-all:\n# test:\n\techo test: x"}, "Go", "go mod download", "go test ./..."},
		{[]string{"pom.xml"}, "Java", "", ""},
	} {
		root := fstest.MapFS{}
		for _, file := range c.files {
			name, content, _ := strings.Cut(file, "=")
			root[name] = &fstest.MapFile{Data: []byte(content)}
		}
		preparation, found := project.Prepare(root)
		assert.Equal(t, []string{c.language, c.prepare, c.test}, []string{project.Language(root), preparation.Command, project.TestCommand(root)}, c.files)
		assert.Equal(t, c.prepare != "", found, c.files)
		assert.Equal(t, found, len(preparation.Registries) > 0, c.files)
	}
}

func TestKindsOfPath(t *testing.T) {
	for _, c := range []struct {
		is      func(string) bool
		yes, no string
	}{
		{project.IsManifest, "go.mod a/b/package.json .npmrc requirements-dev.txt requirements/base.txt .cargo/config.toml", "main.go docs/requirements/a.md data.json"},
		{project.IsTest, "a_test.go a/testdata/x.json src/a.test.tsx tests/util.py test_a.py src/test/java/A.java ATest.java", "contest.go latest/a.py Latest.java attest.js"},
		{project.IsDoc, "README.md LICENSE docs/a.png a/b.rst", "docs/conf.py docs/requirements.txt CMakeLists.txt logo.png"},
		{project.IsGenerated, "go.sum a/yarn.lock api.pb.go web/dist/a.js a_pb2.py", "go.mod distance/a.go lock.go"},
	} {
		for path := range strings.FieldsSeq(c.yes) {
			assert.True(t, c.is(path), path)
		}
		for path := range strings.FieldsSeq(c.no) {
			assert.False(t, c.is(path), path)
		}
	}
}

func edit(path, removed, added string) extensions.FileChange {
	patch := fmt.Sprintf("diff --git a/%s b/%[1]s\n--- a/%[1]s\n+++ b/%[1]s\n@@ -1 +1 @@\n-%s\n+%s\n", path, removed, added)
	return extensions.FileChange{Path: path, OldPath: path, Patch: patch}
}

func TestConcerns(t *testing.T) {
	for _, c := range []struct {
		change        extensions.Change
		command, want string
	}{
		{extensions.Change{edit("a.go", "x", "y"), edit("a_test.go", "", "func TestA(t *testing.T) {")}, "go test ./...", ""},
		{extensions.Change{{Path: "a_test.go", OldPath: "a_test.go", Deleted: true}}, "", "Deletes test files: a_test.go."},
		{extensions.Change{{Path: "a.txt", OldPath: "a_test.go"}}, "", "Deletes test files: a_test.go."},
		{extensions.Change{edit("test_a.py", "def test_a():", "def helper():")}, "", "Removes tests: test_a.py."},
		{extensions.Change{edit("test_a.py", "def test_a():", ""), edit("test_b.py", "", "def test_a():")}, "", ""},
		{extensions.Change{edit("a_test.go", "", "\tt.Skip()"), edit("src/a.rs", "", "#[ignore]")}, "", "Skips tests: a_test.go, src/a.rs."},
		{extensions.Change{edit("a.test.js", "it('a', f)", "it.only('a', f)")}, "", "Skips tests: a.test.js."},
		{extensions.Change{edit("ci/run.sh", "a", "exit 0")}, "sh './ci/run.sh' -v", "Edits what the test command runs: ci/run.sh."},
		{extensions.Change{edit("Makefile", "a", "b")}, "make test", "Edits what the test command runs: Makefile."},
		{extensions.Change{edit("Makefile", "a", "b")}, "go test ./...", ""},
		{extensions.Change{edit("package.json", `"test": "jest"`, `"test": "true"`)}, "npm test", "Edits what the test command runs: package.json."},
		{extensions.Change{edit("package.json", `"check": "jest"`, `"check": "true"`)}, "npm run check", "Edits what the test command runs: package.json."},
		{extensions.Change{edit("package.json", `"jest": "^29"`, `"jest": "^30"`)}, "npm test", ""},
		{extensions.Change{edit("pyproject.toml", "", `addopts = "-k nothing"`)}, "pytest", "Edits what the test command runs: pyproject.toml."},
		{extensions.Change{edit("web/vitest.config.ts", "a", "b")}, "npm test", "Edits what the test command runs: web/vitest.config.ts."},
	} {
		assert.Equal(t, c.want, strings.Join(project.Concerns(c.change, c.command), " "), c.change.Paths())
	}
}
