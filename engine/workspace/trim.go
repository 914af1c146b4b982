package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Trim evicts idle checkouts and whole repositories, least recently used first,
// until the folder fits the budget or all that is left is in use.
func (m *Manager) Trim(budgetBytes int64) error {
	type candidate struct {
		dir  string
		used time.Time
	}
	var candidates []candidate
	for _, pattern := range []string{"*/checkouts/*", "*/built/*", "*"} {
		locks, _ := fs.Glob(os.DirFS(m.dir), pattern+lockSuffix)
		for _, name := range locks {
			name = filepath.Join(m.dir, name)
			if info, err := os.Stat(name); err == nil {
				candidates = append(candidates, candidate{strings.TrimSuffix(name, lockSuffix), info.ModTime()})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return a.used.Compare(b.used) })

	var failed error
	excess := diskUsage(m.dir) - budgetBytes
	for _, c := range candidates {
		if excess <= 0 {
			break
		}
		held, err := tryLock(c.dir, exclusive)
		if held != nil {
			excess -= diskUsage(c.dir)
			err = evict(c.dir)
			held.release()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failed = errors.Join(failed, err)
		}
	}
	return failed
}

// evict renames first, so that a crash leaves no half of a folder in its place.
func evict(dir string) error {
	doomed := dir + ".evicted"
	if err := removeAll(doomed); err != nil {
		return err
	}
	if err := os.Rename(dir, doomed); err != nil {
		return err
	}
	return removeAll(doomed)
}

func diskUsage(dir string) (bytes int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error {
		if info != nil { // Files come and go as runs work.
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return bytes
}
