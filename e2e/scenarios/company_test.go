package scenarios_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

var companyScenarios = []scenario{
	hostCIIsTheTestGate, reviewUsesHostCI, redBuildIsRepairedTwice, redBuildIsLeftAlone, flakyTestStartsNoRecovery, commitsAreSigned,
	houseStyleOnAReleaseBranch, onlyTouchedModulesAreTested, trustedAuthorIsReviewed, secondPersonMustApprove,
}

// withCI has a test command that must never be run.
func withCI() map[string]string {
	return rig.Files(strings.Replace(rig.Protocol, "sh test.sh", "exit 1", 1) + "metadata: {bot: {ci_checks: [build]}}\n")
}

func awaitNewHead(t *testing.T, w *rig.World, old string) (head string) {
	rig.Eventually(t, "a new commit", func() bool { change, _ := w.Change(); head = change.Head; return head != old })
	w.Settle()
	return head
}

func hostCIIsTheTestGate(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, withCI())
	issue := w.Ask("Change it", "WRITE app.txt: first\nFIX app.txt: second")
	w.Hear(issue, "waiting for CI")
	draft, _ := w.Change()
	assert.True(t, draft.Draft)

	w.ReportCI(draft.Head, "lint", failed, "no concern of the gate")
	w.ReportCI(draft.Head, "build", failed, "the log's own words")
	head := awaitNewHead(t, w, draft.Head)
	calls := w.Model.Calls()
	assert.Contains(t, calls[len(calls)-2].Text(), "the log's own words")
	w.ReportCI(head, "build", passed, "")
	assert.NotContains(t, w.Hear(issue, "✅ Opened"), "own words")
	w.AwaitCheck(head, passed, "")

	ready, _ := w.Change()
	assert.False(t, ready.Draft)
	assert.Equal(t, "1", w.Clone(stage.Writer).Git("rev-list", "--count", "origin/trunk.."+ready.Head))
	assert.Equal(t, 2, w.CoderCalls())
	assert.Len(t, w.Said(issue), 1)
}

func reviewUsesHostCI(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, withCI())
	head, _ := propose(w, stage.Writer, app("fine\n"))
	w.AwaitCheck(head, providers.CheckRunning, "")
	w.Settle()
	w.ReportCI(head, "build", failed, "")
	w.AwaitCheck(head, failed, "Blocked by tests")
	w.ReportCI(head, "build", passed, "")
	w.AwaitCheck(head, passed, "")
}

func redBuildIsRepairedTwice(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	change, thread := opened(w, "WRITE app.txt: first")
	head := change.Head
	for _, repair := range []string{"second", "third"} {
		w.ReportCI(head, "build", failed, "FIX app.txt: "+repair)
		head = awaitNewHead(t, w, head)
		assert.Equal(t, repair, w.Clone(stage.Writer).Show(head, "app.txt"))
		w.AwaitCheck(head, passed, "")
	}
	w.ReportCI(head, "build", failed, "FIX app.txt: fourth")
	w.Comment(stage.Writer, thread, "/snodo help")
	w.Hear(thread, "What it does")
	w.Settle()
	assert.Equal(t, 3, w.CoderCalls())
	assert.NotContains(t, strings.Join(w.Said(thread), ""), "FIX")
}

func redBuildIsLeftAlone(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	change, thread := opened(w, "WRITE app.txt: first")
	clone := w.Clone(stage.Writer)
	w.ReportCI(clone.Git("rev-parse", "origin/trunk"), "broken-before", failed, "")
	w.ReportCI(change.Head, "broken-before", failed, "FIX app.txt: no")

	theirs := clone.Push(change.Branch, app("theirs\n"))
	w.AwaitCheck(theirs, passed, "")
	w.ReportCI(change.Head, "stale", failed, "FIX app.txt: no")
	w.ReportCI(theirs, "build", failed, "FIX app.txt: no")
	w.Comment(stage.Writer, thread, "/snodo run WRITE app.txt: asked")
	w.ReportCI(awaitNewHead(t, w, theirs), "build", failed, "FIX app.txt: no")
	w.Comment(stage.Writer, thread, "/snodo help")
	w.Hear(thread, "What it does")
	w.Settle()
	assert.Equal(t, 2, w.CoderCalls())
}

func flakyTestStartsNoRecovery(t *testing.T, host stage.Host) {
	files := rig.Files(rig.Protocol)
	files["test.sh"] = `[ -e "$HOME/warm" ] || { touch "$HOME/warm"; exit 1; }` + "\n"
	w := rig.NewWorld(t, host, files)
	assert.Contains(t, w.Hear(w.Ask("Change it", "WRITE app.txt: y"), "✅ Opened"), "flaky")
	assert.Equal(t, 1, w.CoderCalls())
}

func commitsAreSigned(t *testing.T, host stage.Host) {
	key := filepath.Join(t.TempDir(), "key")
	require.NoError(t, exec.Command(testenv.Program(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	w := newWorld(t, host, "SNODO_COMMIT_SIGNING_KEY_FILE="+key)
	w.Protect("trunk", providers.BranchRules{SignedCommits: true})
	change, _ := opened(w, "WRITE app.txt: signed")
	w.AwaitCheck(change.Head, passed, "")
	clone := w.Clone(stage.Writer)
	assert.Equal(t, "signed", clone.Show(change.Head, "app.txt"))
	assert.NotContains(t, clone.Git("ls-remote"), "staging")

	if github, ok := w.Repo.(*githubtest.Repo); ok {
		assert.True(t, github.Verified(change.Head))
		return
	}
	public, err := os.ReadFile(key + ".pub")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(key+".allowed", append([]byte("* "), public...), 0o600))
	clone.Git("-c", "gpg.ssh.allowedSignersFile="+key+".allowed", "verify-commit", change.Head)
}

func houseStyleOnAReleaseBranch(t *testing.T, host stage.Host) {
	files := rig.Files(rig.Protocol + "metadata: {bot: {title_pattern: '^(feat|fix): '}}\n")
	files["docs/pull_request_template.md"] = "## Summary\n\n## Checklist\n\n- [ ] Approved by legal\n"
	w := rig.NewWorld(t, host, files)
	clone := w.Clone(stage.Maintainer)
	release := clone.Push("release/1", rig.Files("this branch's protocol is not read"))
	issue := w.OpenIssue(stage.Reader, "Crash on start", "WRITE app.txt: backported")
	w.Comment(stage.Writer, issue, "/snodo run --base release/1")
	w.Hear(issue, "✅ Opened")
	change, _ := w.Change()
	assert.Equal(t, "release/1", change.Base)
	assert.Equal(t, "fix: crash on start", change.Title)
	assert.Regexp(t, `(?s)## Summary\s+Did as the task says.*- \[ \] Approved by legal.*Requested by @writer`, change.Body)
	clone.Git("fetch", "-q")
	assert.Equal(t, release+" fix: crash on start", clone.Git("log", "-1", "--format=%P %s", change.Head))
}

func onlyTouchedModulesAreTested(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, rig.Files(rig.Protocol+`modules:
  - {module_id: api, paths: [api], tooling: {test_command: echo api tested}}
  - {module_id: web, paths: [web], tooling: {test_command: exit 1}}
`))
	comment := w.Hear(w.Ask("Change it", "WRITE api/a.txt: y"), "✅ Opened")
	assert.Contains(t, comment, "api tested")
	assert.NotContains(t, comment, "test.sh")
}

func trustedAuthorIsReviewed(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, rig.Files(rig.Protocol+"metadata: {bot: {trusted_authors: [Reader]}}\n"))
	head := rig.NewClone(t, w.Fork(stage.Reader)).Push("bump", app("bumped\n"))
	w.OpenForkChange(stage.Reader, providers.Proposal{Branch: "bump", Base: "trunk", Title: "Bump"})
	w.AwaitCheck(head, passed, "")
}

func secondPersonMustApprove(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	w.Protect("trunk", providers.BranchRules{Approval: true})
	change, thread := opened(w, "WRITE app.txt: y")
	w.AwaitCheck(change.Head, waiting, "waiting for approval")
	w.Review(stage.Writer, thread, providers.Approved, "Mine is fine")
	w.Comment(stage.Maintainer, thread, "/snodo merge")
	w.Hear(thread, "waiting for approval")
	w.Review(stage.Colleague, thread, providers.Approved, "Fine")
	w.AwaitCheck(change.Head, passed, "")

	w.Clone(stage.Maintainer).Push("trunk", rig.Files(rig.Protocol+"metadata: {bot: {second_approver: false}}\n"))
	w.Hear(w.Ask("Another", "WRITE other.txt: y"), "✅ Opened")
	w.AwaitCheck(w.Changes()[1].Head, passed, "")
}
