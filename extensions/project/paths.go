package project

import (
	"path"
	"strings"
)

// Each table is space-separated. An entry that ends in / is a folder at any
// depth; any other is a file name, in which one * stands for any text.
const (
	manifests = `package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml
		yarn.lock bun.lock bun.lockb bunfig.toml .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs .yarn/
		pyproject.toml uv.lock uv.toml poetry.lock poetry.toml Pipfile Pipfile.lock setup.py setup.cfg pip.conf
		requirements*.txt *-requirements.txt *_requirements.txt requirements*.in constraints*.txt .python-version
		Cargo.toml Cargo.lock rust-toolchain rust-toolchain.toml .cargo/
		go.mod go.sum go.work go.work.sum
		pom.xml *.gradle *.gradle.kts gradle.properties gradle.lockfile *.versions.toml gradle-wrapper.properties .mvn/
		Gemfile Gemfile.lock *.gemspec composer.json composer.lock`

	tests = `test/ tests/ __tests__/ __mocks__/ __snapshots__/ __fixtures__/ testdata/ test_data/ test-data/ e2e/
		*_test.go test_*.py *_test.py tests.py conftest.py *_test.rs *_tests.rs tests.rs
		*Test.java *Tests.java *IT.java *Test.kt *_spec.rb *_test.rb *_test.sh *.bats
		*.test.js *.test.jsx *.test.mjs *.test.cjs *.test.ts *.test.tsx *.test.mts *.test.cts
		*.spec.js *.spec.jsx *.spec.mjs *.spec.cjs *.spec.ts *.spec.tsx *.spec.mts *.spec.cts
		*_test.js *_test.ts test.js test.mjs test.ts`

	docs = `*.md *.mdx *.markdown *.rst *.adoc README README.txt LICENSE LICENSE.txt LICENSE-MIT LICENSE-APACHE
		LICENCE COPYING NOTICE AUTHORS CONTRIBUTORS CHANGELOG CHANGELOG.txt CHANGES CHANGES.txt`
	// In a documentation folder these count as well. Code there is still code.
	docFolders = `docs/ doc/ documentation/`
	docAssets  = `*.txt *.html *.css *.png *.jpg *.jpeg *.gif *.svg *.webp *.pdf`

	generated = `node_modules/ vendor/ dist/ __pycache__/ .venv/ __generated__/
		*.lock *.lockb *.lockfile package-lock.json npm-shrinkwrap.json pnpm-lock.yaml go.sum go.work.sum
		*.min.js *.min.css *.js.map *.css.map *.generated.ts *.generated.js *.pyc *.class
		*.pb.go *.pb.gw.go *_gen.go *.gen.go *_generated.go zz_generated*.go *_pb2.py *_pb2.pyi *_pb2_grpc.py`

	runnerConfig = `jest.config.* vitest.config.* vitest.workspace.* playwright.config.* karma.conf.* .mocharc*
		pytest.ini .pytest.ini tox.ini noxfile.py conftest.py nextest.toml`
)

// IsManifest reports whether the path is a dependency manifest, a lockfile or a
// package manager's configuration.
func IsManifest(name string) bool {
	return listed(manifests, name) || listed("requirements/", name) && listed("*.txt *.in", name)
}

// IsTest reports whether the path is a test or a test's data.
func IsTest(name string) bool { return listed(tests, name) }

// IsDoc reports whether the path is documentation.
func IsDoc(name string) bool {
	return listed(docs, name) || listed(docFolders, name) && listed(docAssets, name) && !IsManifest(name)
}

// IsGenerated reports whether a tool, not a person, writes the path.
func IsGenerated(name string) bool { return listed(generated, name) }

func listed(table, name string) bool {
	rooted, base := "/"+name, path.Base(name)
	for entry := range strings.FieldsSeq(table) {
		prefix, suffix, wild := strings.Cut(entry, "*")
		if entry == base ||
			wild && strings.HasPrefix(base, prefix) && strings.HasSuffix(base[len(prefix):], suffix) ||
			strings.HasSuffix(entry, "/") && strings.Contains(rooted, "/"+entry) {
			return true
		}
	}
	return false
}
