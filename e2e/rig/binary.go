// Package rig drives the built program from outside, as its users and their hosts do.
package rig

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

var (
	building sync.Once
	binary   string
	buildErr error
)

// Binary builds the program, once. It stays in the temporary folder, so that the
// next package and the next run find it up to date. SNODO_TEST_BINARY names another.
func Binary(t testing.TB) string {
	t.Helper()
	building.Do(func() {
		if binary = os.Getenv("SNODO_TEST_BINARY"); binary == "" {
			binary, buildErr = build(testenv.Root(t))
		}
	})
	require.NoError(t, buildErr)
	return binary
}

func build(root string) (string, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("snodo-bot-test-%d-%.4x", os.Getuid(), sha256.Sum256([]byte(root))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "snodo-bot")
	command := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/snodo-bot")
	command.Dir = root
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
}

// Environ is an environment with a home of its own and none of the developer's settings.
func Environ(t testing.TB, more ...string) []string {
	return append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + TempDir(t), "GIT_CONFIG_NOSYSTEM=1"}, more...)
}

// TempDir is removed after the test even if it holds read-only caches.
func TempDir(t testing.TB) string {
	dir := t.TempDir()
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", dir).Run() })
	return dir
}

// Exit is how a command ended.
type Exit struct {
	Stdout, Stderr string
	Code           int
}

// Run runs the program to its end.
func Run(t testing.TB, dir string, env []string, args ...string) Exit {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), Binary(t), args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, env, &stdout, &stderr
	if err := command.Run(); err != nil {
		_, exited := errors.AsType[*exec.ExitError](err)
		require.True(t, exited, err)
	}
	return Exit{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Eventually waits for something that is bound to happen.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for pause, deadline := 5*time.Millisecond, time.Now().Add(90*time.Second); !happened(); pause = min(pause*3/2, 250*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// Clone is a person's working copy.
type Clone struct {
	t   testing.TB
	Dir string
}

// NewClone clones a repository.
func NewClone(t testing.TB, url string) Clone {
	clone := Clone{t, t.TempDir()}
	clone.Git("clone", "-q", url, ".")
	return clone
}

// NewRepository makes a repository whose branch "trunk" holds the files.
func NewRepository(t testing.TB, files map[string]string) Clone {
	clone := Clone{t, t.TempDir()}
	clone.Git("init", "-q", "-b", "trunk")
	clone.Commit("Begin", files)
	return clone
}

// Git runs git and returns its output.
func (c Clone) Git(args ...string) string {
	c.t.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=A Person", "-c", "user.email=person@example.com"}, args...)...)
	command.Dir, command.Env = c.Dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	output, err := command.CombinedOutput()
	require.NoError(c.t, err, "git %v: %s", args, output)
	return strings.TrimSpace(string(output))
}

// Commit commits the files to the current branch.
func (c Clone) Commit(subject string, files map[string]string) string {
	c.t.Helper()
	for path, content := range files {
		path = filepath.Join(c.Dir, path)
		require.NoError(c.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	}
	c.Git("add", "-A")
	c.Git("commit", "-q", "--allow-empty", "-m", subject)
	return c.Git("rev-parse", "HEAD")
}

// Push adds a commit to a branch of the remote, which starts from "trunk" if it is new.
func (c Clone) Push(branch string, files map[string]string) string {
	c.t.Helper()
	c.Git("fetch", "-q")
	from := "origin/trunk"
	if c.Git("for-each-ref", "refs/remotes/origin/"+branch) != "" {
		from = "origin/" + branch
	}
	c.Git("checkout", "-q", "--detach", from)
	commit := c.Commit("A person's change", files)
	c.Git("push", "-q", "origin", "HEAD:refs/heads/"+branch)
	return commit
}

// Show is a file's content at a commit of the remote.
func (c Clone) Show(commit, path string) string {
	c.t.Helper()
	c.Git("fetch", "-q")
	return c.Git("show", commit+":"+path)
}
