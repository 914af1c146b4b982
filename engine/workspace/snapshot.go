package workspace

import (
	"cmp"
	"context"
	"io/fs"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Snapshot ends the checkout's processes and returns the tree of what is there,
// less the new files that are ignored.
func (c *Checkout) Snapshot(ctx context.Context) (tree string, err error) {
	if err := c.endProcesses(); err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return "", fs.ErrClosed
	}
	suspects := c.writtenPaths
	if c.exposed {
		suspects = c.changedPaths
	}
	present, gone, err := suspects(ctx)
	if err != nil {
		return "", err
	}
	edits := map[string]entry{}
	for _, name := range gone {
		edits[name] = entry{}
	}
	for _, name := range present {
		if edits[name], err = c.store(name); err != nil || ctx.Err() != nil {
			return "", cmp.Or(context.Cause(ctx), err)
		}
	}
	root, err := c.repo.edited(c.base, edits)
	if err != nil {
		return "", err
	}
	return root.Hash.String(), nil
}

func (c *Checkout) writtenPaths(context.Context) (present, gone []string, err error) {
	ignores := c.newIgnorer()
	for name := range c.written {
		was, err := c.repo.lookup(c.base, name)
		if err != nil {
			return nil, nil, err
		}
		if info, err := c.root.Lstat(name); err != nil || info.IsDir() {
			gone = append(gone, name)
		} else if was.Mode != filemode.Empty || !ignores.leavesOut(name, false) {
			present = append(present, name)
		}
	}
	return present, gone, c.repo.manager.Limits.checkChanged(len(present) + len(gone))
}

func (c *Checkout) changedPaths(ctx context.Context) (present, gone []string, err error) {
	stamps, err := c.stamps()
	if err != nil {
		return nil, nil, err
	}
	added := 0
	err = c.scan(ctx, stamps, func(f found, was stamp) {
		if !f.IsDir() && (c.unsettled || c.written[f.path] || !f.unchangedSince(was)) {
			present = append(present, f.path)
		}
		if was.mode == filemode.Empty {
			added++
		}
		delete(stamps, f.path)
	})
	for name, was := range stamps {
		if was.mode != filemode.Dir {
			gone = append(gone, name)
		}
	}
	// A file with a new stamp may hold what it did before, so it is for Diff to count.
	return present, gone, cmp.Or(err, c.repo.manager.Limits.checkChanged(max(added, len(gone))))
}

// store writes a file or link as a blob.
func (c *Checkout) store(name string) (e entry, err error) {
	info, err := c.root.Lstat(name)
	if err != nil {
		return e, err
	}
	var content []byte
	if info.Mode().Type() == fs.ModeSymlink {
		var target string
		target, err = c.root.Readlink(name)
		content = []byte(target)
	} else {
		content, err = c.readFile(name)
	}
	if err != nil {
		return e, err
	}
	if e.Mode, err = filemode.NewFromOSFileMode(info.Mode()); err == nil {
		e.Hash, err = c.repo.write(encoded(plumbing.BlobObject, content))
	}
	return e, err
}
