package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"golang.org/x/sys/unix"
)

// found is something in a checkout. It is reached through its open folder and
// never through a link, so a program that swaps paths cannot lead a scan outside.
type found struct {
	fs.DirEntry
	parent int
	path   string
}

func openAt(parent int, name string, flags int) (int, error) {
	return unix.Openat(parent, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
}

func (f found) unchangedSince(s stamp) bool {
	var now unix.Stat_t
	return unix.Fstatat(f.parent, f.Name(), &now, unix.AT_SYMLINK_NOFOLLOW) == nil && s.matches(&now)
}

// walk visits what lies in an open folder, and enters the folders that visit asks for.
func walk(ctx context.Context, dir *os.File, prefix string, visit func(found) (enter bool)) error {
	entries, err := dir.ReadDir(-1)
	if err != nil || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	parent := int(dir.Fd())
	for _, e := range entries {
		f := found{e, parent, prefix + e.Name()}
		if len(f.path) > maxPath {
			return fmt.Errorf("the path %.80s… is %w: the limit is %d bytes", f.path, ErrTooLarge, maxPath)
		}
		if !visit(f) {
			continue
		}
		fd, err := openAt(parent, e.Name(), unix.O_DIRECTORY)
		if err != nil {
			return &fs.PathError{Op: "open", Path: f.path, Err: err}
		}
		sub := os.NewFile(uintptr(fd), filepath.Join(dir.Name(), e.Name()))
		err = walk(ctx, sub, f.path+"/", visit)
		sub.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Checkout) walk(ctx context.Context, visit func(found) bool) error {
	top, err := os.Open(c.slot.work())
	if err != nil {
		return err
	}
	defer top.Close()
	return walk(ctx, top, "", visit)
}

// scan visits the files, links and submodules that a commit would hold, each
// with its stamp, which is zero for a new one.
func (c *Checkout) scan(ctx context.Context, stamps map[string]stamp, visit func(found, stamp)) error {
	ignores := c.newIgnorer()
	return c.walk(ctx, func(f found) bool {
		was := stamps[f.path]
		tracked := was.mode != filemode.Empty && (was.mode == filemode.Dir || was.mode == filemode.Submodule) == f.IsDir()
		switch {
		case f.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0, !tracked && ignores.leavesOut(f.path, f.IsDir()):
		case f.IsDir() && was.mode != filemode.Submodule:
			return true
		case tracked:
			visit(f, was)
		default:
			visit(f, stamp{})
		}
		return false
	})
}

// stamps reads the index, which is another run's once the checkout is closed.
func (c *Checkout) stamps() (map[string]stamp, error) {
	if _, err := c.root.Lstat("."); err != nil {
		return nil, err
	}
	return readIndex(c.slot.index())
}

// Paths lists every file that a Snapshot would hold, sorted.
func (c *Checkout) Paths(ctx context.Context) ([]string, error) {
	stamps, err := c.stamps()
	if err != nil {
		return nil, err
	}
	var paths []string
	err = c.scan(ctx, stamps, func(f found, _ stamp) {
		if !f.IsDir() {
			paths = append(paths, f.path)
		}
	})
	slices.Sort(paths)
	return paths, err
}
