package queue

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"golang.org/x/sync/semaphore"

	"github.com/snodo-bot/snodo-bot/server/store"
)

// pool is this node's workers of one kind.
type pool struct {
	name    store.Pool
	workers *semaphore.Weighted
	woken   chan struct{}
	// served is when each repository that has work waiting last got a worker.
	served map[string]time.Time
}

func newPool(name store.Pool, workers int) *pool {
	return &pool{name: name, workers: semaphore.NewWeighted(int64(workers)), woken: make(chan struct{}, 1)}
}

func (p *pool) wake() {
	select {
	case p.woken <- struct{}{}:
	default:
	}
}

// fairest picks the repository with the least in hand, and of those the one
// that has gone longest without a worker.
func (p *pool) fairest(candidates []store.Candidate) store.Candidate {
	served := make(map[string]time.Time, len(candidates))
	for _, c := range candidates {
		served[c.Repo] = p.served[c.Repo]
	}
	next := slices.MinFunc(candidates, func(a, b store.Candidate) int {
		return cmp.Or(cmp.Compare(a.Running, b.Running), served[a.Repo].Compare(served[b.Repo]), cmp.Compare(a.Seq, b.Seq))
	})
	served[next.Repo], p.served = time.Now(), served
	return next
}

// worker is on its way to a job. With no pool, it only gives the job back.
type worker struct {
	pool *pool
	// tried gets the result of the attempt to claim the job.
	tried chan error
}

func newWorker(p *pool) *worker { return &worker{pool: p, tried: make(chan error, 1)} }

// dispatch gives each free worker of a pool the next job.
func (q *Queue) dispatch(p *pool) {
	for p.workers.Acquire(q.intake, 1) == nil && q.intake.Err() == nil {
		candidates, err := q.store.Candidates(q.intake, p.name)
		if err != nil || len(candidates) == 0 {
			p.workers.Release(1)
		} else if err = q.begin(p, p.fairest(candidates)); err == nil {
			continue
		}
		if err != nil && q.intake.Err() == nil {
			q.options.Log.Error().Err(err).Msg("cannot start queued work")
		}
		select {
		case <-p.woken:
		case <-q.intake.Done():
		}
	}
}

// begin hands a job to a worker, and returns once the next choice would see that.
func (q *Queue) begin(p *pool, next store.Candidate) error {
	if next.RunID == "" {
		w := newWorker(p)
		go q.turn(next.Seq, "", w)
		return <-w.tried
	}
	id := next.RunID + "/" + rand.Text()
	w := q.reserve(id, p)
	// Started directly, it skips the polling of a DBOS queue.
	if _, err := dbos.RunWorkflow(q.dbos, q.workflow, next.Seq, dbos.WithWorkflowID(id)); err != nil {
		q.forsake(id, err)
	}
	return <-w.tried
}

// reserve keeps a worker for a workflow, but not for ever: another node may
// resume it, and DBOS runs nothing after a commit whose reply was lost.
func (q *Queue) reserve(workflow string, p *pool) *worker {
	w := newWorker(p)
	q.reserved.Store(workflow, w)
	time.AfterFunc(5*time.Second, func() { q.forsake(workflow, errors.New("the workflow did not start")) })
	return w
}

func (q *Queue) forsake(workflow string, why error) {
	if reserved, ok := q.reserved.LoadAndDelete(workflow); ok {
		w := reserved.(*worker)
		w.pool.workers.Release(1)
		w.tried <- why
	}
}

// workflow is one turn of a run. The claim is made inside it, so that every
// claimed run has a workflow that DBOS can resume.
func (q *Queue) workflow(ctx dbos.Context, job int64) (struct{}, error) {
	id, err := dbos.GetWorkflowID(ctx)
	if err != nil {
		return struct{}{}, err
	}
	w := newWorker(nil)
	if reserved, ok := q.reserved.LoadAndDelete(id); ok {
		w = reserved.(*worker)
	} else if p := q.pools[store.Workers]; p.workers.TryAcquire(1) {
		w.pool = p
	}
	q.turn(job, id, w)
	return struct{}{}, nil
}
