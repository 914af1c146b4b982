package workspace

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// Environment says how a run's dependencies are prepared.
type Environment struct {
	// Trusted is the default branch's commit.
	Trusted string
	// PrepareCommand replaces the detected command, unless it is nil.
	PrepareCommand *string
}

// Notes are things about the environment that a reader should know.
func (e *Environment) Notes() []string { return nil }

// Prepare makes the commit's dependencies ready. None are installed yet.
func (w *Workspace) Prepare(context.Context) error { return nil }

// processes is a checkout's running commands.
type processes struct{}

// endProcesses is called by Snapshot and by each Close. After it, nothing that
// Run started may write to the checkout; if it fails, the folder is not reused.
func (c *Checkout) endProcesses() error {
	c.processes = processes{}
	return nil
}

// Run runs a command in the checkout's root, with no sandbox yet.
func (c *Checkout) Run(ctx context.Context, command extensions.Command) (extensions.Exit, error) {
	timed := ctx
	if command.Timeout > 0 {
		var cancel context.CancelFunc
		timed, cancel = context.WithTimeout(ctx, command.Timeout)
		defer cancel()
	}
	output := &capped{limit: 1 << 20}
	cmd := exec.CommandContext(timed, command.Args[0], command.Args[1:]...)
	cmd.Dir, cmd.Env = c.Dir(), append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}, command.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = command.Stdin, output, output
	if command.Stdout != nil {
		cmd.Stdout = command.Stdout
	}
	cmd.SysProcAttr, cmd.WaitDelay = childAttributes(), time.Second
	if err := cmd.Start(); err != nil {
		return extensions.Exit{}, err
	}
	_ = cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	timedOut := errors.Is(timed.Err(), context.DeadlineExceeded)
	return extensions.Exit{Code: cmd.ProcessState.ExitCode(), Output: output.text.String(), TimedOut: timedOut}, ctx.Err()
}

// Serve makes a handler reachable from commands until ctx ends.
func (c *Checkout) Serve(ctx context.Context, handler http.Handler) (url string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	context.AfterFunc(ctx, func() { server.Close() })
	return "http://" + listener.Addr().String(), nil
}
