package terminal_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const merging = "  delivery: local_merge\n"

func TestARunLeavesTheUsersWorkAloneAndRunsNoHook(t *testing.T) {
	t.Parallel()
	u := newUser(t, "  delivery: push_branch\n")
	origin := u.withRemote()
	u.write("app.txt", "staged BROKEN\n")
	u.Git("add", "app.txt")
	u.write("app.txt", "unstaged BROKEN\n")
	u.write("sub/untracked.txt", "mine\n")
	head, status := u.Git("rev-parse", "HEAD"), u.Git("status", "--porcelain", "--branch")
	index, hooked := read(t, u.Dir, ".git/index"), filepath.Join(t.TempDir(), "hooked")
	for _, hook := range []string{"pre-commit", "pre-push", "post-checkout", "pre-receive", "update", "reference-transaction", "post-index-change"} {
		u.write(".git/hooks/"+hook, "#!/bin/sh\ntouch '"+hooked+"'\nexit 1\n")
	}

	done := u.in(u.Dir+"/sub").run(0, task)
	assert.NoFileExists(t, hooked)
	assert.Equal(t, index, read(t, u.Dir, ".git/index"))
	assert.Equal(t, "unstaged BROKEN\n", read(t, u.Dir, "app.txt"))
	assert.Equal(t, status, u.Git("status", "--porcelain", "--branch"))
	assert.Equal(t, head, u.Git("rev-parse", "HEAD"))
	assert.Equal(t, "note.txt", origin.Git("diff", "--name-only", head, done.Delivery.Branch))
	assert.Contains(t, done.Notes, "Your uncommitted changes were left out.")
	u.says(0, "is intact", "verify", "--audit", ".git/snodo/audit.jsonl")
}

func TestAwkwardPlaces(t *testing.T) {
	t.Parallel()
	places := map[string]func(user) user{
		"a detached HEAD":     func(u user) user { u.Git("checkout", "-q", "--detach"); return u },
		"an odd branch":       func(u user) user { u.Git("checkout", "-qb", "feat(api)/AB#12+x@y,z"); return u },
		"a branch named task": func(u user) user { u.Git("branch", "task"); return u },
		"a linked worktree": func(u user) user {
			linked := u.in(u.t.TempDir() + "/with space: é")
			u.Git("worktree", "add", "-qb", "linked", linked.Dir)
			return linked
		},
		"a shallow clone": func(u user) user {
			u.Commit("More", map[string]string{"more.txt": "more\n"})
			shallow := u.in(u.t.TempDir())
			shallow.Git("clone", "-q", "--depth=1", "file://"+u.Dir, ".")
			return shallow
		},
		"a link into a subfolder": func(u user) user {
			link := u.t.TempDir() + "/link"
			require.NoError(u.t, os.Symlink(filepath.Dir(u.write("deep/er/file", "")), link))
			u.env = append(u.env, "PWD="+link)
			return u.in(link)
		},
	}
	for name, place := range places {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := place(newUser(t, ""))
			done := u.run(0, task)
			assert.Equal(t, "hello", u.Git("show", done.Delivery.Branch+":note.txt"))
			assert.Equal(t, u.Git("rev-parse", "HEAD"), u.Git("rev-parse", done.Commit+"^"))
		})
	}
}

func TestTheCoderKeepsModesAndLineEndings(t *testing.T) {
	t.Parallel()
	u := userOf(t, rig.NewRepository(t, rig.Files(rig.Protocol)), func(call llmtest.Call) llmtest.Reply {
		if rig.IsCoder(call) && call.Turn() == 1 {
			return llmtest.Use("edit_file", map[string]string{"path": "tool.cmd", "old": "one\ntwo", "new": "one\n2"}).
				And("run_command", map[string]string{"command": "sleep 600 & echo ok"})
		}
		return rig.Script(call)
	})
	u.write("tool.cmd", "one\r\ntwo\r\nthree\r\n")
	u.Commit("Add a tool", nil)
	u.Git("config", "core.autocrlf", "true")
	done := u.run(0, "Use a digit")
	assert.Equal(t, "one\r\n2\r\nthree", u.Git("show", done.Commit+":tool.cmd"))
	assert.Contains(t, u.Git("ls-tree", done.Commit, "tool.cmd"), "100755")
}

func TestWorkThatIsStoppedReachesNoBranch(t *testing.T) {
	t.Parallel()
	u := newUser(t, merging)
	u.says(1, "Blocked before coding by safety", "run", "FORBIDDEN")
	u.says(1, "The coder changed nothing", "run", "Think about it")
	u.says(1, "1:BROKEN", "run", "WRITE note.txt: BROKEN")
	u.says(1, "cannot be signed away", "run", "--proceed")
	assert.Equal(t, "* trunk", u.Git("branch"))
	assert.Equal(t, "1", u.Git("rev-list", "--count", "trunk"))

	u.says(0, "Merged the change", "run", "--retry", "WRITE note.txt: mended")
	assert.Equal(t, "mended\n", read(t, u.Dir, "note.txt"))
	assert.Equal(t, "* trunk", u.Git("branch"))
	u.says(1, "is complete", "run", "--retry")
	u.says(0, "Merged the change", "run", "--retry", "WRITE other.txt: more")
}

func TestProceedAcceptsOnlyWhatWasShown(t *testing.T) {
	t.Parallel()
	u := newUser(t, merging)
	u.Git("config", "user.name", "Ann")
	u.says(1, "safety warned", "run", "RISKY\nWRITE note.txt: UGLY")
	assert.Zero(t, u.coderCalls())
	u.says(1, "style warned", "run", "--proceed")
	assert.NoFileExists(t, u.Dir+"/note.txt")

	calls := len(u.model.Calls())
	u.says(0, "accepted by Ann", "run", "--proceed", "it is a draft")
	assert.Len(t, u.model.Calls(), calls)
	assert.Equal(t, "UGLY\n", read(t, u.Dir, "note.txt"))
	assert.Contains(t, read(t, u.Dir, ".git/snodo/audit.jsonl"), "it is a draft")
}

func TestAMergeThatGitRefusesIsRetried(t *testing.T) {
	t.Parallel()
	u := newUser(t, merging)
	mine := u.write("note.txt", "mine\n")
	u.says(2, "The work is on branch", "run", task)
	assert.Equal(t, "mine\n", read(t, mine))

	require.NoError(t, os.Remove(mine))
	moved, calls := u.Commit("Move on", map[string]string{"more.txt": "more\n"}), u.coderCalls()
	u.Git("checkout", "-qb", "elsewhere")
	assert.True(t, u.run(0, "--retry").Delivery.Merged)
	assert.Equal(t, calls, u.coderCalls())
	assert.Equal(t, moved, u.Git("rev-parse", "trunk^"))
	assert.Equal(t, moved, u.Git("rev-parse", "HEAD"))
}

func TestADetachedHeadIsGivenABaseOnRetry(t *testing.T) {
	t.Parallel()
	u := newUser(t, merging)
	u.Git("checkout", "-q", "--detach")
	u.says(2, "--base", "run", task)
	u.says(0, "Merged", "run", "--retry", "--base", "trunk")
	assert.Equal(t, "hello", u.Git("show", "trunk:note.txt"))
}

func TestWithNoRemoteTheWorkStaysOnItsBranch(t *testing.T) {
	t.Parallel()
	for delivery, why := range map[string]string{"change_request": "no code host", "push_branch": "no remote"} {
		u := newUser(t, "  delivery: "+delivery+"\n")
		done := u.run(2, task)
		assert.Contains(t, done.Delivery.Failure, why)
		assert.Equal(t, done.Commit, u.Git("rev-parse", done.Delivery.Branch))
	}
}

func TestControlCKeepsFinishedWork(t *testing.T) {
	t.Parallel()
	var judging atomic.Bool
	hold := make(chan struct{})
	u := userOf(t, rig.NewRepository(t, rig.Files(rig.Protocol)), func(call llmtest.Call) llmtest.Reply {
		reply := rig.Script(call)
		if !rig.IsCoder(call) && strings.Contains(call.Text(), "as style") {
			reply.Wait = hold
			judging.Store(true)
		}
		return reply
	})
	var stdout bytes.Buffer
	command := exec.Command(rig.Binary(t), "run", "--json", task)
	command.Dir, command.Env, command.Stdout, command.SysProcAttr = u.Dir, u.env, &stdout, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, command.Start())
	rig.Eventually(t, "the judge", judging.Load)
	require.NoError(t, syscall.Kill(-command.Process.Pid, syscall.SIGINT)) // a terminal signals the whole group
	err := command.Wait()
	close(hold)
	require.EqualError(t, err, "exit status 1")
	assert.Contains(t, stdout.String(), `"outcome": "stopped"`)

	calls := u.coderCalls()
	assert.Equal(t, "hello", u.Git("show", u.run(0, "--retry").Commit+":note.txt"))
	assert.Equal(t, calls, u.coderCalls())
}

func TestMockNeedsNoModelAndSaysWhatItSkipped(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.env = rig.Environ(t)
	u.says(1, "SNODO_MODEL", "run", task)
	u.says(3, "SNODO_MODEL", "validate", task)
	exit := u.says(0, "safety: skipped", "run", "--mock", task)
	assert.Regexp(t, `skipped +style`, exit.Stdout)
}

func TestValidate(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	for text, code := range map[string]int{"Fine": 0, "FORBIDDEN": 1, "RISKY": 2} {
		decode[result](u, code, "validate", text)
	}
	u.says(4, "no change to review", "validate", "--base", "trunk")
	for text, code := range map[string]int{"fine": 0, "BUGGY": 1, "BROKEN": 1, "UGLY": 2} {
		u.Git("checkout", "-qb", text, "trunk")
		u.Commit("Say why it is "+text, map[string]string{"note.txt": text + "\n"})
		decode[result](u, code, "validate", "--base", "trunk")
	}
	assert.True(t, u.modelSaw("Say why it is fine"))
	assert.Zero(t, u.coderCalls())
}

func TestEveryMistakeIsNamedAlsoInJSON(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	nowhere, unborn := u.in(t.TempDir()), u.in(t.TempDir())
	unborn.Git("init", "-q")
	unborn.says(0, "Wrote", "init")
	unborn.says(0, "not committed", "ready")
	for _, c := range []struct {
		user  user
		code  int
		words string
		args  []string
	}{
		{nowhere, 1, "needs a git repository", []string{"run", task}},
		{nowhere, 1, "`snodo-bot init` writes one", []string{"check"}},
		{unborn, 1, "make a first commit", []string{"run", task}},
		{u, 1, "unknown command", []string{"rnu"}},
		{u, 1, "unknown flag", []string{"run", "--mdoe"}},
		{u, 1, "say what the task is", []string{"run", " "}},
		{u, 1, "no earlier run", []string{"run", "--retry"}},
		{u, 1, "has no issues", []string{"run", "--issue", "1"}},
		{u, 1, "the choices are build, review", []string{"run", "--mode", "nonesuch", task}},
		{u, 4, "nonesuch", []string{"validate", "--base", "nonesuch"}},
		{u, 1, "is there already", []string{"init"}},
		{u, 1, "--key", []string{"verify"}},
		{u, 1, "no change to review", []string{"backtest"}},
	} {
		failure := decode[struct {
			Error    string
			Halt     struct{ Reason string }
			ExitCode int `json:"exit_code"`
		}](c.user, c.code, c.args...)
		assert.Contains(t, failure.Error+failure.Halt.Reason, c.words)
		assert.Equal(t, c.code, failure.ExitCode)
	}
}

func TestCheckListsEveryErrorWithItsLine(t *testing.T) {
	t.Parallel()
	u := newUser(t, "  delivry: push_branch\nprotected_path: [a]\n")
	exit := u.says(1, "", "check")
	assert.Regexp(t, `(?m)^\.snodo/protocol.yml:16: .*"delivery".*\n\.snodo/protocol.yml:17: `, exit.Stdout)
	assert.Len(t, decode[struct{ Errors protocol.Problems }](u, 1, "check").Errors, 2)
	ready := decode[struct{ Findings []struct{ ID string } }](u, 0, "ready")
	assert.True(t, slices.ContainsFunc(ready.Findings, func(f struct{ ID string }) bool { return f.ID == "protocol_invalid" }))
}
