package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"sync"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// Checkout is a working copy of one commit, with no git directory in it.
type Checkout struct {
	workspace *Workspace
	repo      *Repo
	base      entry
	slot      slot
	root      *os.Root
	processes processes

	mu sync.Mutex
	// written holds the paths given to WriteFile and Remove. Until the checkout
	// is exposed to other programs, nothing else can differ from base.
	written         map[string]bool
	exposed, closed bool
	// unsettled means that stamps cannot be trusted, so every file counts as changed.
	unsettled bool
}

// Checkout returns a folder of the caller's own that holds exactly this commit.
func (w *Workspace) Checkout(ctx context.Context) (extensions.Checkout, error) {
	checkout, err := w.Edit(ctx)
	if err != nil {
		return nil, err
	}
	return checkout, nil
}

// Edit is Checkout for a caller that wants the Snapshot. Close it before the Repo.
func (w *Workspace) Edit(ctx context.Context) (*Checkout, error) {
	s, err := w.repo.takeSlot(ctx)
	if err != nil {
		return nil, err
	}
	c := &Checkout{workspace: w, repo: w.repo, slot: s, written: map[string]bool{}}
	err = w.repo.healing(ctx, func() (err error) {
		if c.base, err = w.root(); errors.Is(err, ErrNoRef) {
			if err = w.repo.Ensure(ctx, w.commit); err == nil {
				c.base, err = w.root()
			}
		}
		if err != nil {
			return err
		}
		return w.repo.fill(ctx, s, c.base)
	})
	if err == nil {
		c.root, err = os.OpenRoot(s.work())
	}
	if err != nil {
		s.held.release()
		return nil, fmt.Errorf("check out %.12s: %w", w.commit, err)
	}
	if runtime.GOOS != "linux" {
		c.expose() // Two spellings may name one file there, so the paths written say too little.
	}
	return c, nil
}

// Dir is the folder. Anything that lets another program at it must get it from
// here, since Snapshot and Close otherwise look only at what was written.
func (c *Checkout) Dir() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expose()
	return c.slot.work()
}

func (c *Checkout) expose() {
	if !c.exposed && !c.closed {
		c.exposed, c.unsettled = true, !c.slot.settle()
	}
}

// Open opens a file or folder.
func (c *Checkout) Open(name string) (fs.File, error) {
	if clean, err := cleanPath("open", name); err != nil || clean != name {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	file, err := c.open(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// open never waits on a FIFO.
func (c *Checkout) open(name string, flags int) (*os.File, error) {
	file, err := c.root.OpenFile(name, flags|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o666)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		file.Close()
		return nil, &fs.PathError{Op: "open", Path: name, Err: errors.New("not a regular file")}
	}
	return file, nil
}

func (c *Checkout) readFile(name string) ([]byte, error) {
	file, err := c.open(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	limit := c.repo.manager.Limits.FileBytes
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is %w", name, fileTooLarge(limit))
	}
	return content, err
}

// WriteFile makes missing folders, and keeps an existing file's mode.
func (c *Checkout) WriteFile(name string, content []byte) error {
	return c.change("write", name, func(name string) error {
		if err := c.root.MkdirAll(path.Dir(name), 0o777); err != nil {
			return err
		}
		file, err := c.open(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		if err != nil {
			return err
		}
		_, err = file.Write(content)
		return errors.Join(err, file.Close())
	})
}

// Remove deletes a file, a link or an empty folder.
func (c *Checkout) Remove(name string) error { return c.change("remove", name, c.root.Remove) }

func (c *Checkout) change(op, name string, do func(name string) error) error {
	name, err := cleanPath(op, name)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return &fs.PathError{Op: op, Path: name, Err: fs.ErrClosed}
	}
	for part := name; part != "."; part = path.Dir(part) {
		info, err := c.root.Lstat(part)
		switch {
		case err != nil:
		case info.Mode().Type() == fs.ModeSymlink, part == name && info.IsDir():
			c.expose() // The name does not say which files change.
		case info.IsDir():
			if dir, _ := c.repo.lookup(c.base, part); dir.Mode == filemode.Submodule {
				return fmt.Errorf("%s %s: %s is a submodule, whose files belong to another repository", op, name, part)
			}
		}
	}
	c.written[name] = true
	return do(name)
}

// Close ends every process, and resets the folder in the background.
func (c *Checkout) Close() error {
	err := c.closeProcesses()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil
	}
	c.closed = true
	c.root.Close()
	done := make(chan struct{})
	c.repo.resetting.Store(c.slot.dir, done)
	c.repo.background.Go(func() {
		// A slot that gets no mark is emptied before its next use.
		if err == nil && !c.unsettled {
			_ = c.reset()
		}
		c.slot.held.release()
		close(done)
	})
	return err
}
