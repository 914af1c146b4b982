package faults_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func TestSlowAnotherBuildResumesARun(t *testing.T) {
	slow(t)
	w := onGitHub(t)
	called, release := w.HoldCoder()
	issue := w.Ask("Change the app", task)
	called()
	w.Server.Kill()
	release()

	// DBOS would know a build by the hash of its file.
	program, err := os.ReadFile(rig.Binary(t))
	require.NoError(t, err)
	w.Server.Program = filepath.Join(t.TempDir(), "snodo-bot")
	require.NoError(t, os.WriteFile(w.Server.Program, append(program, '\n'), 0o755))
	w.Server.Start()
	w.opensOnce(issue)
	assert.Len(t, w.Model.Calls(), 4, "the vote is not held again")
}

func TestABackupTakesTheServersPlace(t *testing.T) {
	t.Parallel()
	w := onGitHub(t)
	issue := w.Ask("A RISKY change", task)
	w.Hear(issue, "Waiting for you")
	w.settle()
	backup := filepath.Join(t.TempDir(), "backup")
	exit := rig.Run(t, w.Server.Dir, w.Server.Env, "backup", backup)
	require.Zero(t, exit.Code, exit.Stderr)
	_, key := w.Server.Get("/api/v1/key")

	w.Server.Kill()
	w.Server.Env = append(w.Server.Env, "SNODO_DATA_DIR="+backup)
	w.Server.Start()
	_, restored := w.Server.Get("/api/v1/key")
	assert.Contains(t, key, "PUBLIC KEY")
	assert.Equal(t, key, restored)
	w.Comment(stage.Writer, issue, "/snodo proceed")
	w.Hear(issue, "Opened")
	assert.Len(t, w.Model.Calls(), 3, "the vote is not held again")
}

func TestSlowAHostThatNeverAnswersIsAskedAgain(t *testing.T) {
	slow(t)
	w := onGitHub(t)
	var held atomic.Bool
	w.gate.set(func(p passage) int {
		if strings.HasSuffix(p.path, "/pulls") && p.writes() && !held.Swap(true) {
			<-t.Context().Done()
			return cut
		}
		return through
	})
	w.opensOnce(w.Ask("Change the app", task))
	assert.Equal(t, 1, w.CoderCalls())
}
