package workspace

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"
)

const (
	shared     = syscall.LOCK_SH
	exclusive  = syscall.LOCK_EX
	lockSuffix = ".lock"
)

// lock guards a folder through a file beside it, which outlasts the folder and
// whose time says when it was last used. The kernel releases it when its holder
// dies, so none is ever stale.
type lock struct{ file *os.File }

// tryLock returns nil if the folder is taken.
func tryLock(dir string, how int) (*lock, error) {
	file, err := os.OpenFile(dir+lockSuffix, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err == nil {
		return &lock{file}, nil
	}
	file.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, nil
	}
	return nil, err
}

func waitLock(ctx context.Context, dir string, how int) (*lock, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		if held, err := tryLock(dir, how); held != nil || err != nil {
			return held, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

func (l *lock) release() {
	_ = os.Chtimes(l.file.Name(), time.Time{}, time.Now())
	// Closing is not enough: a child that is being started holds a copy.
	_ = syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN)
	l.file.Close()
}
