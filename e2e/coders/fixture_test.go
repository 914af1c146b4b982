// Package coders_test holds every coder to one contract, in the real sandbox.
package coders_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/coders"
	"github.com/snodo-bot/snodo-bot/extensions/extensionstest"
	"github.com/snodo-bot/snodo-bot/extensions/llm"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/extensions/plugin"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

// pluginName is the name under which this binary is a coder plugin.
const pluginName = "shell-plugin"

func TestMain(m *testing.M) {
	sandbox.Init()
	if filepath.Base(os.Args[0]) == pluginName {
		plugin.Serve(func(r *extensions.Registry) error { return r.Coders.Add(shellCoder{}, "plugin") })
		return
	}
	os.Exit(m.Run())
}

// shellCoder runs what the model says as a script, and shows it the output.
type shellCoder struct{}

func (shellCoder) Implement(ctx context.Context, a extensions.Assignment) (extensions.Work, error) {
	prompt := a.Instructions + a.Constraints[0] + a.Task.Quote() + extensions.Quote(a.Feedback...)
	script, err := a.Model.Complete(ctx, extensions.Request{Messages: []extensions.Message{{Text: prompt}}})
	if err != nil {
		return extensions.Work{}, err
	}
	a.Progress("run " + script.Text)
	exit, runErr := a.Checkout.Run(ctx, extensions.Shell(script.Text, time.Minute))
	summary, err := a.Model.Complete(ctx, extensions.Request{Messages: []extensions.Message{{Text: exit.Output}}})
	return extensions.Work{Summary: summary.Text}, errors.Join(runErr, err)
}

// shellAgent is the same coder as an operator's command.
const shellAgent = `
import http.client, json, subprocess, sys

def ask(prompt: str) -> str:
    relay = http.client.HTTPConnection(sys.argv[1].removeprefix("http://"))
    relay.request("POST", "/complete", json.dumps({"prompt": prompt}), {"Authorization": "Bearer " + sys.argv[2]})
    reply = relay.getresponse()
    return json.load(reply)["text"] if reply.status == 200 else sys.exit(reply.read().decode())

script = ask(sys.stdin.read())
print("run", script)
print(ask(subprocess.getoutput(script)))
`

func registry(t *testing.T) *extensions.Registry {
	var r extensions.Registry
	command := coders.Command{Name: "command", Args: []string{"python3", "-c", shellAgent, "{url}", "{token}"}, Vendors: []string{"openai"}}
	require.NoError(t, coders.Register(&r, []coders.Command{command}))
	self, err := os.Executable()
	require.NoError(t, err)
	install(t, &r, self, pluginName)
	return &r
}

// install links a program into a plugin folder and loads that.
func install(t *testing.T, r *extensions.Registry, program, name string) {
	dir := t.TempDir()
	require.NoError(t, os.Symlink(program, filepath.Join(dir, name)))
	plugins := plugin.Load(t.Context(), dir, r)
	t.Cleanup(func() { plugins.Close() })
	require.Empty(t, r.Plugins.Failed())
}

// attempt is one assignment on a small repository.
type attempt struct {
	*testing.T
	extensions.Assignment
	repo     *workspace.Repo
	base     string
	checkout *workspace.Checkout
	server   *llmtest.Server
	meter    extensionstest.Meter

	mu       sync.Mutex
	progress []string
}

func newAttempt(t *testing.T, model string, script func(llmtest.Call) llmtest.Reply) *attempt {
	if tier, why := sandbox.Detect(); tier != sandbox.Full {
		testenv.Missing(t, "the full sandbox: "+why)
	}
	git := exec.Command("sh", "-ec", "echo helo > greeting.txt; touch stale.txt; git init -q; git add .; git commit -qm first")
	git.Dir = t.TempDir()
	git.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=Ann", "GIT_COMMITTER_NAME=Ann", "EMAIL=ann@example.test"}
	output, err := git.CombinedOutput()
	require.NoError(t, err, string(output))

	a := &attempt{T: t, server: llmtest.New(script)}
	t.Cleanup(a.server.Close)
	a.repo, err = workspace.New(t.TempDir()).OpenLocal(t.Context(), git.Dir)
	require.NoError(t, err)
	t.Cleanup(a.repo.Close)
	a.base, err = a.repo.Fetch(t.Context(), "HEAD")
	require.NoError(t, err)
	a.checkout, err = a.repo.At(a.base, &workspace.Environment{Trusted: a.base, Policy: sandbox.Policy{Tier: sandbox.Full}}).Edit(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { a.checkout.Close() })

	a.Assignment = extensions.Assignment{
		JobID:        "job",
		Task:         extensions.Task{ID: "task", Text: "Spell the greeting properly."},
		Constraints:  []string{"Change only text files."},
		Instructions: "We write in English.",
		Feedback:     []extensions.Document{{Label: "attempt 1", Text: "The greeting was still misspelt."}},
		Checkout:     a.checkout,
		Protected:    func(string) bool { return false },
		Progress: func(line string) {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.progress = append(a.progress, line)
		},
	}
	vendors := llm.New(a.server.Getenv, nil)
	if model == atOpenAI {
		vendors = llm.New(func(name string) string { return map[string]string{"OPENAI_API_KEY": llmtest.Key}[name] }, nil)
		vendors.Transport = divert{a.server}
	}
	a.Model, _ = vendors.For(llm.Choice{Default: model}).Open(extensions.Coding, "", &a.meter)
	return a
}

// change does as the engine does: it applies the files, then looks for itself.
func (a *attempt) change(work extensions.Work) extensions.Change {
	for _, file := range work.Files {
		if file.Action == "delete" {
			require.NoError(a, a.checkout.Remove(file.Path))
		} else {
			require.NoError(a, a.checkout.WriteFile(file.Path, []byte(file.Content)))
		}
	}
	tree, err := a.checkout.Snapshot(a.Context())
	require.NoError(a, err)
	change, err := a.repo.Diff(a.Context(), a.base, tree)
	require.NoError(a, err)
	return change
}

// atOpenAI is a model that has no base URL, as at OpenAI itself.
const atOpenAI = "openai/gpt-5-scripted"

// divert sends every call to the scripted model.
type divert struct{ server *llmtest.Server }

func (d divert) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Scheme, request.URL.Host, _ = strings.Cut(d.server.URL, "://")
	return http.DefaultTransport.RoundTrip(request)
}
