package faults_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitea/giteatest"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// nextSecond waits for a time that hosts, which count whole seconds, can tell from now.
func nextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }

func TestSlowOneServerCatchesUpWithThreeHosts(t *testing.T) {
	slow(t)
	testenv.Program(t, "gitea")
	hosts := []stage.Host{githubtest.New(t), gitlabtest.New(t), giteatest.Start(t)}
	base := onGitHub(t)
	server := base.Server
	server.Kill()
	require.NoError(t, os.RemoveAll(dataDir(server)))

	type repository struct {
		*world
		old, warned, change, labelled, edited providers.Thread
	}
	var repositories []*repository
	each := func(do func(r *repository)) {
		for _, r := range repositories {
			do(r)
		}
	}
	for _, host := range hosts {
		server.Env = append(server.Env, host.ServerEnv()...)
		repositories = append(repositories, &repository{world: base.beside(host, rig.Protocol)})
	}
	each(func(r *repository) {
		r.old = r.Ask("From before the bot", task)
		r.Comment(stage.Writer, r.old, "/snodo run")
		r.delivered()
	})
	nextSecond()

	server.Start()
	each(func(r *repository) {
		r.warned = r.Ask("Doubtful", "It is RISKY.\n"+task)
		head := r.Clone(stage.Writer).Push("feature", map[string]string{"app.txt": "fine\n"})
		r.change = r.OpenChange(stage.Writer, providers.Proposal{Branch: "feature", Base: "trunk", Title: "A change"})
		r.Hear(r.warned, "Waiting for you")
		r.AwaitCheck(head, providers.CheckPassed, "")
		r.settle()
	})

	server.Stop()
	each(func(r *repository) {
		r.labelled, r.edited = r.Ask("While it was away", task), r.Ask("Edited since", task)
		r.Comment(stage.Writer, r.warned, "/snodo proceed")
		r.Comment(stage.Maintainer, r.change, "/snodo merge")
	})
	nextSecond()
	each(func(r *repository) {
		r.EditIssue(stage.Writer, r.edited, "WRITE app.txt: something else")
		r.delivered()
	})

	// The second start looks over the same time again.
	for range 2 {
		began := time.Now().UnixMilli()
		server.Start()
		each(func(r *repository) {
			r.Hear(r.labelled, "Opened")
			r.Hear(r.edited, "has been edited since")
			r.Hear(r.warned, "`/snodo proceed` reached the bot late")
			r.Hear(r.change, "`/snodo merge` reached the bot late")
		})
		rig.Eventually(t, "catching up", func() bool {
			return count(t, server, `SELECT COUNT(*) FROM cursors WHERE reached >= $1`, began) == len(hosts)
		})
		base.Settle()
		server.Stop()
	}
	each(func(r *repository) {
		said := []int{len(r.Said(r.old)), len(r.Said(r.labelled)), len(r.Said(r.edited)), len(r.Said(r.warned)), len(r.Said(r.change))}
		assert.Equal(t, []int{0, 1, 1, 2, 1}, said, r.Host.Name())
		assert.Len(t, r.Changes(), 2, "the person's, and one of the bot's on %s", r.Host.Name())
		assert.False(t, slices.ContainsFunc(r.Changes(), func(change providers.ChangeRequest) bool { return change.Merged }))
	})
}
