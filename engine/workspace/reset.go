package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"golang.org/x/sys/unix"
)

// reset removes everything that is not as git wrote it, and marks the slot.
// The next fill writes what is then missing.
func (c *Checkout) reset() error {
	mark, sweep := wholeMark, c.clearWritten
	if c.exposed {
		sweep = c.clearChanged
	}
	if whole, err := sweep(); err != nil {
		return err
	} else if !whole {
		mark = partialMark
	}
	return os.WriteFile(filepath.Join(c.slot.dir, mark), []byte(c.base.Hash.String()), 0o600)
}

func (c *Checkout) clearWritten() (whole bool, err error) {
	for name := range c.written {
		// Take the highest folder that base lacks, or else the file.
		doomed := name
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if was, _ := c.repo.lookup(c.base, dir); was.Mode != filemode.Dir {
				doomed = dir
			}
		}
		if err := removeAll(filepath.Join(c.slot.work(), doomed)); err != nil {
			return false, err
		}
	}
	return len(c.written) == 0, nil
}

func (c *Checkout) clearChanged() (whole bool, err error) {
	stamps, err := readIndex(c.slot.index())
	if err != nil {
		return false, err
	}
	// The slot's folder was made as git makes folders, and no command reaches it.
	plain := folderTraits(c.slot.dir)
	if folderTraits(c.slot.work()) != plain {
		return false, removeAll(c.slot.dir)
	}
	var failed error
	err = c.walk(context.Background(), func(f found) bool {
		was, name := stamps[f.path], c.slot.work()+"/"+f.path
		if f.IsDir() && (was.mode == filemode.Dir || was.mode == filemode.Submodule) && folderTraits(name) == plain ||
			!f.IsDir() && !c.written[f.path] && f.unchangedSince(was) {
			delete(stamps, f.path)
			return f.IsDir()
		}
		failed = cmp.Or(failed, removeAll(name))
		return false
	})
	return len(stamps) == 0, cmp.Or(err, failed)
}

// folderTraits is what a command could leave on a folder itself: its mode,
// owner, and extended attributes such as access lists.
func folderTraits(name string) string {
	var stat unix.Stat_t
	err := unix.Lstat(name, &stat)
	attributes, _ := unix.Llistxattr(name, nil)
	return fmt.Sprint(stat.Mode, stat.Uid, stat.Gid, attributes, err)
}
