package coders_test

import (
	"context"
	"io/fs"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
)

func edit(old, replacement string, more ...any) extensions.ToolCall {
	return call("edit_file", append([]any{"path", "f", "old", old, "new", replacement}, more...)...)
}

func TestChangingAFile(t *testing.T) {
	long := strings.Repeat("line\n", 500)
	for name, c := range map[string]struct {
		before         string
		call           extensions.ToolCall
		after, refusal string
	}{
		"edit":                  {"a\nb\n", edit("b", "$1 c"), "a\n$1 c\n", ""},
		"CRLF, given LF":        {"a\r\nb\r\nc\r\n", edit("a\nb", "x\ny\nz"), "x\r\ny\r\nz\r\nc\r\n", ""},
		"CRLF, given CRLF":      {"a\r\nb\r\n", edit("\r\nb", "\r\nc"), "a\r\nc\r\n", ""},
		"mixed endings":         {"a\r\nb\nc\r\nd\r\n", edit("d", "e"), "a\r\nb\nc\r\ne\r\n", ""},
		"Latin-1 elsewhere":     {"caf\xe9\nb", edit("b", "c"), "caf\xe9\nc", ""},
		"every occurrence":      {"a a", edit("a", "b", "all", true), "b b", ""},
		"ambiguous":             {"a\nb\na\n", edit("a", "c"), "", "lines [1 3]"},
		"wrong indentation":     {"x\n\treturn total\n", edit("  return total", "y"), "", "line 2:\n\treturn total"},
		"nothing like it":       {"x\n", edit("return total", "y"), "", "read the file again"},
		"empty old":             {"x", edit("", "y"), "", "old is empty"},
		"binary":                {"x\x00", edit("x", "y"), "", "binary"},
		"rewrite keeps CRLF":    {"a\r\n", call("write_file", "path", "./f", "content", "b\nc\n"), "b\r\nc\r\n", ""},
		"truncating rewrite":    {long, call("write_file", "path", "f", "content", "// as before"), "", "shrink"},
		"meant to be short":     {long, call("write_file", "path", "f", "content", "x", "acknowledge_short_rewrite", true), "x", ""},
		"content missing":       {"a", call("write_file", "path", "f"), "", `"content" is missing`},
		"content null":          {"a", call("write_file", "path", "f", "content", nil), "", `"content" is missing`},
		"broken JSON":           {"a", extensions.ToolCall{Name: "write_file", Arguments: `{"path": "f", "content": "b`}, "", "not valid JSON"},
		"unrunnable command":    {"a", call("run_command", "command", "rm f\x00"), "", "NUL byte"},
		"unknown tool":          {"a", call("patch", "path", "f"), "", `no tool "patch"`},
		"tool not offered":      {"a", call("read_change_request", "number", 1), "", "no tool"},
		"protected":             {"a", call("write_file", "path", "x/../.snodo/protocol.yml", "content", ""), "", "is protected"},
		"protected from delete": {"a", call("delete_file", "path", ".snodo/protocol.yml"), "", "is protected"},
		"outside":               {"a", call("write_file", "path", "../f", "content", ""), "", "outside the repository"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, files{"f": c.before}, turn(c.call))
			b.run()
			result := b.reply(1).Results[0]
			require.Equal(t, c.refusal != "", result.Failed, result.Text)
			if result.Failed {
				assert.Contains(t, result.Text, c.refusal)
				c.after = c.before
			}
			assert.Equal(t, c.after, b.file("f"))
		})
	}
}

func TestReading(t *testing.T) {
	tree := files{"a.go": "one\ntwo\nthree\n", "pkg/b.go": "two\n", "long": strings.Repeat("123456789\n", 10_000)}
	for want, use := range map[string]extensions.ToolCall{
		"^two\n$":                          call("read_file", "path", "a.go", "start", 2, "end", 2),
		`\[cut; read on with start=3191]$`: call("read_file", "path", "long"),
		"has 3 lines":                      call("read_file", "path", "a.go", "start", 9),
		"does not exist":                   call("read_file", "path", "c.go"),
		"not a file":                       call("read_file", "path", "pkg"),
		"^a.go\nlong\npkg/b.go$":           {Name: "list_files"},
		"^pkg/b.go$":                       call("list_files", "path", "pkg/"),
		"^pkg/b.go:1:two$":                 call("search", "pattern", "tw+o", "path", "pkg"),
		"more matches cut":                 call("search", "pattern", "123"),
		"^no matches$":                     call("search", "pattern", "four"),
		"^exit code 3\nno":                 call("run_command", "command", "echo no; exit 3"),
		`(?s)0\n1\n.*bytes cut.*500000\n$`: call("run_command", "command", "seq 500000"),
	} {
		b := newBench(t, tree, turn(use))
		b.run()
		assert.Regexp(t, want, b.reply(1).Results[0].Text)
		assert.LessOrEqual(t, len(b.reply(1).Results[0].Text), 32_000)
	}
}

func TestATurnsCallsTakeEffectInOrder(t *testing.T) {
	b := newBench(t, files{"f": "#!/bin/sh\necho old\n", "gone": "x"})
	b.steps = []step{turn(
		call("read_file", "path", "f"), edit("old", "new"), call("read_file", "path", "./f"),
		call("run_command", "command", "./f"), call("delete_file", "path", "gone"),
	)}
	work := b.run()
	results := b.reply(1).Results
	assert.Contains(t, results[0].Text, "old")
	assert.Contains(t, results[2].Text, "new")
	assert.Equal(t, "exit code 0\nnew\n", results[3].Text, "the script is still executable")
	_, err := fs.Stat(b.Checkout, "gone")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.Equal(t, []string{"f"}, work.Read)
	assert.Contains(t, b.progress, "run_command ./f")
}

func TestReadsRunTogether(t *testing.T) {
	b := newBench(t, nil, turn(call("read_change_request", "number", 7), call("read_change_request", "number", "8")))
	var both sync.WaitGroup
	both.Add(2)
	b.ReadChangeRequest = func(_ context.Context, id string) (string, error) {
		both.Done()
		both.Wait()
		return "request " + id, nil
	}
	b.run()
	assert.Equal(t, extensions.Document{Label: "change request", Text: "request 8"}.Quote(), b.reply(1).Results[1].Text)
}
