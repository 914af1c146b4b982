package scenarios_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// These are about what happens while a run waits, and when it is taken up again.
var continuationScenarios = []scenario{
	retargetedDraftIsJudgedAnew, aTypoCancelsNoWait, forksDraftIsContinued, proceedFindsTheWaitingReview, retryOfAReviewNeverCodes,
	skippedCIEndsTheWait, aPushEndsTheWaitForCI, draftIsRetriedInPlace, gateJudgesByThePurpose, anotherChangeIsContext,
}

func retargetedDraftIsJudgedAnew(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, withCI())
	w.Clone(stage.Writer).Push("stack", map[string]string{"hidden.txt": "BUGGY\n"})
	issue := w.OpenIssue(stage.Writer, "Change it", "WRITE app.txt: UGLY")
	w.Comment(stage.Writer, issue, "/snodo run --base stack")
	w.Hear(issue, "`style` warned")
	draft, thread := w.Change()
	w.Retarget(stage.Writer, thread, "trunk")
	w.AwaitCheck(draft.Head, waiting, "")
	w.Comment(stage.Writer, issue, "/snodo proceed")
	w.Hear(issue, "nothing was signed")
	w.ReportCI(draft.Head, "build", passed, "")
	w.Comment(stage.Writer, thread, "/snodo validate")
	w.AwaitCheck(draft.Head, failed, "defects")
}

func aTypoCancelsNoWait(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, withCI())
	theirs, thread := propose(w, stage.Writer, app("theirs\n"))
	w.Comment(stage.Writer, thread, "/snodo run WRITE more.txt: x")
	w.Hear(thread, "waiting for CI")
	head := awaitNewHead(t, w, theirs)
	w.Comment(stage.Writer, thread, "/snodo run --mode biuld x")
	w.Hear(thread, "did you mean")
	w.ReportCI(head, "build", passed, "")
	w.Hear(thread, "✅ Added commit "+head[:8])
	w.AwaitCheck(head, passed, "")
}

func forksDraftIsContinued(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, withCI())
	rig.NewClone(t, w.Fork(stage.Reader)).Push("idea", app("an idea\n"))
	thread := w.OpenForkChange(stage.Reader, providers.Proposal{Branch: "idea", Base: "trunk", Title: "An idea"})
	w.Comment(stage.Writer, thread, "/snodo run WRITE more.txt: first\nFIX more.txt: second")
	w.Hear(thread, "waiting for CI")
	first := w.Changes()[1].Head
	w.ReportCI(first, "build", failed, "")
	rig.Eventually(t, "a new commit", func() bool { return w.Changes()[1].Head != first })
	w.ReportCI(w.Changes()[1].Head, "build", passed, "")
	w.Hear(thread, "✅ Opened")
	require.Len(t, w.Changes(), 2)
	assert.False(t, w.Changes()[1].Draft)
}

func proceedFindsTheWaitingReview(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	head, thread := propose(w, stage.Writer, app("UGLY\n"))
	w.AwaitCheck(head, waiting, "style warned")
	w.Comment(stage.Writer, thread, "/snodo run something FORBIDDEN")
	w.Hear(thread, "Blocked before coding")
	w.Comment(stage.Writer, thread, "/snodo proceed")
	w.AwaitCheck(head, passed, "")

	w.AwaitCheck(w.Clone(stage.Writer).Push("feature", app("UGLY still\n")), waiting, "style warned")
	w.Comment(stage.Writer, thread, "/snodo halt")
	w.Hear(thread, "Stopped.")
}

func retryOfAReviewNeverCodes(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	w.Play(func(llmtest.Call) llmtest.Reply { return llmtest.Fail(401, "no such key") })
	head, thread := propose(w, stage.Writer, app("fine\n"))
	w.AwaitCheck(head, failed, "no verdict")
	w.Play(rig.Script)
	w.Comment(stage.Writer, thread, "The model was down.\n/snodo retry")
	w.AwaitCheck(head, passed, "")
	assert.Zero(t, w.CoderCalls())
}

func skippedCIEndsTheWait(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, withCI())
	head, thread := propose(w, stage.Writer, app("fine\n"))
	w.ReportCI(head, "build", waiting, "")
	w.Hear(thread, "was skipped, cancelled or never ran")
	w.AwaitCheck(head, failed, "")
	w.ReportCI(head, "build", passed, "")
	w.AwaitCheck(head, passed, "")
}

func aPushEndsTheWaitForCI(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, withCI())
	issue := w.Ask("Change it", "WRITE app.txt: first\nFIX app.txt: second")
	w.Hear(issue, "waiting for CI")
	draft, thread := w.Change()
	w.Clone(stage.Writer).Push(draft.Branch, app("mine\n"))
	w.Hear(issue, "a newer commit")
	w.ReportCI(draft.Head, "build", failed, "")
	w.Comment(stage.Writer, thread, "/snodo help")
	w.Hear(thread, "What it does")
	w.Settle()
	assert.Equal(t, 1, w.CoderCalls())
}

func draftIsRetriedInPlace(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	issue := w.Ask("A RISKY change", "WRITE app.txt: UGLY")
	w.Hear(issue, "`safety` warned")
	w.Comment(stage.Writer, issue, "/snodo proceed")
	w.Hear(issue, "`style` warned")
	draft, thread := w.Change()

	w.Comment(stage.Writer, thread, "/snodo retry WRITE app.txt: tidy")
	w.Hear(thread, "the report is on #"+issue.ID)
	w.Hear(issue, "Waiting for you: `safety` warned") // the task's text has changed
	w.Comment(stage.Writer, issue, "/snodo proceed")
	w.Hear(issue, "✅ Opened")
	ready, _ := w.Change()
	assert.False(t, ready.Draft)
	assert.NotEqual(t, draft.Head, ready.Head)
	assert.Equal(t, "1", w.Clone(stage.Writer).Git("rev-list", "--count", "origin/trunk.."+ready.Head))
	w.AwaitCheck(ready.Head, passed, "")
}

func gateJudgesByThePurpose(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	theirs, thread := propose(w, stage.Writer, app("theirs\n"))
	w.Comment(stage.Writer, thread, "/snodo run WRITE typo.txt: fixed")
	w.AwaitCheck(awaitNewHead(t, w, theirs), passed, "")
	judged := 0
	for _, call := range w.Model.Calls() {
		if text := call.Text(); strings.Contains(text, "as defects") && strings.Contains(text, "+fixed") {
			judged++
			assert.Contains(t, text, "is=\"task\">\nA person's change")
		}
	}
	assert.Equal(t, 1, judged)
}

func anotherChangeIsContext(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	_, thread := propose(w, stage.Colleague, app("an earlier try\n"))
	w.Comment(stage.Colleague, thread, "a writer's remark")
	w.Comment(stage.Reader, thread, "a stranger's remark")
	issue := w.OpenIssue(stage.Writer, "Try again", "WRITE app.txt: y")
	w.Comment(stage.Writer, issue, "/snodo run --from-pr "+thread.ID)
	w.Hear(issue, "✅ Opened")
	for _, call := range w.Model.Calls() {
		if rig.IsCoder(call) {
			assert.Regexp(t, `(?s)a writer's remark.*\+an earlier try`, call.Text())
			assert.NotContains(t, call.Text(), "stranger's remark")
		}
	}
}
