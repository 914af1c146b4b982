package coders_test

import (
	"context"
	"encoding/json"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/coders"
	"github.com/snodo-bot/snodo-bot/extensions/extensionstest"
)

type files = extensionstest.Files

// step is a model's turn, or its failure.
type step struct {
	extensions.Response
	err error
}

// bench is an assignment, and a model that plays its steps and then finishes.
type bench struct {
	*testing.T
	extensions.Assignment
	steps    []step
	requests []extensions.Request
	progress []string
	model    string
}

func newBench(t *testing.T, tree files, steps ...step) *bench {
	b := &bench{T: t, steps: steps, model: "small"}
	b.Assignment = extensions.Assignment{
		Task:      extensions.Task{Text: "Make it better"},
		Checkout:  extensionstest.Checkout(t, tree),
		Protected: func(path string) bool { return strings.HasPrefix(path, ".snodo/") },
		Model:     b,
		Progress:  func(line string) { b.progress = append(b.progress, line) },
	}
	return b
}

func (b *bench) Name() string { return "openai/" + b.model }

func (b *bench) Relay(context.Context) (extensions.Relay, error) {
	return extensions.Relay{Handler: http.NotFoundHandler(), Token: "one-run", Vendor: "openai", Model: b.model}, nil
}

func (b *bench) Complete(_ context.Context, request extensions.Request) (extensions.Response, error) {
	b.requests = append(b.requests, request)
	next := turn(call("finish", "summary", "Done."))
	if len(b.requests) <= len(b.steps) {
		next = b.steps[len(b.requests)-1]
	}
	return next.Response, next.err
}

func (b *bench) implement(name string, commands ...coders.Command) (extensions.Work, error) {
	var r extensions.Registry
	require.NoError(b, coders.Register(&r, commands))
	coder, err := r.Coders.Get("coder", name)
	require.NoError(b, err)
	return coder.Implement(b.Context(), b.Assignment)
}

// run has the built-in coder finish.
func (b *bench) run() extensions.Work {
	work, err := b.implement("litellm")
	require.NoError(b, err)
	return work
}

// reply is what the model was told after its nth turn.
func (b *bench) reply(n int) extensions.Message {
	messages := b.requests[n].Messages
	return messages[len(messages)-1]
}

func (b *bench) file(name string) string {
	content, err := fs.ReadFile(b.Checkout, name)
	require.NoError(b, err)
	return string(content)
}

func turn(calls ...extensions.ToolCall) step {
	return step{Response: extensions.Response{Message: extensions.Message{FromModel: true, Calls: calls}}}
}

func say(text string) step {
	return step{Response: extensions.Response{Message: extensions.Message{FromModel: true, Text: text}}}
}

// call takes each argument's name and then its value.
func call(tool string, pairs ...any) extensions.ToolCall {
	named := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		named[pairs[i].(string)] = pairs[i+1]
	}
	encoded, _ := json.Marshal(named)
	return extensions.ToolCall{Name: tool, Arguments: string(encoded)}
}
