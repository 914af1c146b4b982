package scenarios_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

var reviewScenarios = []scenario{
	cleanReviewIsOnlyACheck, proceedCoversOneCommit, findingsAreBounded, newerPushCancelsAReview, retargetingReviewsAgain,
	mergeLosesToAPush, protocolChangeIsJudgedByTheOldOne, botsReviewFollowsTheChange, noReviewModeReviewsNothing,
}

func inline(t *testing.T, w *rig.World, thread providers.Thread) []providers.InlineThread {
	threads, err := w.API().InlineThreads(t.Context(), thread.ID)
	require.NoError(t, err)
	return threads
}

func findings(t *testing.T, w *rig.World, thread providers.Thread) []providers.InlineThread {
	return slices.DeleteFunc(inline(t, w, thread), func(t providers.InlineThread) bool { return !strings.Contains(t.Comments[0].Body, "This line is") })
}

// holdJudges keeps back the judges of a change that holds the word.
func holdJudges(t *testing.T, w *rig.World, word string) (called, release func()) {
	var arrived atomic.Bool
	hold := make(chan struct{})
	w.Play(func(call llmtest.Call) llmtest.Reply {
		reply := rig.Script(call)
		if strings.Contains(call.Text(), word) {
			reply.Wait = hold
			arrived.Store(true)
		}
		return reply
	})
	return func() { rig.Eventually(t, "a judge", arrived.Load) }, func() { close(hold) }
}

func cleanReviewIsOnlyACheck(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	head, thread := propose(w, stage.Writer, app("fine\n"))
	w.AwaitCheck(head, passed, "")
	w.Settle()
	assert.Empty(t, w.Said(thread))

	calls := len(w.Model.Calls())
	w.Comment(stage.Writer, thread, "/snodo validate")
	w.Hear(thread, "The review passed")
	assert.Len(t, w.Model.Calls(), calls, "an unchanged diff costs nothing")

	draft := w.Clone(stage.Writer).Push("draft", app("unfinished\n"))
	w.OpenChange(stage.Writer, providers.Proposal{Branch: "draft", Base: "trunk", Title: "Soon", Draft: true})
	w.AwaitCheck(draft, waiting, "Not reviewed")
	assert.Len(t, w.Model.Calls(), calls)
}

func proceedCoversOneCommit(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	head, thread := propose(w, stage.Writer, app("UGLY\n"))
	w.AwaitCheck(head, waiting, "style warned")
	w.Comment(stage.Colleague, thread, "/snodo proceed")
	w.AwaitCheck(head, passed, "")

	next := w.Clone(stage.Writer).Push("feature", nil)
	w.AwaitCheck(next, waiting, "style warned")
	w.Settle()
	assert.Len(t, findings(t, w, thread), 1, "a finding is posted once")
	assert.Equal(t, 1, strings.Count(strings.Join(w.Said(thread), ""), "### "), "one summary is kept up to date")
}

func findingsAreBounded(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	w.Play(func(call llmtest.Call) llmtest.Reply {
		if strings.Contains(call.Text(), "as defects") {
			return llmtest.Verdict(protocol.Warn, "Elsewhere.", protocol.Finding{Path: "test.sh", Line: 1, Message: "Not in the diff."})
		}
		return rig.Script(call)
	})
	var lines string
	for i := range 12 {
		lines += fmt.Sprintln("UGLY", i)
	}
	_, thread := propose(w, stage.Writer, app(lines))
	summary := w.Hear(thread, "Other findings")
	assert.Len(t, inline(t, w, thread), 10)
	assert.Regexp(t, "(?s)Other findings.*`test.sh:1` Not in the diff.*`app.txt:11`.*`app.txt:12`", summary)
}

func newerPushCancelsAReview(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	called, _ := holdJudges(t, w, "+older")
	older, thread := propose(w, stage.Writer, app("older\n"))
	called()
	w.AwaitCheck(older, providers.CheckRunning, "Under review")
	newer := w.Clone(stage.Writer).Push("feature", app("newer\n"))
	w.AwaitCheck(newer, passed, "")
	w.AwaitCheck(older, waiting, "Stopped")
	assert.Empty(t, w.Said(thread))
}

func retargetingReviewsAgain(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	clone := w.Clone(stage.Writer)
	clone.Push("stack", map[string]string{"hidden.txt": "BUGGY\n"})
	head := clone.Commit("On top", app("fine\n"))
	clone.Git("push", "origin", "HEAD:refs/heads/top")
	thread := w.OpenChange(stage.Writer, providers.Proposal{Branch: "top", Base: "stack", Title: "On top"})
	w.AwaitCheck(head, passed, "")

	called, release := holdJudges(t, w, "hidden.txt")
	w.Retarget(stage.Writer, thread, "trunk")
	called()
	w.AwaitCheck(head, providers.CheckRunning, "")
	release()
	w.AwaitCheck(head, failed, "")

	clone.Git("push", "origin", "HEAD:refs/heads/twin")
	twin := w.OpenChange(stage.Writer, providers.Proposal{Branch: "twin", Base: "stack", Title: "The same head"})
	w.Comment(stage.Writer, twin, "/snodo validate")
	w.Hear(twin, "The review passed")
	w.Settle()
	assert.Equal(t, failed, w.Check(head).State, "a shared head shows the worst result")
}

func mergeLosesToAPush(t *testing.T, host stage.Host) {
	w := newWorld(t, host, "SNODO_WORKERS=1")
	head, thread := propose(w, stage.Writer, app("fine\n"))
	w.AwaitCheck(head, passed, "")

	// The one worker is kept busy, so that the push gets in between the command and the merge.
	called, release := w.HoldCoder()
	w.Ask("Something else", "WRITE other.txt: x")
	called()
	w.Comment(stage.Maintainer, thread, "/snodo merge")
	w.Hear(thread, "Queued")
	sneaked := w.Clone(stage.Writer).Push("feature", app("sneaked in\n"))
	w.AwaitCheck(sneaked, providers.CheckRunning, "")
	release()
	w.Hear(thread, "Not merged: the change request has moved on")
	assert.False(t, w.Changes()[0].Merged)
}

func protocolChangeIsJudgedByTheOldOne(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	loose := strings.Replace(rig.Protocol, "sh test.sh", "exit 0", 1)
	head, thread := propose(w, stage.Writer, map[string]string{protocol.Path: loose})
	assert.Contains(t, w.Hear(thread, "loosens the protocol"), "test")
	w.AwaitCheck(head, passed, "")
	clone := w.Clone(stage.Writer)
	w.AwaitCheck(clone.Push("feature", app("BROKEN\n")), failed, "Blocked by tests")
	w.AwaitCheck(clone.Push("feature", map[string]string{protocol.Path: "modes: ["}), failed, "protocol_loads")
}

func botsReviewFollowsTheChange(t *testing.T, host stage.Host) {
	w := newWorld(t, host, "SNODO_UNATTENDED=approve")
	stands := func(thread providers.Thread) (states []providers.ReviewState) {
		w.Settle()
		discussion, err := w.API().ReadDiscussion(t.Context(), thread.ID)
		require.NoError(t, err)
		for _, review := range discussion.Reviews {
			if review.State == providers.Approved || review.State == providers.ChangesRequested {
				states = append(states, review.State)
			}
		}
		return states
	}
	own, thread := opened(w, "WRITE own.txt: x")
	w.AwaitCheck(own.Head, passed, "")
	w.AwaitCheck(w.Clone(stage.Writer).Push(own.Branch, app("more\n")), passed, "")
	assert.Empty(t, stands(thread), "the bot never approves its own work")

	head, thread := propose(w, stage.Writer, app("BUGGY\n"))
	w.AwaitCheck(head, failed, "")
	assert.Equal(t, []providers.ReviewState{providers.ChangesRequested}, stands(thread))
	clone := w.Clone(stage.Writer)
	w.AwaitCheck(clone.Push("feature", app("fine\n")), passed, "")
	assert.Equal(t, []providers.ReviewState{providers.Approved}, stands(thread))
	w.AwaitCheck(clone.Push("feature", app("UGLY\n")), waiting, "warned")
	assert.Empty(t, stands(thread))
}

func noReviewModeReviewsNothing(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, rig.Files(strings.Replace(rig.Protocol, "[review, merge, approve, pr]", "[read]", 1)))
	own, thread := opened(w, "WRITE own.txt: x")
	w.AwaitCheck(own.Head, passed, "Opened")
	w.Comment(stage.Maintainer, thread, "/snodo merge")
	w.Hear(thread, "no mode of the protocol holds")

	head, thread := propose(w, stage.Writer, app("BUGGY\n"))
	w.Comment(stage.Writer, thread, "/snodo status")
	w.Hear(thread, "Nothing has run")
	assert.Empty(t, w.Check(head).State)
}
