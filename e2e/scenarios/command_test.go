package scenarios_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

var commandScenarios = []scenario{
	mistakesGetTheNearestMatch, runsCanBeStopped, initAddsAWorkingProtocol, aPersonsPushSurvivesARun, aForkGetsItsOwnChangeRequest,
}

func fromLabelToMerge(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	issue := w.Ask("A RISKY change", `WRITE app.txt: one\ntwo\nthree\nfour`)
	w.Hear(issue, "Waiting for you: `safety` warned")
	w.Comment(stage.Writer, issue, "/snodo proceed we know")
	w.Hear(issue, "✅ Opened")
	change, thread := w.Change()
	w.AwaitCheck(change.Head, passed, "")

	w.Review(stage.Colleague, thread, providers.Remarked, "", providers.InlineNote{Path: "app.txt", Line: 4, Body: `WRITE app.txt: one\ntwo\nthree\n4`})
	w.Comment(stage.Writer, thread, "/snodo run")
	w.Hear(thread, "Added commit")
	added, _ := w.Change()
	clone := w.Clone(stage.Writer)
	assert.Equal(t, "one\ntwo\nthree\n4", clone.Show(added.Head, "app.txt"))
	assert.Equal(t, change.Head, clone.Git("rev-parse", added.Head+"^"))
	w.AwaitCheck(added.Head, passed, "")
	require.Len(t, inline(t, w, thread), 1)
	assert.Contains(t, inline(t, w, thread)[0].Comments[1].Body, added.Head+" changes the file")

	buggy := clone.Push(change.Branch, map[string]string{"more.txt": "good\nBUGGY\n"})
	w.AwaitCheck(buggy, failed, "Blocked by defects")
	finding := findings(t, w, thread)
	require.Len(t, finding, 1)
	assert.Equal(t, []any{"more.txt", 2}, []any{finding[0].Path, finding[0].Line})
	assert.Regexp(t, "```suggestion.*\nfine\n```", finding[0].Comments[0].Body)
	w.Comment(stage.Maintainer, thread, "/snodo merge")
	w.Hear(thread, "Not merged: the check has not passed")

	fixed := clone.Push(change.Branch, map[string]string{"more.txt": "good\nfine\n"})
	w.AwaitCheck(fixed, passed, "")
	finding = findings(t, w, thread)
	assert.True(t, finding[0].Resolved || strings.Contains(finding[0].Comments[1].Body, "No longer found"))
	w.Comment(stage.Maintainer, thread, "/snodo merge")
	w.Hear(thread, "Merged commit "+fixed[:8])
	assert.Equal(t, "good\nfine", clone.Show("origin/trunk", "more.txt"))
}

func mistakesGetTheNearestMatch(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	issue := w.OpenIssue(stage.Writer, "Change it", "WRITE app.txt: y")
	for _, exchange := range [][2]string{
		{"/snodo porceed", `did you mean "proceed"?`},
		{"/snodo run --mdoe build", `did you mean "mode"?`},
		{"/snodo run --mode biuld", `did you mean "build"?`},
		{"/snodo run --module api", `unknown module "api"`},
		{"/snodo run --base nowhere", `branch named "nowhere"`},
		{"/snodo run --from-pr 999", "cannot be read"},
		{"/snodo merge", "only on a change request"},
		{"/snodo halt", "Nothing is running"},
		{strings.Repeat("/snodo help\n", 6), "can hold 5 commands"},
		{"/Snodo", "`/snodo proceed [validator] [reason]`"},
		{"/snodo validate", "The task passed its vote"},
		{"/snodo ready", "Readiness: 100%"},
		{"/snodo status", "`validate`"},
	} {
		before := len(w.Said(issue))
		w.Comment(stage.Writer, issue, exchange[0])
		rig.Eventually(t, exchange[1], func() bool { return strings.Contains(strings.Join(w.Said(issue)[before:], ""), exchange[1]) })
		w.Settle()
		assert.Len(t, w.Said(issue), before+1, exchange[0])
	}
	assert.Zero(t, w.CoderCalls())
}

// running reports whether any process has the word in its command line.
func running(word string) bool {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(word)) {
			return true
		}
	}
	return false
}

func runsCanBeStopped(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	seconds := "600." + w.Server.URL[strings.LastIndexByte(w.Server.URL, ':')+1:]
	for reason, stop := range map[string]func(providers.Thread){
		"colleague asked":   func(issue providers.Thread) { w.Comment(stage.Colleague, issue, "/snodo cancel") },
		"label was removed": func(issue providers.Thread) { w.Unlabel(stage.Writer, issue, "snodo") },
		"issue was closed":  func(issue providers.Thread) { w.Close(stage.Writer, issue) },
	} {
		issue := w.Ask("Wait", "RUN: sleep "+seconds)
		rig.Eventually(t, "the command to start", func() bool { return running(seconds) })
		stop(issue)
		assert.Contains(t, w.Hear(issue, "Stopped"), reason)
		assert.False(t, running(seconds))
	}

	escalated := w.Ask("RISKY", "WRITE app.txt: y")
	w.Hear(escalated, "Waiting for you")
	w.Comment(stage.Writer, escalated, "/snodo halt")
	w.Hear(escalated, "Stopped")
	w.Comment(stage.Writer, escalated, "/snodo proceed")
	w.Hear(escalated, "No warnings are waiting")
	assert.Empty(t, w.Changes())
}

func initAddsAWorkingProtocol(t *testing.T, host stage.Host) {
	w := rig.NewWorld(t, host, map[string]string{"Makefile": "test:\n\t@echo ok\n"})
	issue := w.OpenIssue(stage.Writer, "Add a file", "WRITE app.txt: y")
	w.Comment(stage.Writer, issue, "/snodo init")
	assert.Contains(t, w.Hear(issue, "adds a protocol"), "make test")
	change, _ := w.Change()
	clone := w.Clone(stage.Maintainer)
	clone.Git("push", "origin", change.Head+":trunk")
	w.Label(stage.Writer, issue, "snodo")
	w.Hear(issue, "`make test` passed")
}

func aPersonsPushSurvivesARun(t *testing.T, host stage.Host) {
	const branch = "feat(api)/AB#12+x@y,z"
	w := newWorld(t, host)
	clone := w.Clone(stage.Writer)
	clone.Push(branch, app("mine\n"))
	thread := w.OpenChange(stage.Writer, providers.Proposal{Branch: branch, Base: "trunk", Title: "Mine"})
	called, release := w.HoldCoder()
	w.Review(stage.Colleague, thread, providers.Remarked, "/snodo run WRITE bot.txt: added", providers.InlineNote{Path: "app.txt", Line: 1, Body: "/snodo run"})
	called()
	theirs := clone.Push(branch, app("mine again\n"))
	release()
	w.Hear(thread, "someone pushed")

	w.Comment(stage.Writer, thread, "/snodo retry")
	w.Hear(thread, "Added commit")
	change, _ := w.Change()
	assert.Equal(t, "added", clone.Show(change.Head, "bot.txt"))
	assert.Equal(t, theirs, clone.Git("rev-parse", change.Head+"^"))
	assert.Equal(t, 1, w.CoderCalls(), "one review starts one run, and its work is kept")
}

func aForkGetsItsOwnChangeRequest(t *testing.T, host stage.Host) {
	w := newWorld(t, host)
	fork := rig.NewClone(t, w.Fork(stage.Reader))
	head := fork.Push("idea", app("an idea\n"))
	thread := w.OpenForkChange(stage.Reader, providers.Proposal{Branch: "idea", Base: "trunk", Title: "An idea"})
	w.AwaitCheck(head, waiting, "Not reviewed")
	assert.Empty(t, w.Model.Calls())
	assert.NoDirExists(t, w.Server.Dir+"/data/work", "no clone")

	w.Comment(stage.Writer, thread, "/snodo review")
	w.AwaitCheck(head, passed, "")
	w.Comment(stage.Writer, thread, "/snodo run WRITE more.txt: polish")
	w.Hear(thread, "✅ Opened")
	own := w.Changes()[1]
	clone := w.Clone(stage.Writer)
	assert.Equal(t, head, clone.Git("rev-parse", own.Head+"^"))

	next := fork.Push("idea", map[string]string{".gitlab-ci.yml": "steal: {script: env}\n"})
	w.AwaitCheck(next, waiting, "Not reviewed")
	w.Comment(stage.Writer, thread, "/snodo run WRITE more.txt: again")
	w.Hear(thread, "which is protected")
}
