package predicates

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/project"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// testsExist fails a change to a source file that has no test. Whatever the
// params leave unset follows the file's language.
type testsExist struct{}

type testLayout struct {
	Dir  string `json:"test_dir_pattern"`
	Name string `json:"test_name_pattern"`
}

// convention is how a language names the tests of a source file.
type convention struct {
	// names are the usual one first. {ext} is the source's own extension.
	names []string
	// samePackage means that tests must sit beside the code, and any there covers it.
	samePackage bool
	// inline marks tests within the source file.
	inline string
}

func conventionOf(source string) (convention, bool) {
	switch path.Ext(source) {
	case ".go":
		return convention{names: []string{"{stem}_test.go"}, samePackage: true}, true
	case ".py":
		return convention{names: []string{"test_{stem}.py", "{stem}_test.py"}}, true
	case ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte":
		return convention{names: []string{
			"{stem}.test{ext}", "{stem}.spec{ext}", "{stem}{ext}", "{stem}_test{ext}",
			"{stem}.test.ts", "{stem}.spec.ts", "{stem}.test.js", "{stem}.spec.js", "{stem}.test.tsx", "{stem}.test.mjs",
		}}, true
	case ".rs":
		return convention{names: []string{"{stem}.rs", "{stem}_test.rs", "{stem}_tests.rs", "test_{stem}.rs"}, inline: "#[cfg(test)]"}, true
	case ".java", ".kt":
		return convention{names: []string{"{stem}Test{ext}", "{stem}Tests{ext}", "{stem}IT{ext}", "Test{stem}{ext}"}}, true
	case ".rb":
		return convention{names: []string{"{stem}_spec.rb", "{stem}_test.rb", "test_{stem}.rb"}}, true
	default:
		return convention{}, false
	}
}

func (testsExist) Evaluate(ctx context.Context, q extensions.Question) (extensions.Answer, error) {
	const passed = "Every changed source file has a test."
	var layout testLayout
	if err := readParams(q, &layout, "test_dir_pattern and test_name_pattern must be text"); err != nil || len(q.Change) == 0 {
		return extensions.Answer{Passed: err == nil, Justification: passed}, err
	}
	paths, err := q.Workspace.Paths(ctx)
	if err != nil {
		return extensions.Answer{}, fmt.Errorf("cannot list the repository's files: %w", err)
	}
	tests := indexTests(paths, layout, q.Workspace)
	var untested []string
	for _, file := range q.Change {
		if !file.Deleted && tests.needs(file.Path) {
			if expected, found := tests.find(file.Path); !found {
				untested = append(untested, fmt.Sprintf("%s (expected %s)", file.Path, expected))
			}
		}
	}
	return answer(untested, passed, "Changed files have no test"), nil
}

type testIndex struct {
	testLayout
	tree fs.FS
	// byName holds the paths that could be tests, under their file names.
	byName map[string][]string
	// packages holds the folders that have a Go test.
	packages map[string]bool
}

func indexTests(paths []string, layout testLayout, tree fs.FS) testIndex {
	index := testIndex{layout, tree, map[string][]string{}, map[string]bool{}}
	for _, name := range paths {
		index.byName[path.Base(name)] = append(index.byName[path.Base(name)], name)
		if strings.HasSuffix(name, "_test.go") {
			index.packages[path.Dir(name)] = true
		}
	}
	return index
}

func (t testIndex) inTestDir(name string) bool { return protocol.Covers([]string{t.Dir}, name) }

// needs reports whether the path is source code. A name pattern extends that to
// its own language; nobody expects a test for a manifest or a picture.
func (t testIndex) needs(name string) bool {
	_, known := conventionOf(name)
	ownLanguage := t.Name != "" && path.Ext(name) == path.Ext(t.Name)
	// A pattern such as {stem}.c fits every source file, so it marks none as a test.
	testNames := strings.NewReplacer("{stem}", "*", "{path}", "*").Replace(t.Name)
	isTest := project.IsTest(name) || t.inTestDir(name) ||
		ownLanguage && testNames != "*"+path.Ext(name) && protocol.Match(testNames, path.Base(name))
	boilerplate := protocol.Covers([]string{"**/__init__.py", "*.d.ts", "*.config.*"}, name)
	return (known || ownLanguage) && !isTest && !boilerplate && !project.IsDoc(name) && !project.IsGenerated(name) && !project.IsManifest(name)
}

// find looks for a source file's test, and says what it looked for.
func (t testIndex) find(source string) (expected string, found bool) {
	language, _ := conventionOf(source)
	if t.Name != "" {
		language = convention{names: []string{t.Name}}
	}
	ext := path.Ext(source)
	fill := strings.NewReplacer("{stem}", strings.TrimSuffix(path.Base(source), ext), "{path}", source, "{ext}", ext)

	for _, pattern := range language.names {
		name := fill.Replace(pattern)
		if slices.ContainsFunc(t.byName[path.Base(name)], func(test string) bool {
			switch {
			case test == source || !strings.HasSuffix("/"+test, "/"+name):
				return false
			case t.Dir != "":
				return t.inTestDir(test)
			default:
				return !language.samePackage && (t.Name != "" || project.IsTest(test))
			}
		}) {
			return "", true
		}
	}
	// Go and Rust cannot keep their unit tests in another folder, whatever test_dir_pattern says.
	switch expected = fill.Replace(language.names[0]); {
	case language.samePackage:
		return path.Join(path.Dir(source), expected), t.packages[path.Dir(source)]
	case language.inline != "":
		content, _ := fs.ReadFile(t.tree, source) // a file that cannot be read shows no test
		return language.inline + " in it", strings.Contains(string(content), language.inline)
	default:
		return path.Join(t.Dir, expected), false
	}
}
