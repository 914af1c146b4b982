// Package queue sees events and runs through to their end, across crashes and
// nodes. The store's jobs say what is next. Each turn that a run gets on a
// worker is a DBOS workflow, which DBOS resumes if the server dies under it.
package queue

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // Lets DBOS read SQLite's errors.
	"github.com/rs/zerolog"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/store"
)

// Handler says what events and runs mean. Each method is called at least once,
// and again after a crash or a retryable error. Its context carries a logger.
type Handler interface {
	// Handle is quick. It gets one thread's events in order, and never waits behind runs.
	Handle(ctx context.Context, event providers.Event) error
	// Execute sets the run's State to Waiting or Done and saves it.
	Execute(ctx context.Context, run *store.Run) error
	// Abandon tells the person that the run kept crashing or failing.
	Abandon(ctx context.Context, run *store.Run, reason string) error
}

// Stopped is the cause that ends the context of a run that was told to stop.
type Stopped struct{ Reason string }

func (s *Stopped) Error() string { return "stopped: " + s.Reason }

// ErrHandedOver is the cause that ends the context of work that another node,
// or this one after a restart, will do again. Nobody needs to be told.
var ErrHandedOver = errors.New("the work was handed over")

// quickWorkers is how many events and stopped runs a node has in hand at once.
const quickWorkers = 16

// Options size a queue.
type Options struct {
	// Workers is how many runs this node executes at once.
	Workers int
	// Lease is how long a node may be silent before its work moves. Zero means 30 seconds.
	Lease time.Duration
	Log   zerolog.Logger
}

// Queue is one node's share of the work.
type Queue struct {
	store   *store.Store
	options Options
	handler Handler
	dbos    dbos.Context
	sqlite  *sql.DB
	pools   map[store.Pool]*pool
	// life ends when work must be handed over; intake ends earlier, when none may start.
	life, intake       context.Context
	endLife, endIntake context.CancelCauseFunc
	loops, working     sync.WaitGroup

	// reserved has the worker that waits for each workflow.
	reserved sync.Map

	mu sync.Mutex
	// held has the means to cancel each claim's work.
	held map[string]context.CancelCauseFunc
}

// New makes a queue that takes work in, and does none until Launch.
func New(s *store.Store, options Options) *Queue {
	options.Lease = cmp.Or(options.Lease, 30*time.Second)
	q := &Queue{
		store: s, options: options, held: map[string]context.CancelCauseFunc{},
		pools: map[store.Pool]*pool{store.Quick: newPool(store.Quick, quickWorkers), store.Workers: newPool(store.Workers, options.Workers)},
	}
	q.life, q.endLife = context.WithCancelCause(context.Background())
	q.intake, q.endIntake = context.WithCancelCause(q.life)
	return q
}

// Launch resumes what this node was doing and starts on the rest.
func (q *Queue) Launch(handler Handler) (err error) {
	q.handler = handler
	var postgres string
	postgres, q.sqlite = q.store.Source()
	q.dbos, err = dbos.NewContext(context.Background(), dbos.Config{
		AppName: "snodo-bot", DatabaseURL: postgres, SQLiteSystemDB: q.sqlite, ExecutorID: q.store.Node(),
		// A workflow starts again from the top, so any build can resume any other's.
		ApplicationVersion:             "1",
		SystemDBIdleTransactionTimeout: 10 * time.Second,
		Logger:                         slog.New(zerolog.NewSlogHandler(q.options.Log.Level(zerolog.WarnLevel))),
	})
	if err != nil {
		return fmt.Errorf("opening the workflows: %w", err)
	}
	dbos.RegisterWorkflow(q.dbos, q.workflow, dbos.WithWorkflowName("run"))
	interrupted, err := q.store.Restarted(q.life, q.options.Lease)
	if err != nil {
		return err
	}
	// The runs that were cut short get their workers back before any new run does.
	for _, workflow := range interrupted {
		if p := q.pools[store.Workers]; p.workers.TryAcquire(1) {
			q.reserve(workflow, p)
		}
	}
	if err := dbos.Launch(q.dbos); err != nil {
		return fmt.Errorf("resuming the workflows: %w", err)
	}
	for _, p := range q.pools {
		q.loops.Go(func() { q.dispatch(p) })
	}
	q.loops.Go(q.watch)
	return nil
}

// Close lets work go on until ctx ends, then cancels it and hands it over.
func (q *Queue) Close(ctx context.Context) error {
	q.mu.Lock()
	q.endIntake(ErrHandedOver)
	q.mu.Unlock()
	idle := make(chan struct{})
	go func() { q.working.Wait(); close(idle) }()
	select {
	case <-idle:
	case <-ctx.Done():
	}
	q.endLife(ErrHandedOver)
	var err error
	select {
	case <-idle:
	case <-time.After(settleTimeout):
		err = errors.New("some work did not stop in time, and will be resumed as after a crash")
	}
	if q.dbos != nil {
		err = errors.Join(err, dbos.Shutdown(q.dbos, time.Second))
	}
	if q.sqlite != nil {
		err = errors.Join(err, q.sqlite.Close())
	}
	q.loops.Wait()
	return err
}

// Accept stores an event for Handle. A host's key counts once.
func (q *Queue) Accept(ctx context.Context, event providers.Event) (fresh bool, err error) {
	if fresh, err = q.store.AddEvent(ctx, event); fresh {
		q.pools[store.Quick].wake()
	}
	return fresh, err
}

// Start stores a new run for Execute. An ID that is known changes nothing.
// waits reports that its thread is busy or that this node has no worker for it.
func (q *Queue) Start(ctx context.Context, run *store.Run) (waits bool, err error) {
	defer q.pools[store.Workers].wake()
	return q.store.AddRun(ctx, run, q.options.Workers)
}

// Stop ends the context of a run's Execute with a *Stopped, on any node. A run
// still queued is executed at once, with its context already ended. A run that
// is Waiting or Done is left as it is.
func (q *Queue) Stop(ctx context.Context, runID, reason string) error {
	if err := q.store.StopRun(ctx, runID, reason); err != nil {
		return err
	}
	q.pools[store.Quick].wake()
	return q.renew(ctx)
}

// Prune deletes the workflows that finished before a time.
func (q *Queue) Prune(ctx context.Context, before time.Time) error {
	client := dbos.From(q.dbos, ctx)
	for {
		old, err := dbos.ListWorkflows(client, dbos.WithFilterCompletedBefore(before), dbos.WithFilterLimit(500),
			dbos.WithFilterLoadInput(false), dbos.WithFilterLoadOutput(false))
		if len(old) == 0 || err != nil {
			return err
		}
		ids := make([]string, len(old))
		for i, workflow := range old {
			ids[i] = workflow.ID
		}
		if err := dbos.DeleteWorkflows(client, ids); err != nil {
			return err
		}
	}
}
