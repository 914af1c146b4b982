package workspace_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

// deliver does the git work of one run, which adds a file named like its branch.
// A plain process stands in for the sandbox, which has its own benchmark.
func deliver(ctx context.Context, repo *workspace.Repo, name string) (err error) {
	var base, tree, commit string
	var checkout *workspace.Checkout
	for _, step := range []func(){
		func() { base, err = repo.Fetch(ctx, trunk) },
		func() { checkout, err = repo.At(base, nil).Edit(ctx) },
		func() { err = checkout.WriteFile(name, []byte(name+"\n")) },
		func() { tree, err = checkout.Snapshot(ctx) },
		func() { err = checkout.Close() },
		func() { _, err = repo.Patch(ctx, base, tree) },
		func() { commit, err = repo.Commit(ctx, newCommit(tree, base)) },
		func() { _, err = repo.Diff(ctx, base, commit) },
		func() { checkout, err = repo.At(commit, nil).Edit(ctx) },
		func() { err = exec.Command("test", "-s", checkout.Dir()+"/"+name).Run() },
		func() { err = checkout.Close() },
		func() { commit, err = repo.Commit(ctx, newCommit(tree, base)) },
		func() { err = repo.Push(ctx, commit, "refs/heads/"+name, "") },
	} {
		if step(); err != nil {
			break
		}
	}
	if err != nil && checkout != nil {
		checkout.Close()
	}
	return err
}

// largeHost has 25 source files of about 4 KB to a folder.
func largeHost(t testing.TB, files int) *host {
	h := newHost(t, "")
	var stream strings.Builder
	stream.WriteString("commit refs/heads/trunk\ncommitter Ann <ann@example.test> 1600000000 +0000\ndata 0\n")
	for i := range files {
		fmt.Fprintf(&stream, "M 644 inline area%d/part%d/file%d.go\ndata <<.\n", i/1000, i/25, i)
		for line := range 80 {
			fmt.Fprintf(&stream, "func name%d_%d(value int) int { return %d }\n", i, line, i*line*7919%100003)
		}
		stream.WriteString(".\n")
	}
	load := exec.Command("git", "-C", h.dir, "fast-import", "--quiet")
	load.Stdin = strings.NewReader(stream.String())
	require.NoError(t, load.Run())
	return h
}

func TestSlowChangeOfThreeThousandFiles(t *testing.T) {
	testenv.Slow(t)
	h, ctx := largeHost(t, 3000), t.Context()
	base := h.fetch(trunk)
	checkout := h.edit(base)
	sh(t, checkout.Dir(), "for file in */*/*; do echo more >> $file; done; mv area2 moved")
	tree := must(checkout.Snapshot(ctx))(t)
	assert.Len(t, must(h.repo.Diff(ctx, base, tree))(t), 3000)
	assert.Equal(t, tree, must(h.repo.Apply(ctx, base, must(h.repo.Patch(ctx, base, tree))(t)))(t))
	require.NoError(t, h.repo.Push(ctx, h.commitTree(tree, base), "refs/heads/work", ""))
}

func BenchmarkRun(b *testing.B) {
	for _, files := range []int{1300, 50_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			h, runs := largeHost(b, files), 0
			branch := func() string { runs++; return fmt.Sprint("run", runs) }
			through := func(b *testing.B, manager *workspace.Manager) {
				repo := must(manager.Open(b.Context(), "app", h.remote))(b)
				require.NoError(b, deliver(b.Context(), repo, branch()))
				repo.Close()
			}
			b.Run("plain git", func(b *testing.B) {
				url := strings.Replace(h.remote.URL, "://", "://bot:"+token+"@", 1)
				for b.Loop() {
					sh(b, b.TempDir(), fmt.Sprintf("git clone -q --depth=1 %s .; echo %[2]s > %[2]s; git add %[2]s; git -c gc.auto=0 commit -qm work; git push -q origin HEAD:%[2]s", url, branch()))
				}
			})
			b.Run("first", func(b *testing.B) {
				for b.Loop() {
					through(b, workspace.New(b.TempDir()))
				}
			})
			b.Run("warm", func(b *testing.B) {
				through(b, h.manager)
				for b.Loop() {
					through(b, h.manager)
				}
			})
		})
	}
}

func BenchmarkSearch(b *testing.B) {
	h := largeHost(b, 50_000)
	checkout := h.edit(h.fetch(trunk))
	h.sh("git reset -q --hard")
	for _, pattern := range []string{"name49999_7", `func [a-z]+777_(1|2)\(`, "[A-Z]{3}"} {
		b.Run("git grep/"+pattern, func(b *testing.B) {
			for b.Loop() {
				grep := exec.Command("git", "-C", h.dir, "grep", "-nIE", pattern)
				grep.Stderr = os.Stderr
				_ = grep.Run() // It fails when nothing matches.
			}
		})
		b.Run("search/"+pattern, func(b *testing.B) {
			for b.Loop() {
				must(checkout.Search(b.Context(), pattern, "", 200))(b)
			}
		})
	}
}
