package workspace_test

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/snodo-bot/snodo-bot/engine/workspace"
)

func TestEmptyRepository(t *testing.T) {
	t.Parallel()
	h, ctx := newHost(t, ""), t.Context()
	for _, ref := range []string{trunk, "refs/pull/1/head", "refs/heads/*", "refs/heads/a:refs/heads/b", "--upload-pack=x"} {
		_, err := h.repo.Fetch(ctx, ref)
		assert.ErrorIs(t, err, workspace.ErrNoRef, ref)
	}
	checkout := h.edit("")
	require.NoError(t, checkout.WriteFile("a/b", []byte("first")))
	first := h.commitTree(must(checkout.Snapshot(ctx))(t), "")
	assert.Equal(t, first, h.child("", "a/b", "first"))
	require.NoError(t, h.repo.Push(ctx, first, trunk, ""))
	assert.Equal(t, "first", h.sh("git show trunk:a/b"))
}

func TestFetchIsShallowAndThenTakesOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	h := newHost(t, "head -c 300000 /dev/urandom > big")
	old := h.sh("git rev-parse HEAD")
	assert.Equal(t, h.commit("echo 1 > a"), h.fetch(trunk))
	_, err := h.repo.Tree(old)
	require.ErrorIs(t, err, workspace.ErrNoRef)

	h.manager.Limits.FetchBytes = 100_000
	h.commit("echo 2 > a")
	assert.Equal(t, h.commit("echo 3 > a"), h.fetch(trunk))
	h.manager.Limits.FetchBytes = 1 << 20
	require.NoError(t, h.repo.Ensure(t.Context(), old))
	assert.ErrorIs(t, h.repo.Ensure(t.Context(), "0123456789012345678901234567890123456789"), workspace.ErrNoRef)
	h.sh("git tag -a -m one v1 " + old)
	assert.Equal(t, old, h.fetch("refs/tags/v1"))
}

func TestEveryBranchNameThatGitAccepts(t *testing.T) {
	t.Parallel()
	h := newHost(t, "echo 1 > a")
	commit := h.child(h.fetch(trunk), "b", "2")
	for _, name := range []string{"feat(api)/AB#12+x@y,z", "-x", "é/\xff", "$(x);'\"`y`&|{a}%2F", "refs/heads/inner"} {
		ref := "refs/heads/" + name
		require.NoError(t, h.repo.Push(t.Context(), commit, ref, ""), name)
		assert.Equal(t, commit, h.fetch(ref), name)
	}
	_, err := h.repo.Fetch(t.Context(), "refs/heads/inner")
	assert.ErrorIs(t, err, workspace.ErrNoRef)
	assert.Equal(t, map[string]string{"refs/heads/feat(api)/AB#12+x@y,z": commit}, must(h.repo.Refs(t.Context(), "refs/heads/feat*"))(t))
}

func TestPushIsCompareAndSwap(t *testing.T) {
	t.Parallel()
	h, ctx := newHost(t, "echo 1 > a"), t.Context()
	const task = "refs/heads/task"
	base := h.fetch(trunk)
	first, second := h.child(base, "b", "1"), h.child(base, "b", "2")
	require.NoError(t, h.repo.Push(ctx, first, task, ""))
	require.NoError(t, h.repo.Push(ctx, first, task, ""), "a repeat")
	require.ErrorIs(t, h.repo.Push(ctx, second, task, ""), workspace.ErrMoved)
	require.NoError(t, h.repo.Push(ctx, second, task, first))
	assert.ErrorContains(t, h.repo.Push(ctx, first, task+"/1", ""), "'refs/heads/task' exists")

	theirs := h.sh("git branch -f task $(git commit-tree -p task -m theirs task^{tree}); git rev-parse task")
	require.ErrorIs(t, h.repo.Push(ctx, first, task, second), workspace.ErrMoved)
	require.ErrorIs(t, h.repo.Push(ctx, "", task, second), workspace.ErrMoved)
	require.NoError(t, h.repo.Push(ctx, "", task, theirs))
	require.NoError(t, h.repo.Push(ctx, "", task, theirs), "a repeat")
	require.ErrorIs(t, h.repo.Push(ctx, first, task, theirs), workspace.ErrMoved)

	h.sh(`mkdir .git/hooks; printf '#!/bin/sh\necho "unable to read the ticket: early EOF"; exit 1' > .git/hooks/pre-receive; chmod +x .git/hooks/*`)
	err := h.repo.Push(ctx, first, task, "")
	assert.ErrorContains(t, err, "unable to read the ticket")
	assert.NotErrorIs(t, err, workspace.ErrUnreachable)
	h.fetch(trunk)
	must(h.repo.Tree(first))(t) // The host's words were not taken for damage.
}

func TestLargePushAfterTheBaseMovedOn(t *testing.T) {
	t.Parallel()
	h := newHost(t, "echo 1 > a")
	h.commit("echo 2 > a")
	commit := h.child(h.fetch(trunk), "noise", sh(t, h.dir, "head -c 1500000 /dev/urandom | base64"))
	h.commit("echo 3 > a")
	require.NoError(t, h.repo.Push(t.Context(), commit, "refs/heads/work", ""))
}

func TestFaultsOfTheHost(t *testing.T) {
	t.Parallel()
	h := newHost(t, "echo 1 > a")
	commit := h.child(h.fetch(trunk), "b", "2")
	var followed atomic.Bool
	for status, transient := range map[int]bool{502: true, 429: true, 0: true, 401: false, 403: false, 404: false, 302: false} {
		h.answer(func(w http.ResponseWriter, r *http.Request) {
			if status == 0 {
				panic(http.ErrAbortHandler)
			}
			followed.CompareAndSwap(false, r.URL.Path == "/elsewhere/info/refs")
			w.Header().Set("Location", "/elsewhere/info/refs?"+r.URL.RawQuery)
			http.Error(w, "you sent "+token+" as "+r.Header.Get("Authorization"), status)
		})
		_, fetchErr := h.repo.Fetch(t.Context(), trunk)
		for _, err := range []error{fetchErr, h.repo.Push(t.Context(), commit, "refs/heads/work", "")} {
			require.Error(t, err, status)
			assert.NotContains(t, err.Error(), token)
			assert.NotContains(t, err.Error(), base64.StdEncoding.EncodeToString([]byte("bot:"+token)))
			if transient {
				assert.ErrorIs(t, err, workspace.ErrUnreachable, status)
			} else {
				assert.NotErrorIs(t, err, workspace.ErrUnreachable, status)
			}
		}
	}
	assert.False(t, followed.Load())
}

func TestCredentialsAreAskedForEachTimeAndNotKept(t *testing.T) {
	t.Parallel()
	h := newHost(t, "echo 1 > a")
	current := "expired"
	h.remote.Credentials = func(context.Context) (string, string, error) { return "bot", current, nil }
	h.repo = h.open(h.manager)
	_, err := h.repo.Fetch(t.Context(), trunk)
	require.ErrorContains(t, err, "refused the bot's credentials")
	current = token
	h.fetch(trunk)
	assert.Empty(t, sh(t, h.data, "grep -rl -e Basic -e "+token+" . || true"))

	_, err = h.manager.Open(t.Context(), "other", workspace.Remote{URL: "https://bot:" + token + "@example.test/app.git"})
	require.Error(t, err)
	assert.NotContains(t, err.Error(), token)
}

func TestPrivateAuthority(t *testing.T) {
	t.Parallel()
	h := newHost(t, "echo 1 > a")
	server := httptest.NewTLSServer(h)
	defer server.Close()
	h.remote.URL = server.URL + "/under/a/path/.git"
	_, err := h.open(h.manager).Fetch(t.Context(), trunk)
	require.ErrorContains(t, err, "certificate")
	h.remote.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(h.remote.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	must(h.open(h.manager).Fetch(t.Context(), trunk))(t)
}

func TestManyRunsShareAMirror(t *testing.T) {
	t.Parallel()
	h := newHost(t, "echo 1 > a")
	var runs errgroup.Group
	for i, manager := range []*workspace.Manager{h.manager, h.manager, h.manager, workspace.New(h.data), workspace.New(h.data)} {
		repo := h.open(manager)
		runs.Go(func() error { return deliver(t.Context(), repo, fmt.Sprint("run", i)) })
	}
	require.NoError(t, runs.Wait())
	assert.Equal(t, "run0 run1 run2 run3 run4", h.sh("for i in 0 1 2 3 4; do git diff --name-only trunk run$i; done | xargs"))
}

func TestGitDiesWithItsParent(t *testing.T) {
	if url := os.Getenv("FETCH_FROM"); url != "" {
		_, _ = must(workspace.New(os.Getenv("FETCH_INTO")).Open(t.Context(), "app", workspace.Remote{URL: url}))(t).Fetch(t.Context(), trunk)
		return
	}
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a death signal")
	}
	t.Parallel()
	h := newHost(t, "")
	arrived, left := make(chan struct{}), make(chan struct{})
	h.answer(func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		select {
		case <-r.Context().Done():
			close(left)
		case <-t.Context().Done():
		}
	})
	parent := exec.Command(os.Args[0], "-test.run=^TestGitDiesWithItsParent$")
	parent.Env = append(os.Environ(), "FETCH_FROM="+h.remote.URL, "FETCH_INTO="+h.data)
	require.NoError(t, parent.Start())
	<-arrived
	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	select {
	case <-left:
	case <-time.After(time.Minute):
		t.Fatal("git still holds the connection")
	}
}
