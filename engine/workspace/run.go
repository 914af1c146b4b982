package workspace

import (
	"cmp"
	"context"
	"io/fs"
	"net/http"
	"sync"

	"github.com/snodo-bot/snodo-bot/engine/sandbox/egress"
	"github.com/snodo-bot/snodo-bot/extensions"
)

// processes holds a checkout's session, from its first command until Snapshot or Close.
type processes struct {
	mu      sync.Mutex
	session *session
	closed  bool
}

// Run runs a command in the sandbox, with the dependencies prepared.
func (c *Checkout) Run(ctx context.Context, command extensions.Command) (extensions.Exit, error) {
	s, err := c.session(ctx)
	if err != nil {
		return extensions.Exit{}, err
	}
	if changesDependencies(command) {
		return s.fetch(ctx, command, s.narrowRules())
	}
	// A command whose output is parsed is a coder, which must be able to mend the manifests.
	if failed, err := s.catchUp(ctx); err != nil || failed.Code != 0 && command.Stdout == nil {
		return failed, err
	}
	if err := s.turns.Acquire(ctx, 1); err != nil {
		return extensions.Exit{}, err
	}
	defer s.turns.Release(1)
	return s.run(ctx, command, " A package manager's own command, such as npm install NAME, may reach its registry when it is run alone.")
}

// Serve makes a handler reachable from commands until ctx ends, or the checkout's processes do.
func (c *Checkout) Serve(ctx context.Context, handler http.Handler) (url string, err error) {
	s, err := c.session(ctx)
	if err != nil {
		return "", err
	}
	listener, err := s.box.Listen("0")
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(s.alive, cancel)
	go egress.Serve(ctx, listener, handler)
	return "http://" + listener.Addr().String(), nil
}

func (c *Checkout) session(ctx context.Context) (*session, error) {
	c.processes.mu.Lock()
	defer c.processes.mu.Unlock()
	if c.processes.closed {
		return nil, fs.ErrClosed
	}
	if c.processes.session == nil {
		env := cmp.Or(c.workspace.env, &Environment{})
		state, err := c.repo.prepared(ctx, env)
		if err != nil {
			return nil, err
		}
		if c.processes.session, err = c.startSession(ctx, env, state); err != nil {
			return nil, err
		}
	}
	return c.processes.session, nil
}

// endProcesses leaves nothing that could write to the checkout, and nothing in
// it that preparation put there. If it fails, the folder is not reused.
func (c *Checkout) endProcesses() error {
	c.processes.mu.Lock()
	defer c.processes.mu.Unlock()
	s := c.processes.session
	if c.processes.session = nil; s == nil {
		return nil
	}
	return s.end()
}

// closeProcesses also lets no other start.
func (c *Checkout) closeProcesses() error {
	c.processes.mu.Lock()
	c.processes.closed = true
	c.processes.mu.Unlock()
	return c.endProcesses()
}
