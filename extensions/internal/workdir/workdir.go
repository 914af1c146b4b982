// Package workdir makes a plain folder a Checkout. It has no sandbox: it is for
// tests, and for a plugin whose whole process is in one already.
package workdir

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// Folder is an extensions.Checkout whose commands inherit the process's environment.
type Folder struct {
	fs.FS
	root *os.Root
}

// Open opens an existing folder.
func Open(dir string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Folder{root.FS(), root}, nil
}

// Dir is the folder's path.
func (f *Folder) Dir() string { return f.root.Name() }

// Close leaves the files where they are.
func (f *Folder) Close() error { return f.root.Close() }

// Remove deletes a file.
func (f *Folder) Remove(path string) error { return f.root.Remove(path) }

// WriteFile makes missing folders.
func (f *Folder) WriteFile(path string, content []byte) error {
	return cmp.Or(f.root.MkdirAll(filepath.Dir(path), 0o755), f.root.WriteFile(path, content, 0o644))
}

// Paths lists every file, sorted.
func (f *Folder) Paths(context.Context) (paths []string, err error) {
	err = fs.WalkDir(f, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	slices.Sort(paths)
	return paths, err
}

// Search is git grep, without the user's git settings.
func (f *Folder) Search(ctx context.Context, pattern, within string, limit int) ([]string, error) {
	var found strings.Builder
	exit, err := f.Run(ctx, extensions.Command{
		Args:   []string{"git", "-c", "core.quotePath=false", "grep", "--no-index", "--exclude-standard", "-InE", "-e", pattern, "--", cmp.Or(within, ".")},
		Env:    []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull},
		Stdout: &found,
	})
	if err != nil || exit.Code > 1 {
		return nil, cmp.Or(err, errors.New(exit.Output))
	}
	lines := strings.FieldsFunc(found.String(), func(r rune) bool { return r == '\n' })
	return lines[:min(limit, len(lines))], nil
}

// Run ends the command's children with it.
func (f *Folder) Run(ctx context.Context, command extensions.Command) (extensions.Exit, error) {
	bounded, cancel := context.WithTimeout(ctx, cmp.Or(command.Timeout, time.Hour))
	defer cancel()
	var output bytes.Buffer
	cmd := exec.CommandContext(bounded, command.Args[0], command.Args[1:]...)
	cmd.Dir, cmd.Env = f.Dir(), append(os.Environ(), command.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = command.Stdin, cmp.Or[io.Writer](command.Stdout, &output), &output
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 200*time.Millisecond
	if err := cmd.Run(); cmd.ProcessState == nil {
		return extensions.Exit{}, err
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails when nothing is left
	return extensions.Exit{Code: cmd.ProcessState.ExitCode(), Output: output.String(), TimedOut: bounded.Err() != nil}, ctx.Err()
}

// Serve is Listen, since the commands share the process's network.
func (*Folder) Serve(ctx context.Context, handler http.Handler) (url string, err error) {
	return Listen(ctx, handler)
}

// Listen serves a handler on loopback until ctx ends.
func Listen(ctx context.Context, handler http.Handler) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String(), nil
}
