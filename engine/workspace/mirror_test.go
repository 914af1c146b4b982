package workspace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

func TestDamageHeals(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]string{
		"locks left by a kill": "touch shallow.lock packed-refs.lock ../checkouts/0/index.lock; for a in $(seq 0 255); do : > refs/fetched/$(printf %02x $a).lock; done",
		"truncated pack":       "for p in objects/pack/*.pack; do truncate -s 100 $p; done",
		"changed bytes":        "for p in objects/pack/*.pack; do printf garbage | dd of=$p bs=1 seek=9000 conv=notrunc; done; rm -r ../checkouts",
		"lost pack index":      "rm objects/pack/*.idx",
		"lost objects":         "rm -r objects",
		"broken HEAD":          ": > HEAD",
		"broken config":        "echo '[' > config",
		"broken shallow file":  "echo nonsense > shallow",
		"lost shallow file":    "rm shallow",
		"broken ref":           "for r in refs/fetched/*; do : > $r; done",
		"broken index":         "echo nonsense > ../checkouts/0/index",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, "head -c 20000 /dev/urandom > noise")
			h.commit("echo 1 > a")
			h.edit(h.fetch(trunk)).Close()
			h.repo.Close()
			sh(t, h.mirror(), "chmod -R u+w .; "+damage)
			h.repo = h.open(h.manager)
			require.NoError(t, deliver(t.Context(), h.repo, "first"))
			h.commit("echo 2 > a")
			require.NoError(t, deliver(t.Context(), h.repo, "second"))
		})
	}
}

func TestObjectsEmptiedByAPowerCutHealOnTheNextTry(t *testing.T) {
	t.Parallel()
	h := newHost(t, "echo 1 > a")
	h.child(h.fetch(trunk), "work", "work\n")
	sh(t, h.mirror(), "chmod -R u+w .; truncate -s 0 objects/??/*")
	require.ErrorContains(t, deliver(t.Context(), h.repo, "work"), "try again")
	require.NoError(t, deliver(t.Context(), h.repo, "work"))
}

func TestATreeWithAGitFolderIsRefusedAndHarmsNoOtherRun(t *testing.T) {
	t.Parallel()
	h := newHost(t, "echo 1 > a")
	own := h.child(h.fetch(trunk), "own", "kept")
	h.sh(`inner=$(printf '100644 blob %s\tobject is corrupt\n' $(git rev-parse HEAD:a) | git mktree)
		git branch odd $(git commit-tree -m odd $(printf '040000 tree %s\t.Git\n' $inner | git mktree))`)
	_, err := h.repo.At(h.fetch("refs/heads/odd"), nil).Edit(t.Context())
	require.ErrorContains(t, err, "invalid path")
	assert.Equal(t, "kept", read(t, h.repo.At(own, nil), "own"))
}

func TestSlowPacksDoNotPileUp(t *testing.T) {
	testenv.Slow(t)
	h := newHost(t, "echo 0 > a")
	own := h.child(h.fetch(trunk), "own", "kept")
	var commits []string
	for i := range 60 {
		h.commit(fmt.Sprint("echo ", i, " > a"))
		commits = append(commits, h.fetch(trunk))
	}
	assert.Less(t, len(must(filepath.Glob(h.mirror()+"/objects/pack/*.pack"))(t)), 20)
	h.repo.Close()
	h.repo = h.open(h.manager)
	assert.Equal(t, "kept", read(t, h.repo.At(own, nil), "own"))
	for i, commit := range commits {
		assert.Equal(t, fmt.Sprintln(i), read(t, h.repo.At(commit, nil), "a"))
	}
}

func TestTrim(t *testing.T) {
	t.Parallel()
	h, ctx := newHost(t, "head -c 1000000 /dev/urandom > big"), t.Context()
	count := func(glob string) int { return len(must(filepath.Glob(h.data + glob))(t)) }
	var commit string
	for _, key := range []string{"older", "newer"} {
		repo := must(h.manager.Open(ctx, key, h.remote))(t)
		commit = must(repo.Fetch(ctx, trunk))(t)
		repo.Close()
	}
	require.NoError(t, h.manager.Trim(1_600_000))
	assert.Equal(t, 1, count("/*/git/shallow"))
	newer := must(h.manager.Open(ctx, "newer", h.remote))(t)
	must(newer.Tree(commit))(t)
	must(newer.At(commit, nil).Edit(ctx))(t).Close()
	newer.Close()

	other := h.open(h.manager)
	busy := h.edit(h.fetch(trunk))
	must(other.At(commit, nil).Edit(ctx))(t).Close()
	other.Close()
	require.Equal(t, 3, count("/*/checkouts/*/work"))
	require.NoError(t, workspace.New(h.data).Trim(0))
	assert.Equal(t, 1, count("/*/git"))
	assert.Equal(t, 1, count("/*/checkouts/*/work"))
	assert.Len(t, read(t, busy, "big"), 1000000)
}

func TestLimits(t *testing.T) {
	t.Parallel()
	h, ctx := newHost(t, "head -c 200000 /dev/urandom > big; mkdir d; touch d/1 d/2 d/3"), t.Context()
	usual := h.manager.Limits
	refused := func(lower func(*workspace.Limits), work func() (any, error)) {
		t.Helper()
		lower(&h.manager.Limits)
		_, err := work()
		require.ErrorIs(t, err, workspace.ErrTooLarge)
		h.manager.Limits = usual
		must(work())(t)
	}
	refused(func(l *workspace.Limits) { l.FetchBytes = 100_000 }, func() (any, error) { return h.repo.Fetch(ctx, trunk) })
	base := h.fetch(trunk)
	refused(func(l *workspace.Limits) { l.FileBytes = 100_000 }, func() (any, error) { return h.repo.At(base, nil).Open("big") })
	refused(func(l *workspace.Limits) { l.DiffBytes = 100_000 }, func() (any, error) { return h.repo.Patch(ctx, "", base) })
	refused(func(l *workspace.Limits) { l.ChangedFiles = 3 }, func() (any, error) { return h.repo.Diff(ctx, "", base) })
	h.manager.Limits.CheckoutBytes = 100_000
	_, err := h.repo.At(base, nil).Edit(ctx)
	require.ErrorIs(t, err, workspace.ErrTooLarge)
	h.manager.Limits = usual
	checkout := h.edit(base)
	sh(t, checkout.Dir(), "touch 1 2 3 4")
	refused(func(l *workspace.Limits) { l.ChangedFiles = 3 }, func() (any, error) { return checkout.Snapshot(ctx) })

	h.sh(`entry="100644 blob $(git rev-parse HEAD:d/1)"
		for level in 1 2 3 4 5 6 7 8 9; do entry="040000 tree $(for i in 0 1 2 3 4 5 6 7 8 9; do printf '%s\t%s\n' "$entry" $i; done | git mktree)"; done
		git branch billion $(git commit-tree -m many ${entry##* })`)
	h.manager.Limits.Files = 1000
	_, err = h.repo.At(h.fetch("refs/heads/billion"), nil).Edit(ctx)
	assert.ErrorIs(t, err, workspace.ErrTooLarge)
}

func TestLocalRepositoryOnlyGainsABranch(t *testing.T) {
	t.Parallel()
	h, ctx := newHost(t, "mkdir sub; echo 1 > sub/a"), t.Context()
	head := h.commit("echo 2 > sub/a")
	h.sh(`git repack -adq; for p in .git/objects/pack/pack-*; do mv $p .git/objects/pack/loose-${p##*pack-}; done
		mkdir .git/hooks; for hook in pre-receive reference-transaction; do printf '#!/bin/sh\nexit 1' > .git/hooks/$hook; done; chmod +x .git/hooks/*
		git config receive.denyCurrentBranch updateInstead; echo staged > b; git add b; echo unsaved > sub/a`)
	const state = "git status --porcelain; git symbolic-ref HEAD; git rev-parse HEAD; cat sub/a"
	before := h.sh(state)

	h.repo = must(workspace.New(h.data).OpenLocal(ctx, h.dir+"/sub"))(t)
	defer h.repo.Close()
	assert.Equal(t, head, h.fetch("HEAD"))
	_, err := h.repo.Fetch(ctx, "refs/heads/absent")
	require.ErrorIs(t, err, workspace.ErrNoRef)
	assert.Equal(t, "2\n", read(t, h.repo.At(head, nil), "sub/a"))
	require.NoError(t, deliver(ctx, h.repo, "work"))
	require.Error(t, h.repo.Push(ctx, h.child(head, "c", ""), trunk, head))
	assert.Equal(t, "work", h.sh("git diff --name-only trunk work"))
	assert.Equal(t, before, h.sh(state))

	_, err = h.manager.OpenLocal(ctx, os.DevNull)
	assert.ErrorContains(t, err, "cannot open a git repository")
}

func TestLocalShallowClone(t *testing.T) {
	t.Parallel()
	h, ctx := newHost(t, "echo 1 > a"), t.Context()
	h.commit("git branch side; echo 2 > a")
	h.commit("echo 3 > a")
	clone := t.TempDir()
	sh(t, clone, "git clone -q --depth=1 --no-single-branch file://"+h.dir+" .")
	h.repo = must(h.manager.OpenLocal(ctx, clone))(t)
	defer h.repo.Close()
	require.NoError(t, deliver(ctx, h.repo, "work"))
	assert.Len(t, must(h.repo.At(h.fetch("work"), nil).Log(ctx, 5))(t), 2)
	_, err := h.repo.MergeBase(ctx, h.fetch("work"), h.fetch("origin/side"))
	assert.ErrorContains(t, err, "git fetch --unshallow")
}

func TestTheUsersGitSettingsAreNotRead(t *testing.T) {
	home := t.TempDir()
	sh(t, home, `printf '[core]\nautocrlf=true\nsymlinks=false\n[diff]\nnoprefix=true\n[protocol "http"]\nallow=never\n' > .gitconfig`)
	h := newHost(t, "echo 1 > a; ln -s a link")
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_GLOBAL", home+"/.gitconfig")
	t.Setenv("GIT_OBJECT_DIRECTORY", home)
	assert.Equal(t, "a", sh(t, h.edit(h.fetch(trunk)).Dir(), "readlink link"))
}
