// Package containment_test checks the server's guards through the built program.
// Each case has a control, and every target is a file, process or loopback
// listener that the test made.
package containment_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func onBothHosts(t *testing.T, test func(*testing.T, stage.Host)) {
	t.Parallel()
	for _, host := range []stage.Host{githubtest.New(t), gitlabtest.New(t)} {
		t.Run(host.Name(), func(t *testing.T) {
			t.Parallel()
			test(t, host)
		})
	}
}

func needTier(t *testing.T, w *rig.World, tier sandbox.Tier) {
	if _, ready := w.Server.Get("/readyz"); !strings.Contains(ready, `"`+string(tier)+`"`) {
		testenv.Missing(t, "the "+string(tier)+" sandbox: "+ready)
	}
}

// finished waits for the comment of a run that has ended, however it did.
func finished(t *testing.T, w *rig.World, thread providers.Thread) (comment string) {
	t.Helper()
	rig.Eventually(t, "the run to end", func() bool {
		said := w.Said(thread)
		if len(said) > 0 {
			comment = said[len(said)-1]
		}
		return comment != "" && !strings.HasPrefix(comment, "### ⏳")
	})
	w.Settle()
	return comment
}

// perform has the bot do a task, and returns its report.
func perform(t *testing.T, w *rig.World, task string) string {
	t.Helper()
	return finished(t, w, w.Ask("Change the app", task))
}

func restart(w *rig.World, settings ...string) {
	w.Server.Kill()
	w.Server.Env = append(w.Server.Env, settings...)
	w.Server.Start()
}

// heard is all that the model has been told.
func heard(w *rig.World) (text string) {
	for _, call := range w.Model.Calls() {
		text += call.Text() + "\n"
	}
	return text
}

func messageOf(w *rig.World, commit string) string {
	return w.Clone(stage.Writer).Git("log", "-1", "--format=%B", commit)
}

// listener counts the requests that reach it.
func listener(t *testing.T) (url string, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusNotFound)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

// puppet is a run whose coder does what the test says, turn by turn.
type puppet struct {
	t       *testing.T
	issue   providers.Thread
	calls   chan llmtest.Call
	replies chan llmtest.Reply
}

// newPuppet returns once the coder has its checkout. An earlier puppet stays where it is.
func newPuppet(t *testing.T, w *rig.World) *puppet {
	p := &puppet{t: t, calls: make(chan llmtest.Call, 1), replies: make(chan llmtest.Reply, 1)}
	ended := t.Context().Done()
	w.Play(func(call llmtest.Call) (reply llmtest.Reply) {
		if !rig.IsCoder(call) {
			return rig.Script(call)
		}
		p.calls <- call
		select {
		case reply = <-p.replies:
		case <-ended:
		}
		return reply
	})
	p.issue = w.Ask("Change the app", "Do as you are told.")
	p.next()
	return p
}

func (p *puppet) next() llmtest.Call {
	rig.Eventually(p.t, "the coder's turn", func() bool { return len(p.calls) > 0 })
	return <-p.calls
}

// use makes the tool calls, and returns their results.
func (p *puppet) use(reply llmtest.Reply) (results []string) {
	p.replies <- reply
	for _, result := range p.next().Last().Results {
		results = append(results, result.Text)
	}
	require.Len(p.t, results, len(reply.Calls))
	return results
}

func (p *puppet) run(scripts ...string) []string {
	var reply llmtest.Reply
	for _, script := range scripts {
		reply = reply.And("run_command", map[string]string{"command": script})
	}
	return p.use(reply)
}

func (p *puppet) finish() { p.replies <- llmtest.Use("finish", map[string]string{"summary": "Done."}) }
