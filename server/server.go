// Package server is the long-running process: its routes, its life from start
// to shutdown, and its chores. What events and runs mean is the Handler's business.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/rs/zerolog"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/extensions/secrets"
	"github.com/snodo-bot/snodo-bot/server/config"
	"github.com/snodo-bot/snodo-bot/server/queue"
	"github.com/snodo-bot/snodo-bot/server/store"
)

// grace is how long work may go on after a signal. With the time that the queue
// takes to hand it over, it fits the ten seconds that Docker allows.
const grace = 3 * time.Second

// Handler is the queue's handler, with its share of the chores.
type Handler interface {
	queue.Handler
	// Sweep clears what the handler has left on the hosts.
	Sweep(ctx context.Context) error
}

// Options are what the wiring gives a server.
type Options struct {
	// Environ is as os.Environ returns it.
	Environ []string
	Hosts   []config.HostKind
	// Sandbox is sandbox.Detect.
	Sandbox func() (tier sandbox.Tier, whyNotFull string)
	// Log gets a line of JSON for each message.
	Log io.Writer
	// Handler is called once, with a server whose exported fields are ready.
	Handler func(*Server) (Handler, error)
}

// Server is one node.
type Server struct {
	Store      *store.Store
	Queue      *queue.Queue
	Workspaces *workspace.Manager
	Scanner    *secrets.Scanner
	Redactor   *secrets.Redactor
	Log        zerolog.Logger
	// Echo takes further routes until Serve is called.
	Echo *echo.Echo
	// Tier is the sandbox in use.
	Tier sandbox.Tier

	source     config.Source
	handler    Handler
	live       atomic.Pointer[config.Live]
	reloading  sync.Mutex
	metrics    *metrics
	deliveries ring
	stopping   atomic.Bool
}

// Open reads the settings and opens the store. Close the server after use.
func Open(ctx context.Context, options Options) (_ *Server, err error) {
	tier, whyNotFull := options.Sandbox()
	s := &Server{
		source:  config.Source{Environ: options.Environ, Hosts: options.Hosts, Tier: tier},
		Scanner: secrets.NewScanner(), metrics: newMetrics(),
	}
	cfg, incomplete := config.Load(s.source)
	if cfg == nil {
		return nil, incomplete
	}
	if tier == sandbox.None {
		return nil, fmt.Errorf("the server runs repository code only in a sandbox, which needs Linux with Landlock: %s", whyNotFull)
	}
	s.Tier = cfg.For("", "").Sandbox.Tier
	s.Redactor = secrets.NewRedactor(s.Scanner, cfg.Secrets()...)
	s.Log = zerolog.New(s.Redactor.Writer(options.Log)).Level(cfg.LogLevel).With().Timestamp().Logger()
	if tier != sandbox.Full {
		s.Log.Warn().Str("why", whyNotFull).Msg("the sandbox is basic, so runs that need the network will halt")
	}
	s.Store, err = store.Open(ctx, store.Options{Dir: cfg.DataDir, URL: cfg.DatabaseURL, SecretKey: cfg.SecretKey, Spent: s.metrics.spent})
	if err != nil {
		return nil, errors.Join(incomplete, err)
	}
	s.Queue = queue.New(s.Store, queue.Options{Workers: cfg.Workers, Log: s.Log})
	s.Workspaces = workspace.New(filepath.Join(cfg.DataDir, "work"))
	s.route()
	if err = s.reload(ctx, nil); err == nil {
		s.handler, err = options.Handler(s)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close releases the store.
func (s *Server) Close() error { return s.Store.Close() }

// Listen opens the address of SNODO_LISTEN.
func (s *Server) Listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", s.Live().Config.Listen)
	if err != nil {
		return nil, fmt.Errorf("SNODO_LISTEN: %w", err)
	}
	return listener, nil
}

// Serve works until ctx ends, and then hands its work over.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(s.Log.WithContext(ctx))
	defer stop()
	web := &http.Server{
		Handler: s.Echo, ErrorLog: stdlog.New(s.Log, "", 0),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	}
	err := s.Queue.Launch(observed{s.handler, s.metrics})
	var chores sync.WaitGroup
	if err == nil {
		served := make(chan error, 1)
		go func() { served <- web.Serve(listener) }()
		s.startChores(ctx, &chores)
		s.Log.Info().Stringer("address", listener.Addr()).Str("sandbox", string(s.Tier)).Str("node", s.Store.Node()).Msg("serving")
		select {
		case err = <-served:
		case <-ctx.Done():
		}
	}
	s.stopping.Store(true)
	stop()
	s.Log.Info().Msg("stopping")
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	// Webhooks are still stored while the work drains, since hosts do not send them again.
	err = errors.Join(err, s.Queue.Close(deadline))
	deadline, cancel = context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if web.Shutdown(deadline) != nil {
		err = errors.Join(err, web.Close())
	}
	chores.Wait()
	return err
}
