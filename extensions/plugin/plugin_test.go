package plugin_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/extensionstest"
	"github.com/snodo-bot/snodo-bot/extensions/plugin"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

type files = extensionstest.Files

// script starts this binary as a guest.
func script(kind string, tools ...string) string {
	self, _ := os.Executable()
	return fmt.Sprintf("#!/bin/sh\nTEST_GUEST=%s exec '%s' %s\n", kind, self, strings.Join(tools, " "))
}

func load(t testing.TB, r *extensions.Registry, folder files) (dir string) {
	dir = extensionstest.Checkout(t, folder).Dir()
	plugins := plugin.Load(t.Context(), dir, r)
	t.Cleanup(func() { assert.NoError(t, plugins.Close()) })
	return dir
}

func loadGo(t testing.TB) *extensions.Registry {
	var r extensions.Registry
	load(t, &r, files{"guest": script("go")})
	require.Empty(t, r.Plugins.Failed())
	return &r
}

// model has only a relay, which answers a ping.
type model struct{ extensions.Model }

func (model) Relay(context.Context) (extensions.Relay, error) {
	return extensions.Relay{Token: "one-run", Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path != "/complete" || r.Header.Get("Authorization") != "Bearer one-run" || string(body) != `{"prompt":"ping"}` {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprint(w, `{"text":"pong"}`)
	})}, nil
}

func evaluation(t testing.TB, task string) extensions.Evaluation {
	p := &protocol.Protocol{Modes: []protocol.Mode{{ID: "make", Name: "Make"}}, Validators: []protocol.Validator{{ID: "v", Tooling: `{"n":1}`}}}
	return extensions.Evaluation{
		Validator: &p.Validators[0], Protocol: p, Mode: &p.Modes[0], Phase: protocol.PostExecute,
		Task: extensions.Task{Text: task}, Workspace: extensionstest.Workspace(t, files{"a.txt": "after\n"}), Model: model{},
	}
}

func decode(t *testing.T, text string) (saw seen) {
	require.NoError(t, json.Unmarshal([]byte(text), &saw), text)
	return saw
}

func TestGoExtensionsCrossTheWire(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "kept-back")
	t.Setenv("SNODO_PLUGIN_SETTING", "passed-on")
	scratch := t.TempDir()
	r, e, ctx := loadGo(t), evaluation(t, "Do it"), t.Context()
	e.Change = extensionstest.Change(t, files{"a.txt": "café\n", "gone": "x\n"}, files{"a.txt": "after\n"})
	t.Setenv("TMPDIR", scratch)
	assert.Equal(t, []string{"echo", "echo_too"}, r.Validators.Names())

	result, err := r.Validators.Installed()["echo"].Validate(ctx, e)
	require.NoError(t, err)
	assert.Equal(t, protocol.Result{Severity: protocol.Warn, Justification: result.Justification, Findings: []protocol.Finding{{Path: "a.txt", Line: 1}}}, result)
	saw := decode(t, result.Justification)
	assert.Equal(t, seen{Task: e.Task, Mode: "Make", Options: `{"n":1}`, Change: e.Change, File: "after\n", Model: "pong", Arguments: []byte("null"), Env: saw.Env}, saw)
	assert.Contains(t, saw.Env, "SNODO_PLUGIN_SETTING=passed-on")
	assert.NotContains(t, result.Justification, "kept-back")

	for phase, passed := range map[extensions.PredicatePhase]bool{extensions.Governance: true, extensions.PostValidate: false} {
		answer, err := r.Predicates.Installed()["echo"].Evaluate(ctx, extensions.Question{Phase: phase, Mode: e.Mode, Params: `{"n":2}`, Change: e.Change, Workspace: e.Workspace})
		require.NoError(t, err)
		want := seen{Mode: "make", Options: `{"n":2}`, Change: e.Change, File: "after\n"}
		assert.Equal(t, extensions.Answer{Passed: passed, Justification: want.String(), Evidence: []string{"a.txt"}}, answer)
	}

	text, err := r.Tools.Installed()["echo"].Call(ctx, extensions.ToolUse{
		Arguments: []byte(`{"n":3,"options":{"n":"the judge's"},"diff_path":"elsewhere"}`), Options: `{"n":4}`, Task: e.Task, Change: e.Change, Workspace: e.Workspace,
	})
	require.NoError(t, err)
	assert.Equal(t, seen{Task: e.Task, Options: `{"n":4}`, Change: e.Change, File: "after\n", Arguments: []byte(`{"n":3}`)}.String(), text)

	left, _ := filepath.Glob(scratch + "/*.diff")
	assert.Empty(t, left)
}

func TestACoder(t *testing.T) {
	coder := loadGo(t).Coders.Installed()["echo"]
	var progress []string
	a := extensions.Assignment{
		JobID: "job", Task: extensions.Task{Text: "Do it"}, Checkout: extensionstest.Checkout(t, files{"a.txt": "after\n"}),
		Model: model{}, Progress: func(line string) { progress = append(progress, line) },
	}
	work, err := coder.Implement(t.Context(), a)
	require.NoError(t, err)
	assert.Equal(t, extensions.Work{Summary: "pong[a.txt:1:after] [a.txt]", Files: []extensions.FileEdit{{Path: "a.txt", Action: "delete"}}}, work)
	assert.FileExists(t, a.Checkout.Dir()+"/new/b.txt")
	assert.Equal(t, []string{"working on job"}, progress)

	a.Task.Text, a.Config = "hang", `{"timeout_seconds": 1}`
	_, err = coder.Implement(t.Context(), a)
	assert.ErrorIs(t, err, extensions.ErrOutOfTime)
}

func TestAProvider(t *testing.T) {
	factories, ctx := loadGo(t).Providers.Installed(), t.Context()
	project := providers.Project{Remote: "git@git.example.test:acme/app.git"}
	assert.False(t, factories["echo"].ClaimsRemote(ctx, providers.Project{Remote: "https://other.example.test/a/b"}))
	_, err := providers.Resolve(ctx, factories, "", project)
	assert.ErrorContains(t, err, "name a team")

	project.Metadata = map[string]string{"team": "core"}
	resolved, err := providers.Resolve(ctx, factories, "", project)
	require.NoError(t, err)
	_, err = resolved.Provider.Merge(ctx, "7", "moved")
	assert.True(t, providers.Is(err, providers.Conflict), err)
	err = resolved.Provider.Comment(ctx, "7", "this guest panics here")
	assert.True(t, providers.Is(err, providers.Unavailable), err)
	merged, err := resolved.Provider.Merge(ctx, "7", "abc")
	require.NoError(t, err)
	assert.True(t, merged)
	diff, err := resolved.Provider.ReadDiff(ctx, "7")
	require.NoError(t, err)
	assert.Equal(t, "diff of 7", diff)
}

// watched counts a workspace's checkouts, and fails them with its error.
type watched struct {
	extensions.Workspace
	made atomic.Int32
	err  error
}

func (w *watched) Checkout(ctx context.Context) (extensions.Checkout, error) {
	if w.made.Add(1); w.err != nil {
		return nil, w.err
	}
	return w.Workspace.Checkout(ctx)
}

func TestOnlyACallThatReadsFilesCostsACheckout(t *testing.T) {
	validator, e := loadGo(t).Validators.Installed()["echo"], evaluation(t, "nothing")
	workspace := &watched{Workspace: e.Workspace}
	e.Workspace = workspace
	_, err := validator.Validate(t.Context(), e)
	require.NoError(t, err)
	assert.Zero(t, workspace.made.Load())

	e.Task.Text = "read a file"
	_, err = validator.Validate(t.Context(), e)
	require.NoError(t, err)
	assert.EqualValues(t, 1, workspace.made.Load())

	e.Workspace = &watched{err: errors.New("the disk is full")}
	_, err = validator.Validate(t.Context(), e)
	assert.ErrorContains(t, err, "the disk is full", "the guest ignores the failed read, and its verdict must not count")
}

// BenchmarkCall is a whole call that reads no file: the diff, the listeners and the wire.
func BenchmarkCall(b *testing.B) {
	validator, e := loadGo(b).Validators.Installed()["echo"], evaluation(b, "nothing")
	for b.Loop() {
		if _, err := validator.Validate(b.Context(), e); err != nil {
			b.Fatal(err)
		}
	}
}
