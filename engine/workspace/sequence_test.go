package workspace_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatIsPushedIsWhatWasCheckedOut(t *testing.T) {
	h, ctx := newHost(t, "echo old > a; echo gone > b"), t.Context()
	base := h.fetch(trunk)
	edit := h.edit(base)
	require.NoError(t, edit.WriteFile("a", []byte("new\n")))
	require.NoError(t, edit.WriteFile("sub/c", []byte("added\n")))
	require.NoError(t, edit.Remove("b"))
	tree := must(edit.Snapshot(ctx))(t)
	require.NoError(t, edit.Close())
	commit := h.commitTree(tree, base)

	assert.Equal(t, []string{"a", "b", "sub/c"}, must(h.repo.Diff(ctx, base, commit))(t).Paths())
	assert.Equal(t, tree, must(h.repo.Apply(ctx, base, must(h.repo.Patch(ctx, base, tree))(t)))(t))
	tested := h.edit(commit)
	assert.Equal(t, "a\nsub\nnew\nadded", sh(t, tested.Dir(), "ls -A; cat a sub/c"))
	assert.Equal(t, tree, must(tested.Snapshot(ctx))(t))
	require.NoError(t, h.repo.Push(ctx, commit, "refs/heads/work", ""))
	assert.Equal(t, tree, h.sh("git fsck --strict --no-dangling; git rev-parse work^{tree}"))
}
