package faults_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func TestSlowTerminationHandsOver(t *testing.T) {
	slow(t)
	w := onGitHub(t)
	called, release := w.HoldCoder()
	issue := w.Ask("Change the app", task)
	called()
	began := time.Now()
	w.Server.Stop()
	assert.Less(t, time.Since(began), 10*time.Second, "a container's grace period")
	assert.Zero(t, count(t, w.Server, `SELECT COUNT(claim) FROM jobs`), "the run is back in the queue")

	release()
	w.Server.Start()
	w.opensOnce(issue)
	assert.Len(t, w.Model.Calls(), 4, "the vote, the call that was cut short, and the coder's two turns")
}

func TestThreeCrashesHaltARun(t *testing.T) {
	t.Parallel()
	w := onGitHub(t)
	w.HoldCoder()
	issue := w.Ask("Change the app", task)
	for crashes := range 3 {
		rig.Eventually(t, "the coder", func() bool { return w.CoderCalls() > crashes })
		w.Server.Kill()
		w.Server.Start()
	}
	w.Hear(issue, "the server died 3 times")
	w.settle()
	assert.Len(t, w.Said(issue), 1)
	assert.Equal(t, 3, w.CoderCalls())

	w.Play(rig.Script)
	w.Comment(stage.Writer, issue, "/snodo retry")
	w.Hear(issue, "Opened")
}

func TestResumedRunLeavesAClosedChangeRequestClosed(t *testing.T) {
	t.Parallel()
	w := onGitHub(t)
	var killed atomic.Bool
	w.gate.set(func(p passage) int {
		if strings.HasSuffix(p.path, "/check-runs") && p.writes() && !killed.Swap(true) {
			w.signal(syscall.SIGKILL)
			return cut
		}
		return through
	})
	issue := w.Ask("Change the app", task)
	rig.Eventually(t, "the check", killed.Load)
	w.Server.Kill()
	_, change := w.Change()
	w.Close(stage.Writer, change)
	w.Server.Start()
	w.opensOnce(issue)
}

func TestSecondProcessRefusesToStart(t *testing.T) {
	t.Parallel()
	first := onGitHub(t).Server
	second := rig.Run(t, first.Dir, append(first.Env, "SNODO_LISTEN=127.0.0.1:0"), "serve")
	assert.NotZero(t, second.Code)
	assert.Contains(t, second.Stderr, "another snodo-bot is using "+dataDir(first))
}

func TestHaltInterruptsTheCoder(t *testing.T) {
	t.Parallel()
	w := onGitHub(t, "SNODO_WORKERS=1")
	called, _ := w.HoldCoder()
	issue := w.Ask("Change the app", task)
	called()
	began := time.Now()
	w.Comment(stage.Writer, issue, "/snodo halt")
	w.Hear(issue, "Stopped")
	t.Log("halt took", time.Since(began))
	w.settle()
	assert.Len(t, w.Said(issue), 1)
}

// damage spoils the files of the server's mirrors whose paths hold the text.
func damage(t *testing.T, w *world, text string, spoil func(content []byte) []byte) {
	spoiled := 0
	require.NoError(t, filepath.WalkDir(filepath.Join(dataDir(w.Server), "work"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !strings.Contains(path, text) {
			return err
		}
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.Chmod(path, 0o600))
		spoiled++
		return os.WriteFile(path, spoil(content), 0o600)
	}))
	require.NotZero(t, spoiled)
}

func TestSlowDamagedMirrorHeals(t *testing.T) {
	slow(t)
	half := func(content []byte) []byte { return content[:len(content)/2] }
	flipped := func(content []byte) []byte {
		for i := len(content) / 2; i < len(content)*3/4; i++ {
			content[i] ^= 0xff
		}
		return content
	}
	for name, harm := range map[string]struct {
		files string
		spoil func([]byte) []byte
	}{
		"short packs": {".pack", half}, "rotten packs": {".pack", flipped}, "short indexes": {".idx", half},
		"short refs": {"/git/refs/", half}, "every file": {"/work/", half},
	} {
		t.Run(name+" between runs", func(t *testing.T) {
			w := onGitHub(t)
			first := w.Ask("Change the app", task)
			w.opensOnce(first)
			damage(t, w, harm.files, harm.spoil)
			w.opensOnce(first, w.Ask("Change it again", "WRITE app.txt: again"))
		})
		t.Run(name+" in a run", func(t *testing.T) {
			w := onGitHub(t)
			called, release := w.HoldCoder()
			issue := w.Ask("Change the app", task)
			called()
			damage(t, w, harm.files, harm.spoil)
			release()
			w.settle()
			require.Contains(t, w.Said(issue)[0], "Opened")
			w.opensOnce(issue)
		})
	}
}
