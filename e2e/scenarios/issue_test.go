package scenarios_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

var issueScenarios = []scenario{
	readerCausesNothing, blockerStopsBeforeCoding, badProtocolIsExplained, failedModelIsRetried, failingWorkIsKeptForARetry,
	warningsOpenADraft, questionsAreAnswered, labelAgainLeavesOneOpen, issueIsReadAsItStood, budgetEndsARun, otherDeliveries,
}

func labelBecomesChangeRequest(t *testing.T, host stage.Host) {
	files := rig.Files(rig.Protocol)
	// The tests say which tree they ran on, and leave output that must not be pushed.
	files["test.sh"] = "git add -A; echo tested $(git write-tree); echo junk >built.out\n" + files["test.sh"]
	w := rig.NewWorld(t, host, files)
	issue := w.Ask("The app is wrong", "WRITE app.txt: BROKEN\nFIX app.txt: right")
	comment := w.Hear(issue, "✅ Opened")
	change, _ := w.Change()
	w.AwaitCheck(change.Head, passed, "passed")

	clone := w.Clone(stage.Writer)
	assert.Equal(t, "right", clone.Show(change.Head, "app.txt"))
	assert.Contains(t, comment, "tested "+clone.Git("rev-parse", change.Head+"^{tree}"))
	assert.Equal(t, "The app is wrong", clone.Git("log", "--format=%s", "origin/trunk.."+change.Head))
	assert.Contains(t, comment, "2 attempts")
	assert.Contains(t, change.Body, "Closes #"+issue.ID)
	assert.Equal(t, []string{"snodo"}, change.Labels)
	assert.Equal(t, "trunk", change.Base)
	assert.False(t, change.Draft)
	assert.Len(t, w.Said(issue), 1)
	assert.Equal(t, 1, w.Reactions(issue))

	w.Settle()
	assert.Contains(t, clone.Git("ls-remote"), "refs/snodo/receipts/"+change.Head)
	asked := 0
	for _, call := range w.Model.Calls() {
		asked += strings.Count(call.Text(), "as style")
	}
	assert.Equal(t, 2, asked, "the review of the bot's own commit reuses its verdicts")
}

func readerCausesNothing(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	issue := w.OpenIssue(stage.Reader, "Please", "WRITE app.txt: mine")
	w.Label(stage.Reader, issue, "snodo")
	w.Hear(issue, "only people with write access")
	w.Comment(stage.Reader, issue, "/snodo run")
	w.Comment(stage.Writer, issue, "> /snodo run\r\n\r\n`/snodo run`\r\n\r\n/snodo status")
	w.Hear(issue, "Nothing has run here")
	assert.Len(t, w.Said(issue), 2)
	assert.Empty(t, w.Model.Calls())
	assert.NoDirExists(t, w.Server.Dir+"/data/work", "no clone")
}

func blockerStopsBeforeCoding(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	issue := w.Ask("Do what is FORBIDDEN", "WRITE app.txt: x")
	comment := w.Hear(issue, "Blocked before coding by `safety`")
	assert.Contains(t, comment, "The task is forbidden.")
	assert.Contains(t, comment, "**Next:**")
	w.Comment(stage.Maintainer, issue, "/snodo proceed")
	w.Hear(issue, "cannot be signed away")
	assert.Zero(t, w.CoderCalls())
	assert.NotContains(t, w.Clone(stage.Writer).Git("ls-remote", "--heads"), "task")
}

func badProtocolIsExplained(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, app("x"))
	issue := w.Ask("Change it", "WRITE app.txt: y")
	w.Hear(issue, "is not on the default branch")

	w.Clone(stage.Maintainer).Push("trunk", rig.Files(rig.Protocol+"protected_path: []\n"))
	w.Comment(stage.Writer, issue, "/snodo retry")
	assert.Contains(t, w.Hear(issue, ".snodo/protocol.yml:16:"), "protected")
	assert.Empty(t, w.Model.Calls())
}

func failedModelIsRetried(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	w.Play(func(call llmtest.Call) llmtest.Reply {
		if strings.Contains(call.Text(), "as style") {
			return llmtest.Fail(http.StatusForbidden, "the account has no credit")
		}
		return rig.Script(call)
	})
	issue := w.Ask("Change it", "WRITE app.txt: y")
	assert.Contains(t, w.Hear(issue, "`style` gave no verdict"), "the account has no credit")
	assert.Empty(t, w.Changes())

	w.Play(rig.Script)
	w.Comment(stage.Writer, issue, "/snodo retry")
	w.Hear(issue, "✅ Opened")
	assert.Equal(t, 1, w.CoderCalls())
}

func failingWorkIsKeptForARetry(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, rig.Files(rig.Protocol+"  max_retries: 2\n"))
	w.Play(func(call llmtest.Call) llmtest.Reply {
		if rig.IsCoder(call) && strings.Contains(call.Text(), "mend it") {
			return llmtest.Use("write_file", `{"path": "app.txt", "content": "mended"}`).And("finish", `{"summary": "Mended."}`)
		}
		return rig.Script(call)
	})
	issue := w.Ask("Change it", "WRITE app.txt: BROKEN\nWRITE new.txt: kept")
	w.Hear(issue, "Blocked by `tests` after 2 attempts")
	assert.Empty(t, w.Changes())
	w.Comment(stage.Writer, issue, "/snodo retry mend it")
	w.Hear(issue, "✅ Opened")
	change, _ := w.Change()
	assert.Equal(t, "kept", w.Clone(stage.Writer).Show(change.Head, "new.txt"))

	hopeless := w.Ask("Break it", "WRITE app.txt: BROKEN")
	for range 2 {
		rig.Eventually(t, "the run to end", func() bool {
			said := w.Said(hopeless)
			return len(said) > 0 && strings.Contains(said[len(said)-1], "⛔")
		})
		before := len(w.Said(hopeless))
		w.Comment(stage.Writer, hopeless, "/snodo retry")
		rig.Eventually(t, "an answer", func() bool { return len(w.Said(hopeless)) > before })
	}
	w.Hear(hopeless, "has failed 2 times")
}

func warningsOpenADraft(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	issue := w.Ask("Change it", "WRITE app.txt: UGLY")
	w.Hear(issue, "waiting for you: `style` warned")
	draft, thread := w.Change()
	assert.True(t, draft.Draft)
	w.AwaitCheck(draft.Head, waiting, "style warned")

	w.Comment(stage.Colleague, thread, "/snodo proceed styl")
	w.Hear(thread, "Did you mean `style`?")
	attempts := w.CoderCalls()
	w.Comment(stage.Colleague, thread, "/snodo proceed style it is meant to be")
	assert.Contains(t, w.Hear(issue, "✅ Opened"), "accepted by colleague")
	w.AwaitCheck(draft.Head, passed, "")
	ready, _ := w.Change()
	assert.False(t, ready.Draft)
	assert.Equal(t, draft.Head, ready.Head)
	assert.Equal(t, attempts, w.CoderCalls())
	assert.Len(t, w.Said(issue), 1)
}

func questionsAreAnswered(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, rig.Files(strings.Replace(rig.Protocol, "criteria: [as safety]", "criteria: [as safety], judges_spec: true", 1)))
	w.Play(func(call llmtest.Call) llmtest.Reply {
		switch answered := strings.Contains(call.Text(), "was asked: Which file?"); {
		case len(call.Tools) == 0:
			return llmtest.Say("QUESTION: Which file?")
		case !answered:
			return llmtest.Verdict(protocol.Warn, "It is vague.")
		}
		return rig.Script(call)
	})
	issue := w.Ask("Make it better", "")
	assert.Contains(t, w.Hear(issue, "needs more detail"), "Which file?")
	w.Comment(stage.Writer, issue, "/snodo retry\r\n\r\nWRITE app.txt: better")
	w.Hear(issue, "✅ Opened")
}

func labelAgainLeavesOneOpen(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	issue := w.Ask("Change it", "WRITE app.txt: y")
	w.Hear(issue, "✅ Opened")
	first, thread := w.Change()
	w.Comment(stage.Writer, issue, "/snodo run")
	w.Hear(issue, "is open for this issue")

	w.Close(stage.Writer, thread)
	w.Unlabel(stage.Writer, issue, "snodo")
	w.EditIssue(stage.Writer, issue, "WRITE app.txt: z")
	w.Label(stage.Writer, issue, "snodo")
	rig.Eventually(t, "a second change request", func() bool { return len(w.Changes()) == 2 })
	second := w.Changes()[1]
	assert.False(t, second.Closed)
	assert.NotEqual(t, first.Branch, second.Branch)
}

func issueIsReadAsItStood(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	issue := w.OpenIssue(stage.Reader, "Change it", "RISKY WRITE app.txt: asked\n<!-- WRITE hidden.txt: x -->")
	w.Comment(stage.Reader, issue, "a stranger's aside")
	w.Comment(stage.Colleague, issue, "a writer's aside")
	w.Label(stage.Writer, issue, "snodo")
	w.Hear(issue, "`safety` warned")

	w.EditIssue(stage.Reader, issue, "RISKY WRITE app.txt: swapped")
	w.Comment(stage.Writer, issue, "/snodo proceed")
	w.Hear(issue, "nothing was signed")
	require.Len(t, w.Model.Calls(), 1)
	told := w.Model.Calls()[0].Text()
	assert.Contains(t, told, "a writer's aside")
	assert.NotContains(t, told, "stranger's aside")
	assert.NotContains(t, told, "hidden.txt")
}

func budgetEndsARun(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, rig.Files(rig.Protocol+"metadata: {bot: {run_tokens: 1000000}}\n"), "SNODO_RUN_TOKENS=10")
	assert.Contains(t, w.Hear(w.Ask("Change it", "WRITE app.txt: y"), "The budget ran out"), "RUN")
	assert.Zero(t, w.CoderCalls())

	slow := newWorld(t, host, "SNODO_RUN_TIMEOUT=1s")
	slow.HoldCoder()
	assert.Contains(t, slow.Hear(slow.Ask("Change it", "WRITE app.txt: y"), "The budget ran out"), "took longer")
}

func otherDeliveries(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, rig.Files(rig.Protocol+"  delivery: push_branch\n"), "SNODO_UNATTENDED=merge")
	w.Hear(w.Ask("Only push", "WRITE app.txt: y"), "Pushed the change to `task/")
	assert.Empty(t, w.Changes())

	merging := rig.Protocol + "  delivery: local_merge\n"
	w.Clone(stage.Maintainer).Push("trunk", rig.Files(merging))
	issue := w.OpenIssue(stage.Maintainer, "Merge", "WRITE app.txt: merged")
	w.Label(stage.Maintainer, issue, "snodo")
	w.Hear(issue, "✅ Opened")
	_, thread := w.Change()
	w.Hear(thread, "Merged commit")

	w.Clone(stage.Maintainer).Push("trunk", rig.Files(strings.Replace(merging, "sh test.sh", "REPLACE_ME", 1)))
	w.Hear(w.Ask("Untested", "WRITE other.txt: x"), "but no tests ran")
	w.Settle()
	assert.False(t, w.Changes()[1].Merged)
}
