package plugin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/internal/workdir"
)

// lend puts the code and its diff where a plugin can read them during one call.
// The checkout is the call's own, so what a plugin writes there reaches nobody.
func (o offer) lend(ctx context.Context, workspace extensions.Workspace, change extensions.Change, call func(subject) error) (err error) {
	diff, err := os.CreateTemp("", "snodo-*.diff")
	if err != nil {
		return err
	}
	defer os.Remove(diff.Name())
	_, err = diff.WriteString(change.String())
	if err = errors.Join(err, diff.Close()); err != nil {
		return err
	}
	code := subject{DiffPath: diff.Name(), ChangedFiles: change.Paths(), Changes: []changedFile{}}
	for _, file := range change {
		code.Changes = append(code.Changes, changedFile{file.Path, file.OldPath, file.Created, file.Deleted, file.Opaque, len(file.Patch)})
	}

	lent := &loan{workspace: workspace}
	defer func() { err = cmp.Or(err, lent.end()) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if o.tool.Meta[onDemand] == true {
		code.WorkspaceURL, err = lent.serve(ctx)
	} else {
		code.Workspace, err = lent.dir(ctx)
	}
	if err != nil {
		return err
	}
	return call(code)
}

// loan is a checkout that is made when it is first wanted.
type loan struct {
	workspace extensions.Workspace

	mu       sync.Mutex
	checkout extensions.Checkout
	failure  error
}

func (l *loan) dir(ctx context.Context) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if l.checkout == nil {
		if l.checkout, l.failure = l.workspace.Checkout(ctx); l.failure != nil {
			return "", l.failure
		}
	}
	return l.checkout.Dir(), nil
}

// serve answers with the folder's path until ctx ends, at an address that only the plugin knows.
func (l *loan) serve(ctx context.Context) (address string, err error) {
	secret, mux := "/"+rand.Text(), http.NewServeMux()
	mux.HandleFunc("POST "+secret, func(w http.ResponseWriter, _ *http.Request) {
		dir, err := l.dir(ctx)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, dir)
	})
	address, err = workdir.Listen(ctx, mux)
	return address + secret, err
}

// end fails if the checkout did, since the plugin then answered without the files that it wanted.
func (l *loan) end() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.checkout != nil {
		_ = l.checkout.Close()
	}
	return l.failure
}
