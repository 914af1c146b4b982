package faults_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
	"github.com/snodo-bot/snodo-bot/server/store"
	"github.com/snodo-bot/snodo-bot/server/store/storetest"
)

func shared(options store.Options) []string {
	return []string{"SNODO_DATABASE_URL=" + options.URL, "SNODO_SECRET_KEY=" + options.SecretKey}
}

// node is the same world, seen through a further server on its database.
func (w *world) node(options store.Options) *world {
	next := &world{w.With(w.Host, w.Repo), newGate(w.t, w.Host), w.t}
	next.gate.model.Store(w.Model)
	next.Server = rig.Serve(w.t, slices.Concat(w.Host.ServerEnv(), w.Model.Env(), next.gate.env, shared(options))...)
	return next
}

func (w *world) takeWebhooks() { w.SendWebhooks(w.Server.URL + "/webhooks/" + w.Host.Name()) }

func (w *world) signal(signal syscall.Signal) { assert.NoError(w.t, w.Server.Process.Signal(signal)) }

func TestSlowRunsMoveFromASilentNode(t *testing.T) {
	slow(t)
	options := storetest.Postgres(t)
	paused := onGitHub(t, append(shared(options), "SNODO_WORKERS=1")...)
	_, release := paused.HoldCoder()
	first := paused.Ask("On the node that pauses", task)
	rig.Eventually(t, "the first run", func() bool { return paused.CoderCalls() == 1 })
	dead := paused.node(options)
	second := paused.Ask("On the node that dies", task)
	rig.Eventually(t, "the second run", func() bool { return paused.CoderCalls() == 2 })
	for _, issue := range []providers.Thread{first, second} {
		paused.Hear(issue, "The coder is on attempt 1")
	}
	live := paused.node(options)
	live.takeWebhooks()

	paused.signal(syscall.SIGSTOP)
	dead.Server.Kill()
	began := time.Now()
	release() // The paused node wakes to an answer, and so to work that it could deliver.
	rig.Eventually(t, "the runs to move", func() bool { return paused.CoderCalls() == 4 })
	assert.Less(t, time.Since(began), time.Minute)
	t.Log("the runs moved after", time.Since(began))
	live.opensOnce(first, second)

	paused.gate.set(func(p passage) int {
		assert.False(t, p.writes(), "the woken node sent %s", p.name())
		return through
	})
	paused.signal(syscall.SIGCONT)
	rig.Eventually(t, "the woken node to let go", func() bool { return metric(t, paused.Server, "snodo_runs_running") == 0 })
	paused.Server.Stop()
	live.opensOnce(first, second)
	verifyAudit(t, live.Server)
}

func TestSlowHaltReachesAnotherNode(t *testing.T) {
	slow(t)
	options := storetest.Postgres(t)
	w := onGitHub(t, shared(options)...)
	called, _ := w.HoldCoder()
	issue := w.Ask("Change the app", task)
	called()
	other := w.node(options)
	other.takeWebhooks()
	began := time.Now()
	w.Comment(stage.Writer, issue, "/snodo halt")
	w.Hear(issue, "Stopped")
	t.Log("halt took", time.Since(began))
	w.settle()
	assert.Len(t, w.Said(issue), 1)
}

// balance spreads webhooks over the nodes, as a load balancer does.
func balance(t *testing.T, nodes []*world) string {
	var turn atomic.Int32
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", strings.TrimPrefix(nodes[int(turn.Add(1))%len(nodes)].Server.URL, "http://")
	}})
	t.Cleanup(balancer.Close)
	return balancer.URL + "/webhooks/github"
}

func TestSlowThreeNodes(t *testing.T) {
	slow(t)
	const repositories, each = 30, 10
	options := storetest.Postgres(t)
	w := onGitHub(t, shared(options)...)
	dead, paused := w.node(options), w.node(options)
	webhooks := balance(t, []*world{w, dead, paused})

	// The model waits until all is asked, so that the faults meet full queues.
	asked := make(chan struct{})
	w.Play(func(call llmtest.Call) llmtest.Reply {
		reply := rig.Script(call)
		reply.Wait = asked
		return reply
	})
	issues := map[*world][]providers.Thread{}
	for i := range repositories {
		repo := w.beside(w.Host, oneRun)
		repo.SendWebhooks(webhooks)
		for j := range each {
			issues[repo] = append(issues[repo], repo.Ask(fmt.Sprint("Change ", j), fmt.Sprintf("WRITE app.txt: %d.%d", i, j)))
		}
	}
	w.delivered()
	for repo := range issues {
		repo.SendWebhooks(w.Server.URL + "/webhooks/github")
	}
	close(asked)

	// Each is struck just after it has opened a change request, and before it knows.
	strike := func(node *world, signal syscall.Signal) {
		var struck atomic.Bool
		once := sync.OnceFunc(func() { node.signal(signal); struck.Store(true) })
		node.gate.set(func(p passage) int {
			if p.after && p.method == http.MethodPost && strings.HasSuffix(p.path, "/pulls") {
				once()
			}
			return through
		})
		rig.Eventually(t, "a change request", struck.Load)
	}
	done := func() int { return count(t, w.Server, `SELECT COUNT(*) FROM runs WHERE state = 'done'`) }
	progress(t, "runs to finish", 50, done)
	strike(dead, syscall.SIGKILL)
	strike(paused, syscall.SIGSTOP)
	rig.Eventually(t, "their runs to move", func() bool {
		return count(t, w.Server, `SELECT COUNT(DISTINCT node) FROM jobs WHERE claim IS NOT NULL`) <= 1
	})
	paused.signal(syscall.SIGCONT)
	progress(t, "runs to finish", repositories*each, done)

	for repo, asked := range issues {
		repo.opensOnce(asked...)
	}
	sizes := verifyAudit(t, w.Server)
	require.Len(t, sizes, repositories*each)
	distinct := map[int]bool{}
	for _, size := range sizes {
		distinct[size] = true
	}
	assert.Len(t, distinct, 1, "a run has audit entries twice, or lacks some")
	const inHand = 2 * 4
	assert.LessOrEqual(t, w.CoderCalls(), repositories*each+inHand)
}
