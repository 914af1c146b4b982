package plugin

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/snodo-bot/snodo-bot/internal/tail"
)

const (
	maxProcesses = 16
	maxIdle      = 2
	maxTailBytes = 1000
)

// program is an executable in the plugin folder, and its long-lived processes.
type program struct {
	path  string
	slots chan struct{}
	// closed ends every process, busy ones too.
	closed context.Context

	mu   sync.Mutex
	idle []*process
}

// call uses one of the program's tools.
func (p *program) call(ctx context.Context, timeout time.Duration, tool string, arguments any, read func(*mcp.CallToolResult) error) error {
	return p.blame(p.with(ctx, timeout, func(ctx context.Context, running *process) error {
		return running.call(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments}, read)
	}))
}

func (p *program) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("plugin %s: %w", filepath.Base(p.path), err)
}

// with lends a process, starting one if none is idle.
func (p *program) with(ctx context.Context, timeout time.Duration, use func(context.Context, *process) error) (err error) {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	running := p.take()
	if running == nil {
		if running, err = launch(ctx, p.run, nil); err != nil {
			return err
		}
	}
	defer p.keep(running)
	return use(ctx, running)
}

func (p *program) take() *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		last := p.idle[len(p.idle)-1]
		if p.idle = p.idle[:len(p.idle)-1]; last.alive.Err() == nil {
			return last
		}
	}
	return nil
}

func (p *program) keep(running *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) < maxIdle && running.alive.Err() == nil {
		p.idle = append(p.idle, running)
	} else {
		running.kill()
	}
}

// run is the runner for the operator's own machine.
func (p *program) run(ctx context.Context, stdin, stdout *os.File) string {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.closed, cancel)()
	stderr := tail.Buffer{Limit: maxTailBytes}
	cmd := exec.CommandContext(ctx, p.path)
	cmd.Dir, cmd.Env = filepath.Dir(p.path), slices.DeleteFunc(os.Environ(), withheld)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	// Its own group lets us end its children too, even those that hold its pipes.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 100*time.Millisecond
	if err := cmd.Start(); err != nil {
		return err.Error()
	}
	_ = cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	return fmt.Sprintf("%s %s", cmd.ProcessState, &stderr)
}

// withheld keeps the bot's tokens and keys from a plugin.
func withheld(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return !strings.HasPrefix(name, "SNODO_PLUGIN_") && !slices.Contains([]string{"PATH", "HOME", "LANG", "TMPDIR"}, name)
}
