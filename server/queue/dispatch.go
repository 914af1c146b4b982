package queue

import (
	"cmp"
	"crypto/rand"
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

// start is a worker on its way to a job.
type start struct {
	pool *pool
	// tried gets the result of the attempt to claim the job.
	tried chan error
}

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
	worker := &start{pool: p, tried: make(chan error, 1)}
	if next.RunID == "" {
		go q.turn(next.Seq, "", worker)
		return <-worker.tried
	}
	id := next.RunID + "/" + rand.Text()
	q.mu.Lock()
	q.starting[id] = worker
	q.mu.Unlock()
	// Started directly, it skips the polling of a DBOS queue.
	if _, err := dbos.RunWorkflow(q.dbos, q.workflow, next.Seq, dbos.WithWorkflowID(id)); err != nil {
		if q.takeStart(id) != nil {
			p.workers.Release(1)
		}
		return err
	}
	select {
	case err := <-worker.tried:
		return err
	case <-time.After(q.options.Lease):
		// DBOS runs nothing if it finds the workflow begun, as after a commit whose reply was lost.
		if q.takeStart(id) != nil {
			p.workers.Release(1)
		}
		return nil
	}
}

func (q *Queue) takeStart(workflow string) *start {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer delete(q.starting, workflow)
	return q.starting[workflow]
}

// workflow is one turn of a run. The claim is made inside it, so that every
// claimed run has a workflow that DBOS can resume.
func (q *Queue) workflow(ctx dbos.Context, job int64) (struct{}, error) {
	id, err := dbos.GetWorkflowID(ctx)
	if err == nil {
		q.turn(job, id, q.takeStart(id))
	}
	return struct{}{}, err
}
