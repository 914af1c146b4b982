package workspace_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/workspace"
)

// grow adds n commits to a branch. The first has the given parents.
func (h *host) grow(branch string, n int, parents ...string) {
	var stream strings.Builder
	for i := range n {
		fmt.Fprintf(&stream, "commit refs/heads/%s\ncommitter Ann <ann@example.test> %d +0000\ndata <<.\n%s %d\n\nbody\n.\n", branch, 1_600_000_000+i, branch, i)
		for j, parent := range parents {
			fmt.Fprintf(&stream, "%s %s^0\n", []string{"from", "merge"}[j], parent)
		}
		parents = nil
		fmt.Fprintf(&stream, "M 644 inline %s\ndata <<.\n%d\n.\n", branch, i)
	}
	h.sh("git fast-import --quiet <<'END'\n" + stream.String() + "END")
}

func TestMergeBaseLooksPastTheShallowBoundary(t *testing.T) {
	t.Parallel()
	h, ctx := newHost(t, ""), t.Context()
	// Both tips merge old directly, and reach the better base only by a long way.
	h.grow("old", 2)
	h.grow("better", 1, "old")
	for _, tip := range []string{"a", "b"} {
		h.grow("long-"+tip, 50, "better")
		h.grow(tip, 1, "long-"+tip, "old")
	}
	h.grow("unrelated", 2)
	a, b := h.fetch("refs/heads/a"), h.fetch("refs/heads/b")
	assert.Equal(t, h.sh("git rev-parse better"), must(h.repo.MergeBase(ctx, a, b))(t))
	assert.Equal(t, h.sh("git rev-parse better"), must(h.repo.MergeBase(ctx, h.child(h.child(a, "x", "1"), "x", "2"), b))(t))
	_, err := h.repo.MergeBase(ctx, a, h.fetch("refs/heads/unrelated"))
	assert.ErrorIs(t, err, workspace.ErrNoRef)
}

func TestAFetchKilledAfterItsPackArrivedIsRepeated(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	h.grow("trunk", 3)
	h.grow("side", 2, "trunk~1")
	h.fetch(trunk)
	sh(t, h.mirror(), "rm shallow refs/fetched/*; for pack in objects/pack/*.pack; do touch ${pack%.pack}.keep; done")
	assert.Equal(t, h.sh("git rev-parse trunk~1"), must(h.repo.MergeBase(t.Context(), h.fetch(trunk), h.fetch("refs/heads/side")))(t))
}

func TestHistoryDeepensAndHoldsOnlyAncestors(t *testing.T) {
	t.Parallel()
	h, ctx := newHost(t, ""), t.Context()
	h.grow("trunk", 12)
	h.grow("side", 1, "trunk")
	head := h.repo.At(h.child(h.fetch(trunk), "new", "text\n"), nil)
	log := must(head.Log(ctx, 3))(t)
	require.Len(t, log, 3)
	assert.Equal(t, []string{"Work", "trunk 10", "Ann"}, []string{log[0].Subject, log[2].Subject, log[2].Author})

	for ref, want := range map[string]string{"HEAD": "11\n", "HEAD~5": "7\n", log[2].ID[:8]: "10\n", h.sh("git rev-parse trunk~9"): "2\n"} {
		assert.Equal(t, want, read(t, must(head.At(ctx, ref))(t), "trunk"), ref)
	}
	assert.Equal(t, []string{"new", "trunk"}, must(head.DiffFrom(ctx, "HEAD~2"))(t).Paths())
	assert.Len(t, must(head.Log(ctx, 100))(t), 13)
	for _, ref := range []string{h.fetch("refs/heads/side"), "side", "HEAD~13", "HEAD~-1", "--all", "", "abcd"} {
		_, err := head.At(ctx, ref)
		assert.ErrorIs(t, err, workspace.ErrNoRef, ref)
	}
}
