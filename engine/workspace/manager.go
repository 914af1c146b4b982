// Package workspace keeps mirrors of repositories, and makes checkouts, diffs
// and commits from them. The git program fetches, checks out, diffs and pushes;
// it never reads a file that repository code could have written.
package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// The failures that callers tell apart.
var (
	ErrNoRef       = errors.New("not found in the repository")
	ErrMoved       = errors.New("the branch has moved")
	ErrConflict    = errors.New("the change no longer applies")
	ErrTooLarge    = errors.New("too large")
	ErrUnreachable = errors.New("the git host cannot be reached")
)

// Limits are the sizes past which work is refused with ErrTooLarge.
type Limits struct {
	// FetchBytes bounds one download, CheckoutBytes what one checkout writes, and FileBytes one file read or committed.
	FetchBytes, CheckoutBytes, FileBytes int64
	// Files bounds the files and folders of a commit.
	Files int
	// ChangedFiles and DiffBytes bound a change.
	ChangedFiles, DiffBytes int
}

// Manager owns a folder of mirrors, which several processes may share. Each
// repository has a folder in it, holding git/ and checkouts/.
type Manager struct {
	// Limits may be changed before the first Open.
	Limits Limits

	dir     string
	mu      sync.Mutex
	mirrors map[string]*mirror
}

// New keeps its files in dir, and makes it when first needed.
func New(dir string) *Manager {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	limits := Limits{FetchBytes: 4 << 30, CheckoutBytes: 16 << 30, FileBytes: 100 << 20, Files: 1_000_000, ChangedFiles: 20_000, DiffBytes: 64 << 20}
	return &Manager{Limits: limits, dir: dir, mirrors: map[string]*mirror{}}
}

// Remote is where a repository is hosted.
type Remote struct {
	URL string
	// Credentials is asked before each network call. It may be nil.
	Credentials func(ctx context.Context) (user, password string, err error)
	// CAFile holds the authorities to trust in place of the system's.
	CAFile string
}

// Open returns the mirror of that key without touching the network.
func (m *Manager) Open(ctx context.Context, key string, remote Remote) (*Repo, error) {
	if address, err := url.Parse(remote.URL); err != nil || address.User != nil || remote.URL == "" {
		return nil, errors.New("the clone URL must be a valid URL with no user or password in it")
	}
	return m.open(ctx, key, remote, "")
}

// OpenLocal treats the repository around dir as the remote, and borrows its
// objects. Only Push writes to it.
func (m *Manager) OpenLocal(ctx context.Context, dir string) (*Repo, error) {
	out, err := userGit(ctx, dir, "rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return nil, fmt.Errorf("cannot open a git repository at %s: %w", dir, err)
	}
	format, gitDir, _ := strings.Cut(out, "\n")
	if format != "sha1" {
		return nil, fmt.Errorf("%s names its objects with %s, and only sha1 is supported", dir, format)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	return m.open(ctx, gitDir, Remote{URL: gitDir}, dir)
}

// userGit asks about the user's own repository, under the user's own settings.
func userGit(ctx context.Context, dir string, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = &gitError{command: args[0], code: exit.ExitCode(), words: strings.TrimSpace(string(exit.Stderr))}
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

func (m *Manager) open(ctx context.Context, key string, remote Remote, local string) (*Repo, error) {
	dir := filepath.Join(m.dir, fmt.Sprintf("%.12x", sha256.Sum256([]byte(key))))
	// Folders would inherit a setgid bit, and the sandbox refuses a chmod that keeps one.
	if err := errors.Join(os.MkdirAll(m.dir, 0o700), os.Chmod(m.dir, 0o700)); err != nil {
		return nil, err
	}
	inUse, err := waitLock(ctx, dir, shared)
	if err != nil {
		return nil, err
	}
	r := &Repo{manager: m, remote: remote, local: local, inUse: inUse}
	m.mu.Lock()
	if m.mirrors[dir] == nil {
		m.mirrors[dir] = &mirror{dir: dir, gitDir: filepath.Join(dir, "git")}
	}
	r.mirror = m.mirrors[dir]
	r.users++
	r.damagedBefore = r.damaged.Load()
	m.mu.Unlock()
	if err := r.repair(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Repo is one run's handle on a mirror. It is safe for concurrent use.
type Repo struct {
	*mirror
	manager *Manager
	remote  Remote
	// local is the user's folder, for a Repo from OpenLocal.
	local      string
	inUse      *lock
	background sync.WaitGroup
	closed     sync.Once
	// damagedBefore is the mirror's count at Open.
	damagedBefore int64
}

// borrowed is the user's git directory, or empty.
func (r *Repo) borrowed() string {
	if r.local == "" {
		return ""
	}
	return r.remote.URL
}

// Close waits for background work, such as the reset of closed checkouts, and lets Trim have the mirror.
func (r *Repo) Close() {
	r.closed.Do(func() {
		r.background.Wait()
		r.manager.mu.Lock()
		defer r.manager.mu.Unlock()
		if r.users--; r.users == 0 {
			delete(r.manager.mirrors, r.dir)
			r.reader.stop(true)
		}
		r.inUse.release()
	})
}
