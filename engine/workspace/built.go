package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// superseded is how long a built folder stays unused before a newer one evicts it.
const superseded = time.Hour

// built is a folder that was made once from the default branch, and that runs only read.
type built struct {
	dir  string
	held *lock
}

func (b *built) release() {
	if b != nil {
		b.held.release()
	}
}

// build returns the folder of that kind and key, and fills it if it is new.
func (r *Repo) build(ctx context.Context, kind, key string, fill func(dir string) error) (_ *built, err error) {
	pool := filepath.Join(r.dir, "built")
	if err := os.MkdirAll(pool, 0o700); err != nil {
		return nil, err
	}
	b := &built{dir: filepath.Join(pool, kind+"-"+key)}
	if b.held, err = waitLock(ctx, b.dir, shared); err != nil {
		return nil, err
	}
	if _, err = os.Stat(b.dir); err != nil {
		evictSuperseded(pool, kind)
		err = fillOnce(ctx, b.dir, fill)
	}
	if err != nil {
		b.release()
		return nil, err
	}
	return b, nil
}

func fillOnce(ctx context.Context, dir string, fill func(dir string) error) error {
	draft := dir + ".draft"
	held, err := waitLock(ctx, draft, exclusive)
	if err != nil {
		return err
	}
	defer held.release()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := errors.Join(removeAll(draft), os.Mkdir(draft, 0o700)); err != nil {
		return err
	}
	if err := fill(draft); err != nil {
		return errors.Join(err, removeAll(draft))
	}
	return os.Rename(draft, dir)
}

func evictSuperseded(pool, kind string) {
	entries, _ := fs.ReadDir(os.DirFS(pool), ".")
	for _, e := range entries {
		dir := filepath.Join(pool, e.Name())
		if used, err := os.Stat(dir + lockSuffix); err == nil && strings.HasPrefix(e.Name(), kind) && time.Since(used.ModTime()) > superseded {
			if held, _ := tryLock(dir, exclusive); held != nil {
				_ = evict(dir) // Trim reports what cannot be removed
				held.release()
			}
		}
	}
}
