package extensionstest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// Checkout is a temporary folder. Its commands inherit the test's environment.
func Checkout(t testing.TB, files Files) extensions.Checkout {
	root, err := os.OpenRoot(folder(t, files))
	require.NoError(t, err)
	t.Cleanup(func() { root.Close() })
	return checkout{root.FS(), root}
}

type checkout struct {
	fs.FS
	root *os.Root
}

func (c checkout) Dir() string              { return c.root.Name() }
func (c checkout) Close() error             { return nil }
func (c checkout) Remove(name string) error { return c.root.Remove(name) }

func (c checkout) WriteFile(name string, content []byte) error {
	return errors.Join(c.root.MkdirAll(path.Dir(name), 0o755), c.root.WriteFile(name, content, 0o644))
}

func (c checkout) Paths(context.Context) (paths []string, err error) {
	err = fs.WalkDir(c, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, name)
		}
		return err
	})
	slices.Sort(paths)
	return paths, err
}

func (c checkout) Search(_ context.Context, pattern, within string, limit int) ([]string, error) {
	grep := gitCommand(c.Dir(), "grep", "--no-index", "-nIE", "-e", pattern, "--", cmp.Or(within, "."))
	out, err := grep.CombinedOutput()
	switch {
	case grep.ProcessState.ExitCode() == 1:
		return nil, nil
	case err != nil:
		return nil, errors.New(string(out))
	}
	lines := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
	return lines[:min(limit, len(lines))], nil
}

func (c checkout) Run(ctx context.Context, command extensions.Command) (extensions.Exit, error) {
	bounded, cancel := context.WithTimeout(ctx, cmp.Or(command.Timeout, time.Hour))
	defer cancel()
	var output bytes.Buffer
	cmd := exec.CommandContext(bounded, command.Args[0], command.Args[1:]...)
	cmd.Dir, cmd.Env = c.Dir(), append(os.Environ(), command.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = command.Stdin, &output, &output
	if command.Stdout != nil {
		cmd.Stdout = command.Stdout
	}
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 200*time.Millisecond
	if err := cmd.Run(); cmd.ProcessState == nil {
		return extensions.Exit{}, err
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails when nothing is left
	return extensions.Exit{Code: cmd.ProcessState.ExitCode(), Output: output.String(), TimedOut: bounded.Err() != nil}, ctx.Err()
}

func (c checkout) Serve(ctx context.Context, handler http.Handler) (string, error) {
	server := httptest.NewServer(handler)
	context.AfterFunc(ctx, server.Close)
	return server.URL, nil
}
