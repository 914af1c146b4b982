package tools_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/extensionstest"
	"github.com/snodo-bot/snodo-bot/extensions/tools"
)

func call(t *testing.T, name, arguments string, use extensions.ToolUse) (string, error) {
	var registry extensions.Registry
	require.NoError(t, tools.Register(&registry))
	tool, err := registry.Tools.Get("tool", name)
	require.NoError(t, err)
	require.True(t, json.Valid(tool.Definition().Parameters))
	use.Arguments = json.RawMessage(arguments)
	return tool.Call(t.Context(), use)
}

func TestTools(t *testing.T) {
	first, second := extensionstest.Files{"a.txt": "first\n"}, extensionstest.Files{"a.txt": "second\n"}
	head := extensionstest.Files{
		"a.txt": "one\ntwo\nthree\n", "logo.png": "\x00", "docs2/x": "",
		"docs/1.md": "# Use Go\n\n## Status\n\nAccepted\n", "docs/2.md": "# Use SQL\r\n- **Status:** proposed\r\n",
	}
	use := extensions.ToolUse{Workspace: extensionstest.Workspace(t, first, second, head), Change: extensionstest.Change(t, second, head)}
	for _, test := range []struct{ tool, arguments, want, err string }{
		{"read_file", `{"path":"./a.txt"}`, "^one\ntwo\nthree\n$", ""},
		{"read_file", `{"path":"../a.txt"}`, "", "../a.txt"},
		{"read_file", `{"path":"logo.png"}`, "", "is binary"},
		{"read_file", `{"path":1}`, "", "do not fit"},
		{"read_file_lines", `{"path":"a.txt","start":2,"end":9}`, "^2: two\n3: three\n$", ""},
		{"read_file_lines", `{"path":"a.txt","start":7,"end":9}`, "", "a.txt has 3"},
		{"list_files", `{"directory":"docs/"}`, "^docs/1.md\ndocs/2.md$", ""},
		{"list_files", `{}`, "(?s)^a.txt.*logo.png$", ""},
		{"list_files", `{"directory":"none"}`, "", "no files under none"},
		{"summarize_directory", `{"directory":"docs"}`, "^docs/1.md\n  title: Use Go\n  status: Accepted\ndocs/2.md\n  title: Use SQL\n  status: proposed\n$", ""},
		{"git_show", `{"ref":"HEAD~2","path":"a.txt"}`, "^first\n$", ""},
		{"git_show", `{"ref":"other","path":"a.txt"}`, "", "not HEAD or an ancestor"},
		{"git_log", `{"n":2}`, "^.*Commit 3\n.*Commit 2\n$", ""},
		{"read_diff_between_refs", `{"ref1":"HEAD~2","ref2":"HEAD~1"}`, "\n-first\n\\+second\n$", ""},
	} {
		text, err := call(t, test.tool, test.arguments, use)
		if test.err != "" {
			assert.ErrorContains(t, err, test.err)
			assert.NotErrorIs(t, err, tools.ErrBroken)
		} else if assert.NoError(t, err) {
			assert.Regexp(t, test.want, text)
		}
	}
	use.Change = nil
	_, err := call(t, "read_diff_between_refs", `{"ref1":"HEAD~1","ref2":"HEAD"}`, use)
	assert.ErrorContains(t, err, "before the work is done")
}

func TestALongListShowsFolders(t *testing.T) {
	tree := extensionstest.Files{"src/main.go": ""}
	for i := range 600 {
		tree[fmt.Sprintf("src/pkg%d/%d.go", i%2, i)] = ""
	}
	text, err := call(t, "list_files", `{"directory":"src"}`, extensions.ToolUse{Workspace: extensionstest.Workspace(t, tree)})
	require.NoError(t, err)
	assert.Equal(t, "src/main.go\nsrc/pkg0/\nsrc/pkg1/", text)
}
