package validators

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// tree is the code that a suite runs on: a commit, with some files removed or written.
type tree struct {
	commit  extensions.Workspace
	removed []string
	written map[string][]byte
}

func (t tree) checkout(ctx context.Context) (extensions.Checkout, error) {
	checkout, err := t.commit.Checkout(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range t.removed {
		err = errors.Join(err, checkout.Remove(name))
	}
	for name, content := range t.written {
		err = errors.Join(err, checkout.WriteFile(name, content))
	}
	if err != nil {
		return nil, errors.Join(err, checkout.Close())
	}
	return checkout, nil
}

func (t tree) read(name string) ([]byte, error) {
	if content, ok := t.written[name]; ok {
		return content, nil
	}
	if slices.Contains(t.removed, name) {
		return nil, fs.ErrNotExist
	}
	return fs.ReadFile(t.commit, name)
}

// rewrittenIn reports whether one of the tree's files has changed in the checkout, or may have.
func (t tree) rewrittenIn(ctx context.Context, checkout extensions.Checkout, since time.Time) bool {
	paths, err := t.commit.Paths(ctx)
	return err != nil || slices.ContainsFunc(paths, func(name string) bool {
		// File times are coarser than the clock.
		if info, err := fs.Stat(checkout, name); err == nil && info.ModTime().Before(since.Add(-2*time.Second)) {
			return false
		}
		want, errWant := t.read(name)
		found, errFound := fs.ReadFile(checkout, name)
		return !bytes.Equal(want, found) || (errWant == nil) != (errFound == nil)
	})
}
