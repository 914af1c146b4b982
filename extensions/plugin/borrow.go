package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/internal/workdir"
)

var errNotInPlugin = fmt.Errorf("%w in a plugin; a custom build can do it", errors.ErrUnsupported)

// borrow gives an extension inside a plugin the code that the bot lent.
func (s subject) borrow(ctx context.Context, use func(extensions.Workspace, extensions.Change) (any, error)) (any, error) {
	diff, err := os.ReadFile(s.DiffPath)
	if err != nil {
		return nil, err
	}
	var change extensions.Change
	patches := bytes.NewBuffer(diff)
	for _, file := range s.Changes {
		change = append(change, extensions.FileChange{
			Path: file.Path, OldPath: file.OldPath, Created: file.Created, Deleted: file.Deleted, Opaque: file.Opaque, Patch: string(patches.Next(file.Bytes)),
		})
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return use(borrowed(sync.OnceValues(func() (*workdir.Folder, error) {
		dir, err := post(ctx, s.WorkspaceURL, "", nil)
		if err != nil {
			return nil, fmt.Errorf("the checkout: %w", err)
		}
		folder, err := workdir.Open(string(dir))
		if err == nil {
			context.AfterFunc(ctx, func() { _ = folder.Close() })
		}
		return folder, err
	})), change)
}

// borrowed is a workspace with no history, whose folder is asked for at first use.
type borrowed func() (*workdir.Folder, error)

func (b borrowed) Open(name string) (fs.File, error) {
	folder, err := b()
	if err != nil {
		return nil, err
	}
	return folder.Open(name)
}

func (b borrowed) Paths(ctx context.Context) ([]string, error) {
	folder, err := b()
	if err != nil {
		return nil, err
	}
	return folder.Paths(ctx)
}

func (borrowed) Log(context.Context, int) ([]extensions.Commit, error) { return nil, errNotInPlugin }
func (borrowed) Checkout(context.Context) (extensions.Checkout, error) { return nil, errNotInPlugin }

func (borrowed) At(context.Context, string) (extensions.Workspace, error) {
	return nil, errNotInPlugin
}

func (borrowed) DiffFrom(context.Context, string) (extensions.Change, error) {
	return nil, errNotInPlugin
}
