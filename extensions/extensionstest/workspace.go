// Package extensionstest gives an extension's tests a workspace of real files,
// real git and real processes. It has no sandbox.
package extensionstest

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// Files is a tree: content by path. A file that starts with #! is executable.
type Files = map[string]string

// Workspace is the last of a history of trees, oldest first.
func Workspace(t testing.TB, history ...Files) extensions.Workspace {
	w := workspace{fstest.MapFS{}, t, history}
	for path, content := range w.files() {
		w.MapFS[path] = &fstest.MapFile{Data: []byte(content), Mode: modeOf(content)}
	}
	return w
}

// With returns a copy of a tree with some files written.
func With(base, written Files) Files {
	files := Files{}
	maps.Copy(files, base)
	maps.Copy(files, written)
	return files
}

// Change is git's diff between two trees.
func Change(t testing.TB, before, after Files) extensions.Change {
	t.Helper()
	gitDir := t.TempDir()
	git(t, gitDir, "init", "-q", "--bare", "--template=")
	var trees []string
	for _, files := range []Files{before, after} {
		git(t, folder(t, files), "--git-dir", gitDir, "--work-tree", ".", "add", "-Af")
		trees = append(trees, strings.TrimSpace(git(t, gitDir, "write-tree")))
	}
	var change extensions.Change
	for _, patch := range strings.Split("\n"+git(t, gitDir, "diff", "-M", trees[0], trees[1]), "\ndiff --git ")[1:] {
		patch = "diff --git " + strings.TrimSuffix(patch, "\n") + "\n"
		parsed, _, err := gitdiff.Parse(strings.NewReader(patch))
		require.NoError(t, err)
		f := parsed[0]
		file := extensions.FileChange{Path: f.NewName, OldPath: f.OldName, Created: f.IsNew, Deleted: f.IsDelete, Patch: patch}
		if f.IsNew || f.IsDelete {
			file.Path, file.OldPath = f.NewName+f.OldName, f.NewName+f.OldName
		}
		if strings.Contains(patch, "\nBinary files ") {
			file.Opaque = "binary"
		}
		change = append(change, file)
	}
	return change
}

type workspace struct {
	fstest.MapFS
	t       testing.TB
	history []Files
}

func (w workspace) files() Files { return w.history[len(w.history)-1] }

func (w workspace) Paths(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(w.files())), nil
}

func (w workspace) Log(_ context.Context, n int) (log []extensions.Commit, _ error) {
	for i := len(w.history); i > 0 && len(log) < n; i-- {
		log = append(log, extensions.Commit{ID: fmt.Sprintf("%040x", i), Author: "Ada", Subject: fmt.Sprint("Commit ", i)})
	}
	return log, nil
}

func (w workspace) At(_ context.Context, ref string) (extensions.Workspace, error) {
	for i := len(w.history); i > 0; i-- {
		if ref == "HEAD" || ref == "HEAD~"+strconv.Itoa(len(w.history)-i) || ref == fmt.Sprintf("%040x", i) {
			return Workspace(w.t, w.history[:i]...), nil
		}
	}
	return nil, fmt.Errorf("%q is not HEAD or an ancestor of it", ref)
}

func (w workspace) DiffFrom(ctx context.Context, ref string) (extensions.Change, error) {
	from, err := w.At(ctx, ref)
	if err != nil {
		return nil, err
	}
	return Change(w.t, from.(workspace).files(), w.files()), nil
}

func (w workspace) Checkout(context.Context) (extensions.Checkout, error) {
	return Checkout(w.t, w.files()), nil
}

func folder(t testing.TB, files Files) string {
	dir := t.TempDir()
	for path, content := range files {
		path = filepath.Join(dir, path)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), modeOf(content)))
	}
	return dir
}

func modeOf(content string) fs.FileMode {
	if strings.HasPrefix(content, "#!") {
		return 0o755
	}
	return 0o644
}

func git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "core.quotePath=false"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	return string(out)
}
