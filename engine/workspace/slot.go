package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// slot is a place in a repository's pool of checkouts. Its folder holds work/,
// git's index of that, and a mark while it is idle and reset. A slot with no
// mark, as after a crash, is emptied.
type slot struct {
	dir  string
	held *lock
}

func (s slot) work() string  { return filepath.Join(s.dir, "work") }
func (s slot) index() string { return filepath.Join(s.dir, "index") }

// The marks name the tree that the slot was last filled with.
const (
	wholeMark   = "whole"
	partialMark = "partial" // Some of its files are missing.
)

// takeSlot waits for one that is being reset, which is quicker than filling another.
func (r *Repo) takeSlot(ctx context.Context) (slot, error) {
	pool := filepath.Join(r.dir, "checkouts")
	if err := os.MkdirAll(pool, 0o777); err != nil {
		return slot{}, err
	}
	for i := 0; ; i++ {
		dir := filepath.Join(pool, strconv.Itoa(i))
		if done, ok := r.resetting.LoadAndDelete(dir); ok {
			select {
			case <-done.(chan struct{}):
			case <-ctx.Done():
				return slot{}, context.Cause(ctx)
			}
		}
		if held, err := tryLock(dir, exclusive); held != nil || err != nil {
			return slot{dir, held}, err
		}
	}
}

// takeMark removes a mark and returns its tree.
func (s slot) takeMark(name string) string {
	tree, _ := os.ReadFile(filepath.Join(s.dir, name))
	if os.Remove(filepath.Join(s.dir, name)) != nil {
		return ""
	}
	return string(tree)
}

// fill makes the slot hold exactly the tree, writing only what differs.
func (r *Repo) fill(ctx context.Context, s slot, root entry) error {
	whole := s.takeMark(wholeMark)
	had := whole + s.takeMark(partialMark)
	if whole == root.Hash.String() {
		return nil
	}
	var known entry
	if _, _, err := r.read(folder(had).Hash); checkIDs(had) == nil && err == nil {
		known = folder(had)
	}
	if err := r.checkSize(ctx, root, known); err != nil {
		return err
	}
	write := call{
		args: []string{"read-tree", "--reset", "-u", "--no-recurse-submodules", root.Hash.String()},
		env:  []string{"GIT_INDEX_FILE=" + s.index(), "GIT_WORK_TREE=" + s.work()},
	}
	if had != "" {
		// Git reads again every file as young as its index. The reset has vouched for them.
		_ = os.Chtimes(s.index(), time.Time{}, time.Now().Add(time.Hour))
		if _, err := r.run(ctx, write); err == nil || ctx.Err() != nil {
			return err
		}
	}
	if err := errors.Join(removeAll(s.dir), os.MkdirAll(s.work(), 0o777)); err != nil {
		return err
	}
	_, err := r.run(ctx, write)
	return err
}

// settle returns once the file system's clock has passed the index. Any later
// change to a file then shows in its ctime, which no program can set.
func (s slot) settle() bool {
	index, err := os.Stat(s.index())
	clock := filepath.Join(s.dir, "clock")
	for deadline := time.Now().Add(3 * time.Second); err == nil && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		var now fs.FileInfo
		if err = os.WriteFile(clock, []byte{0}, 0o600); err != nil {
			break
		}
		if now, err = os.Stat(clock); err == nil && now.ModTime().After(index.ModTime()) {
			return true
		}
	}
	return false
}

// removeAll also removes folders that were made unreadable.
func removeAll(name string) error {
	if os.RemoveAll(name) == nil {
		return nil
	}
	parent, err := os.OpenRoot(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer parent.Close()
	unlock(parent, filepath.Base(name))
	return parent.RemoveAll(filepath.Base(name))
}

func unlock(parent *os.Root, name string) {
	if info, err := parent.Lstat(name); err != nil || !info.IsDir() {
		return
	}
	_ = parent.Chmod(name, 0o700)
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".")
	for _, e := range entries {
		unlock(dir, e.Name())
	}
}
