package queue_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/queue"
	"github.com/snodo-bot/snodo-bot/server/store"
	"github.com/snodo-bot/snodo-bot/server/store/storetest"
)

const patience = 30 * time.Second

// call is one call to the handler, which waits for the test's answer.
type call struct {
	// what is "handle KEY", "execute ID" or "abandon ID: REASON".
	what   string
	ctx    context.Context
	answer chan error
}

// node is a queue whose handler is driven by the test.
type node struct {
	*queue.Queue
	t     *testing.T
	store *store.Store
	calls chan call
	over  chan struct{}
}

func launch(t *testing.T, options store.Options, sizes queue.Options) *node {
	n := &node{t: t, store: storetest.Open(t, options), calls: make(chan call, 100), over: make(chan struct{})}
	n.Queue = queue.New(n.store, sizes)
	require.NoError(t, n.Launch(n))
	t.Cleanup(func() {
		close(n.over)
		n.shutDown()
	})
	return n
}

func (n *node) shutDown() {
	noGrace, cancel := context.WithCancel(context.Background())
	cancel()
	assert.NoError(n.t, n.Close(noGrace))
}

var errPanic = errors.New("panic instead")

func (n *node) ask(ctx context.Context, what string) error {
	c := call{what, ctx, make(chan error, 1)}
	n.calls <- c
	select {
	case err := <-c.answer:
		if errors.Is(err, errPanic) {
			panic("oops")
		}
		return err
	case <-n.over:
		return context.Canceled
	}
}

func (n *node) Handle(ctx context.Context, event providers.Event) error {
	return n.ask(ctx, "handle "+event.Key)
}

func (n *node) Execute(ctx context.Context, run *store.Run) error {
	if err := n.ask(ctx, "execute "+run.ID); err != nil {
		return err
	}
	run.State = store.Done
	return n.store.SaveRun(context.WithoutCancel(ctx), run)
}

func (n *node) Abandon(ctx context.Context, run *store.Run, reason string) error {
	return n.ask(ctx, "abandon "+run.ID+": "+reason)
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		require.FailNow(t, "nothing came")
		panic("unreachable")
	}
}

func (n *node) expect(what string) call {
	n.t.Helper()
	c := receive(n.t, n.calls)
	require.Equal(n.t, what, c.what)
	return c
}

// place reads the repository and thread from an id of the form repo/thread/name.
func place(id string) (providers.RepoRef, providers.Thread) {
	parts := strings.Split(id, "/")
	return providers.RepoRef{ID: parts[0]}, providers.Thread{ID: parts[1]}
}

func (n *node) start(id string) (waits bool) {
	repo, thread := place(id)
	waits, err := n.Start(n.t.Context(), &store.Run{ID: id, Repo: repo, Thread: thread})
	require.NoError(n.t, err)
	return waits
}

func (n *node) accept(key string) (fresh bool) {
	repo, thread := place(key)
	fresh, err := n.Accept(n.t.Context(), providers.Event{Key: key, Repo: repo, Thread: thread})
	require.NoError(n.t, err)
	return fresh
}

func (n *node) reaches(id string, state store.State) {
	n.t.Helper()
	require.Eventually(n.t, func() bool {
		run, err := n.store.Run(n.t.Context(), id)
		return err == nil && run.State == state
	}, patience, 2*time.Millisecond)
}

func ended(t *testing.T, c call) error {
	receive(t, c.ctx.Done())
	return context.Cause(c.ctx)
}

func failure(cause providers.Cause, wait time.Duration) error {
	return fmt.Errorf("wrapped: %w", &providers.ProviderError{Op: "call", Cause: cause, RetryAfter: wait, Err: errors.New(string(cause))})
}

func TestOneWorker(t *testing.T) {
	storetest.Each(t, func(t *testing.T, options store.Options) {
		shared := launch(t, options, queue.Options{Workers: 1})
		for name, test := range map[string]func(*testing.T, *node){
			"events": testEvents, "fairness": testFairness, "stop": testStop, "parking": testParking, "failures": testFailures,
		} {
			passed := t.Run(name, func(t *testing.T) {
				n := *shared
				n.t = t
				test(t, &n)
			})
			require.True(t, passed)
		}
		db, table := workflowTable(t, shared.store)
		assert.Eventually(t, func() bool {
			left := -1
			assert.NoError(t, errors.Join(shared.Prune(t.Context(), time.Now()), db.QueryRow("SELECT COUNT(*) FROM "+table).Scan(&left)))
			return left == 0
		}, patience, 10*time.Millisecond, "finished workflows are pruned")
	})
}

func workflowTable(t *testing.T, s *store.Store) (*sql.DB, string) {
	postgres, db := s.Source()
	table := "workflow_status"
	if db == nil {
		var err error
		db, err = sql.Open("pgx", postgres)
		require.NoError(t, err)
		table = "dbos." + table
	}
	t.Cleanup(func() { db.Close() })
	return db, table
}

func testEvents(t *testing.T, n *node) {
	n.start("e/1/run")
	busy := n.expect("execute e/1/run")
	assert.True(t, n.accept("e/1/first"))
	assert.False(t, n.accept("e/1/first"))
	n.accept("e/1/second")
	first := n.expect("handle e/1/first")
	n.accept("e/2/other")
	n.expect("handle e/2/other").answer <- errors.New("for good")
	first.answer <- failure(providers.NotFound, 0)
	n.expect("handle e/1/first").answer <- nil
	n.expect("handle e/1/second").answer <- nil
	busy.answer <- nil
}

func testFairness(t *testing.T, n *node) {
	n.start("flood/0/run")
	busy := n.expect("execute flood/0/run")
	for _, id := range []string{"flood/1/run", "flood/2/run", "flood/3/run", "quiet/1/run", "quiet/2/run"} {
		assert.True(t, n.start(id))
	}
	n.start("flood/0/run")
	busy.answer <- nil
	for _, id := range []string{"quiet/1/run", "flood/1/run", "quiet/2/run", "flood/2/run", "flood/3/run"} {
		n.expect("execute " + id).answer <- nil
	}
	n.reaches("flood/3/run", store.Done)
	assert.False(t, n.start("flood/0/run"), "a finished run is not started again")
}

func testStop(t *testing.T, n *node) {
	n.start("s/1/running")
	running := n.expect("execute s/1/running")
	n.start("s/1/queued")
	require.NoError(t, n.Stop(t.Context(), "s/1/queued", "not wanted"))
	queued := n.expect("execute s/1/queued")
	assert.Equal(t, &queue.Stopped{Reason: "not wanted"}, context.Cause(queued.ctx))
	queued.answer <- nil
	require.NoError(t, running.ctx.Err())

	require.NoError(t, n.Stop(t.Context(), "s/1/running", "enough"))
	assert.Equal(t, &queue.Stopped{Reason: "enough"}, ended(t, running))
	running.answer <- context.Canceled
	again := n.expect("execute s/1/running")
	assert.Equal(t, &queue.Stopped{Reason: "enough"}, context.Cause(again.ctx))
	again.answer <- nil
	n.reaches("s/1/running", store.Done)
}

func testParking(t *testing.T, n *node) {
	n.start("p/1/limited")
	n.start("p/1/behind")
	n.expect("execute p/1/limited").answer <- failure(providers.RateLimited, time.Hour)
	n.start("p/2/flaky")
	n.expect("execute p/2/flaky").answer <- workspace.ErrUnreachable
	n.expect("execute p/2/flaky").answer <- failure(providers.Unavailable, 0)
	n.expect("execute p/2/flaky").answer <- nil
	n.reaches("p/1/limited", store.Queued)
	n.reaches("p/1/behind", store.Queued)
}

func testFailures(_ *testing.T, n *node) {
	n.start("f/1/refused")
	n.expect("execute f/1/refused").answer <- failure(providers.Forbidden, 0)
	n.expect("abandon f/1/refused: wrapped: call: forbidden").answer <- store.ErrUnavailable
	n.expect("abandon f/1/refused: wrapped: call: forbidden").answer <- errors.New("nobody to tell")
	n.reaches("f/1/refused", store.Done)

	n.start("f/1/broken")
	n.expect("execute f/1/broken").answer <- errPanic
	n.expect("abandon f/1/broken: internal error: oops").answer <- nil
}

func TestThreadsTakeTurnsWhileOthersRun(t *testing.T) {
	t.Parallel()
	n := launch(t, store.Options{Dir: t.TempDir()}, queue.Options{Workers: 4})
	assert.False(t, n.start("r/1/first"))
	first := n.expect("execute r/1/first")
	n.reaches("r/1/first", store.Running)
	assert.True(t, n.start("r/1/second"))
	assert.False(t, n.start("r/2/other"))
	n.expect("execute r/2/other")
	first.answer <- nil
	n.expect("execute r/1/second")
}

func TestShutdownIsNoCrash(t *testing.T) {
	t.Parallel()
	options := store.Options{Dir: t.TempDir()}
	for range 4 {
		n := launch(t, options, queue.Options{Workers: 1})
		n.start("r/1/long")
		running := n.expect("execute r/1/long")
		var closing sync.WaitGroup
		closing.Go(n.shutDown)
		require.ErrorIs(t, ended(t, running), queue.ErrHandedOver)
		running.answer <- context.Canceled
		closing.Wait()
		n.reaches("r/1/long", store.Queued)
		require.NoError(t, n.store.Close())
	}
}
