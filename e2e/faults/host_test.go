package faults_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// midRun makes something happen while the coder works.
func midRun(w *world, happen func()) providers.Thread {
	called, release := w.HoldCoder()
	issue := w.Ask("Change the app", task)
	called()
	w.Hear(issue, "")
	happen()
	release()
	return issue
}

func TestSlowRepositoryChangesInMidRun(t *testing.T) {
	slow(t)
	for name, happen := range map[string]func(*world){
		"rename":         func(w *world) { w.github().Rename("acme/renamed") },
		"transfer":       func(w *world) { w.github().Rename("elsewhere/moved") },
		"expired tokens": func(w *world) { w.Host.(*githubtest.Server).ExpireTokens() },
	} {
		t.Run(name, func(t *testing.T) {
			w := onGitHub(t)
			issue := midRun(w, func() { happen(w) })
			w.settle()
			require.Contains(t, w.Said(issue)[0], "Opened")
			w.opensOnce(issue)
			assert.Equal(t, 1, w.CoderCalls())
		})
	}
	t.Run("transfer on GitLab", func(t *testing.T) {
		w := newWorld(t, gitlabtest.New(t), oneRun)
		issue := midRun(w, func() { w.Repo.(*gitlabtest.Project).Rename("elsewhere/moved") })
		w.settle()
		require.Contains(t, w.Said(issue)[0], "Opened")
		w.opensOnce(issue)
	})
	t.Run("uninstall", func(t *testing.T) {
		w := onGitHub(t, "SNODO_WORKERS=1")
		midRun(w, w.github().Uninstall)
		other := w.beside(w.Host, oneRun)
		other.opensOnce(other.Ask("Change the app", task))
		assert.Empty(t, w.Changes())
		assert.Zero(t, count(t, w.Server, `SELECT COUNT(*) FROM runs WHERE state <> 'done'`))
	})
}

func TestSlowChangeRequestIsMissingAfterItsEvent(t *testing.T) {
	slow(t)
	for _, host := range []stage.Host{githubtest.New(t), gitlabtest.New(t)} {
		w := newWorld(t, host, rig.Protocol)
		var misses atomic.Int32
		w.gate.set(func(p passage) int {
			if about := strings.Contains(p.path, "/pulls/") || strings.Contains(p.path, "/merge_requests/"); about && !p.after && misses.Add(1) <= 4 {
				return http.StatusNotFound
			}
			return through
		})
		head := w.Clone(stage.Writer).Push("feature", map[string]string{"app.txt": "fine\n"})
		w.OpenChange(stage.Writer, providers.Proposal{Branch: "feature", Base: "trunk", Title: "A change"})
		w.AwaitCheck(head, providers.CheckPassed, "")
		assert.Greater(t, misses.Load(), int32(4))
	}
}

func TestSlowEventsOutOfOrder(t *testing.T) {
	slow(t)
	host := githubtest.New(t)
	w := newWorld(t, host, rig.Protocol)
	w.SendWebhooks(w.Server.URL + "/nowhere")
	withdrawn := w.Ask("Never mind", task)
	w.Unlabel(stage.Writer, withdrawn, providers.Name)
	halted := w.Ask("Not now", task)
	w.Comment(stage.Writer, halted, "/snodo halt")
	clone := w.Clone(stage.Writer)
	older := clone.Push("feature", map[string]string{"app.txt": "BUGGY\n"})
	change := w.OpenChange(stage.Writer, providers.Proposal{Branch: "feature", Base: "trunk", Title: "A change"})
	newer := clone.Push("feature", map[string]string{"app.txt": "fine\n"})

	// Newest first, and then all of them again.
	sent := host.Deliveries()
	for range 2 {
		for _, delivery := range slices.Backward(sent) {
			delivery.URL = w.Server.URL + "/webhooks/github"
			host.Redeliver(delivery)
			w.settle()
		}
	}
	assert.Empty(t, w.Said(withdrawn))
	assert.Equal(t, providers.CheckPassed, w.Check(newer).State)
	assert.Empty(t, w.Check(older).State)
	assert.Empty(t, w.Said(change))
	assert.Len(t, w.Said(halted), 2, "an answer to each command")
}

func TestRateLimitHoldsUpNoOtherInstallation(t *testing.T) {
	t.Parallel()
	w := onGitHub(t, "SNODO_WORKERS=1")
	other := w.beside(w.Host, oneRun)
	other.github().Rename("elsewhere/app")
	midRun(w, func() { w.github().ExhaustRateLimit(time.Hour) })
	var calls atomic.Int32
	limited := "/repos/" + w.Ref().Path + "/"
	w.gate.set(func(p passage) int {
		if strings.Contains(p.path, limited) && !p.after {
			calls.Add(1)
		}
		return through
	})
	for range 20 {
		w.Ask("More work", task)
	}
	other.Hear(other.Ask("Change the app", task), "Opened")
	assert.Empty(t, w.Changes())
	assert.Less(t, calls.Load(), int32(20), "only calls that were on their way reach a host that has said to wait")

	// Nor after a restart, with events missed in both.
	w.Server.Kill()
	w.Ask("Missed", task)
	missed := other.Ask("Missed", "WRITE app.txt: again")
	w.delivered()
	w.Server.Start()
	other.Hear(missed, "Opened")
}

func TestSlowRateLimitLifts(t *testing.T) {
	slow(t)
	w := onGitHub(t)
	w.opensOnce(midRun(w, func() { w.github().ExhaustRateLimit(3 * time.Second) }))
	assert.Equal(t, 1, w.CoderCalls())
}
