package coders_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
)

func TestTheOpening(t *testing.T) {
	b := newBench(t, files{"src/sum.go": "func Sum", "a/util.go": "first util", "b/util.go": "second util", "docs/ü.md": "umlaut", "other.go": "unnamed"})
	b.Task.Text = "Fix `sum.go:12` and util.go, as in ./docs/ü.md."
	b.Instructions, b.Constraints = "Use tabs.", []string{"Stay in src/."}
	b.Feedback = []extensions.Document{{Label: "attempt 1", Text: "TestSum failed"}}
	b.ReadChangeRequest = func(context.Context, string) (string, error) { return "", nil }
	b.run()

	request := b.requests[0]
	for _, want := range []string{b.Task.Quote(), b.Feedback[0].Quote(), "Use tabs.", "Stay in src/.", "func Sum", "umlaut", "./src/: sum.go"} {
		assert.Contains(t, request.Messages[0].Text, want)
	}
	assert.NotRegexp(t, "first util|second util|unnamed", request.Messages[0].Text)
	assert.Nil(t, request.Temperature)
	tools, err := json.Marshal(request.Tools)
	require.NoError(t, err)
	assert.Len(t, request.Tools, 9)
	assert.LessOrEqual(t, len(request.System)+len(tools), 6000)
}

type listed struct {
	extensions.Checkout
	paths []string
}

func (l listed) Paths(context.Context) ([]string, error) { return l.paths, nil }

func TestTheMapIsBounded(t *testing.T) {
	for want, name := range map[string]func(int) string{
		"./src/: p0/(2500 files)": func(i int) string { return fmt.Sprintf("src/p%d/q%d/f%d.go", i%20, i%1000, i) },
		"and 49960 more":          func(i int) string { return fmt.Sprintf("flat/f%d.go", i) },
		"bytes cut":               func(i int) string { return fmt.Sprintf("f%d.go", i) },
	} {
		paths := make([]string, 50_000)
		for i := range paths {
			paths[i] = name(i)
		}
		slices.Sort(paths)
		b := newBench(t, nil, turn(call("list_files")))
		b.Checkout = listed{b.Checkout, paths}
		b.run()
		for _, text := range []string{b.reply(0).Text, b.reply(1).Results[0].Text} {
			assert.Contains(t, text, want)
			assert.Less(t, len(text), 6500)
		}
	}
}

func TestFinishing(t *testing.T) {
	write, finish := call("write_file", "path", "new/f", "content", "x"), call("finish", "summary", "First.")

	t.Run("with other calls", func(t *testing.T) {
		b := newBench(t, nil, turn(finish, write))
		assert.Equal(t, "First.", b.run().Summary)
		assert.Equal(t, "x", b.file("new/f"))
		assert.Len(t, b.requests, 1)
	})
	t.Run("not past a failure", func(t *testing.T) {
		b := newBench(t, nil, turn(call("run_command", "command", "false"), finish))
		assert.Equal(t, "Done.", b.run().Summary)
		assert.Contains(t, b.reply(1).Results[1].Text, "not finished")
	})
	t.Run("in prose, after a reminder", func(t *testing.T) {
		b := newBench(t, nil, say(""), say("All done."))
		assert.Equal(t, "All done.", b.run().Summary)
		assert.Contains(t, b.reply(1).Text, "finish")
		assert.False(t, slices.ContainsFunc(b.requests[1].Messages, func(m extensions.Message) bool { return m.FromModel }), "an empty turn is left out")
	})
	t.Run("not in a truncated turn", func(t *testing.T) {
		cut := turn(finish, write, call("write_file", "path", "new/f", "content", "half"))
		cut.Truncated = true
		b := newBench(t, nil, cut)
		assert.Equal(t, "Done.", b.run().Summary)
		assert.Equal(t, "x", b.file("new/f"))
		assert.Contains(t, b.reply(1).Text, "cut your turn short")
	})
}

func TestHistoryGrowsUntilTheTurnsRunOut(t *testing.T) {
	b := newBench(t, files{"f": "x"}, slices.Repeat([]step{turn(call("read_file", "path", "f"))}, 60)...)
	work, err := b.implement("openai")
	require.ErrorIs(t, err, extensions.ErrOutOfTurns)
	assert.Equal(t, []string{"f"}, work.Read)
	require.Len(t, b.requests, 50)
	for i, next := range b.requests[1:] {
		next.Messages = next.Messages[:len(next.Messages)-2]
		assert.Equal(t, b.requests[i], next)
	}
	assert.Contains(t, b.reply(47).Text, "3 turns left")
}

func TestAFullContextWindow(t *testing.T) {
	full := step{err: extensions.ErrContextFull}
	read := call("read_file", "path", "big")
	b := newBench(t, files{"big": strings.Repeat("filler\n", 9000), "f": "a"},
		turn(edit("a", "b"), read, call("run_command", "command", "echo broken; false")), full, turn(read))
	b.run()
	fresh := b.requests[2].Messages
	require.Len(t, fresh, 1)
	for _, want := range []string{b.Task.Quote(), "edit_file f", "read_file big", "exit code 1\nbroken"} {
		assert.Contains(t, fresh[0].Text, want)
	}
	assert.NotContains(t, fresh[0].Text, "filler")
	assert.Less(t, len(b.reply(3).Results[0].Text), len(b.reply(1).Results[1].Text))

	b = newBench(t, nil, slices.Repeat([]step{full}, 9)...)
	_, err := b.implement("gemini")
	assert.ErrorIs(t, err, extensions.ErrContextFull)
	assert.Len(t, b.requests, 4)
}

func TestSettings(t *testing.T) {
	b := newBench(t, nil)
	b.Config = `{"model": "m", "temperature": 0, "max_tokens": 99, "max_turns": 3}`
	assert.Equal(t, []string{"This coder ignores coder_config.max_turns."}, b.run().Notes)
	assert.Equal(t, new(0.0), b.requests[0].Temperature)
	assert.Equal(t, 99, b.requests[0].MaxTokens)

	b.Config = `{"max_tool_turns": "many"}`
	_, err := b.implement("anthropic")
	assert.EqualError(t, err, "coder_config.max_tool_turns cannot be a string")
	b.Config = `{"max_tool_turns": 0}`
	_, err = b.implement("anthropic")
	assert.ErrorContains(t, err, "at least 1")
}
