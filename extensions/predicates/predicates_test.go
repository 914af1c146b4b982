package predicates_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/predicates"
	"github.com/snodo-bot/snodo-bot/extensions/secrets"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// tree is a workspace of files alone, which is all that a predicate reads.
type tree struct {
	extensions.Workspace
	files fstest.MapFS
}

func (t tree) Open(name string) (fs.File, error) { return t.files.Open(name) }

func (t tree) Paths(context.Context) ([]string, error) { return slices.Sorted(maps.Keys(t.files)), nil }

// treeOf takes each file as its path, or path=content.
func treeOf(files ...string) tree {
	t := tree{files: fstest.MapFS{}}
	for _, file := range files {
		name, content, _ := strings.Cut(file, "=")
		t.files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return t
}

func touching(paths string) (change extensions.Change) {
	for path := range strings.FieldsSeq(paths) {
		change = append(change, extensions.FileChange{Path: path, OldPath: path})
	}
	return change
}

func predicate(t *testing.T, name string) extensions.Predicate {
	t.Helper()
	var registry extensions.Registry
	require.NoError(t, predicates.Register(&registry, secrets.NewScanner()))
	p, err := registry.Predicates.Get("predicate", name)
	require.NoError(t, err)
	return p
}

func offences(t *testing.T, name string, q extensions.Question) string {
	t.Helper()
	answer, err := predicate(t, name).Evaluate(t.Context(), q)
	require.NoError(t, err)
	assert.Equal(t, len(answer.Evidence) == 0, answer.Passed)
	assert.NotContains(t, answer.Justification, "AKIA")
	return strings.Join(answer.Evidence, "; ")
}

func TestBeforeTheCoder(t *testing.T) {
	for name, wrong := range map[string]protocol.Options{
		"files_in_scope":           `{"scope_paths":"src"}`,
		"tests_exist_for_modified": `{"test_dir_pattern":[]}`,
		"no_secrets_in_diff":       `{"patterns":{"a":"(?<=x)"}}`,
	} {
		assert.Empty(t, offences(t, name, extensions.Question{Phase: extensions.Governance}))
		_, err := predicate(t, name).Evaluate(t.Context(), extensions.Question{Phase: extensions.Governance, Params: wrong})
		assert.Error(t, err, name)
		assert.Equal(t, name == "files_in_scope", extensions.BindsCodersOnly(predicate(t, name)))
	}
}

func TestFilesInScope(t *testing.T) {
	q := extensions.Question{Change: append(touching("src/a/b.go api/c.go"), extensions.FileChange{Path: "src/d.go", OldPath: "d.go"})}
	assert.Empty(t, offences(t, "files_in_scope", q))
	q.Params = `{"scope_paths":["src/**"]}`
	assert.Equal(t, "api/c.go; d.go", offences(t, "files_in_scope", q))
	q.Module = &protocol.Module{Paths: []string{"api"}}
	assert.Equal(t, "src/a/b.go; src/d.go; d.go", offences(t, "files_in_scope", q))
}

func TestTestsExist(t *testing.T) {
	const inTests = `{"test_dir_pattern":"tests/"}`
	for _, c := range []struct {
		params               protocol.Options
		changed, files, want string
	}{
		{"", "README.md go.mod a.pb.go logo.png pkg/__init__.py vite.config.ts a_test.go", "", ""},
		{inTests, "calc/add.go calc/sub.go calc/add_test.go", "calc/add_test.go", ""},
		{inTests, "calc/add.go", "other/add_test.go", "calc/add.go (expected calc/add_test.go)"},
		{inTests, "src/a.py tests/helper.py", "tests/unit/test_a.py", ""},
		{inTests, "src/a.py", "src/test_a.py", "src/a.py (expected tests/test_a.py)"},
		{"", "src/a.py", "src/test_a.py", ""},
		{"", "src/a.ts src/b.tsx src/c.js", "src/a.spec.ts src/__tests__/b.tsx lib/c.js", "src/c.js (expected c.test.js)"},
		{"", "src/a.rs src/b.rs src/c.rs", "src/a.rs=#[cfg(test)] tests/b.rs src/c.rs", "src/c.rs (expected #[cfg(test)] in it)"},
		{"", "src/main/java/A.java", "src/test/java/ATest.java", ""},
		{`{"test_name_pattern":"check_{stem}.c"}`, "a.c b.c t/check_a.c", "t/check_a.c", "b.c (expected check_b.c)"},
		{`{"test_dir_pattern":"qa","test_name_pattern":"{path}"}`, "x/a.py y/a.py", "qa/x/a.py", "y/a.py (expected qa/y/a.py)"},
	} {
		change := append(touching(c.changed), extensions.FileChange{Path: "gone.py", OldPath: "gone.py", Deleted: true})
		q := extensions.Question{Params: c.params, Change: change, Workspace: treeOf(strings.Fields(c.files)...)}
		assert.Equal(t, c.want, offences(t, "tests_exist_for_modified", q), c.changed)
	}
}

func TestNoSecrets(t *testing.T) {
	const secret = "AKIA" + "ABCDEFGH12345678"
	patch := func(lines string) extensions.Change {
		header := "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -7,2 +7,3 @@\n"
		return extensions.Change{{Path: "a", OldPath: "a", Patch: header + fmt.Sprintf(lines, secret)}}
	}
	const name = "no_secrets_in_diff"
	added := patch(" x\n-y\n+CORP-1\n+++ %s # gitleaks:allow\n")
	assert.Equal(t, "a:9 (aws_access_key)", offences(t, name, extensions.Question{Change: added}))
	assert.Equal(t, "a:8 (corp)", offences(t, name, extensions.Question{Change: added, Params: `{"patterns":{"corp":"^CORP-\\d$"}}`}))
	assert.Empty(t, offences(t, name, extensions.Question{Change: patch(" %s\n-%[1]s\n+y\n+z\n")}))

	utf16 := treeOf("b=" + strings.Join(strings.Split("one\n"+secret, ""), "\x00"))
	binary := extensions.Change{{Path: "b", OldPath: "b", Opaque: "binary"}}
	assert.Equal(t, "b:2 (aws_access_key)", offences(t, name, extensions.Question{Change: binary, Workspace: utf16}))

	_, err := predicate(t, name).Evaluate(t.Context(), extensions.Question{Change: patch("?%s\n")})
	assert.EqualError(t, err, "cannot scan a for secrets: its patch cannot be read")
}
