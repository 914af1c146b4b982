package store

import (
	"cmp"
	"context"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
)

// A job is an event to handle or a run to execute. Its row lives until that is
// done. The jobs of one lane, which is a thread, go one at a time and in order.

// Pool is the set of workers that a job waits for.
type Pool string

// The pools. Events and stopped runs are Quick, so that they never wait behind runs.
const (
	Quick   Pool = "quick"
	Workers Pool = "workers"
)

// Job is a claimed job.
type Job struct {
	Seq int64
	// Claim is the proof of ownership.
	Claim string
	// One of RunID and Event is set.
	RunID string
	Event *providers.Event
	// Failures, Misses and Crashes count the tries that found something
	// unavailable, found something missing, and died with their server.
	Failures, Misses, Crashes int
	// Stop and Abandon are the reasons, once the run is to be stopped or given up.
	Stop    *string
	Abandon string
}

// Candidate is the job that is next in one repository.
type Candidate struct {
	Seq  int64
	Repo string
	// RunID is empty for an event.
	RunID string
	// Running counts the repository's jobs in hand, on all nodes.
	Running int
}

// ready is the condition under which the job j may be claimed.
func (s *Store) ready() string {
	return `j.claim IS NULL AND j.due <= ` + s.now() + ` AND (j.stop IS NOT NULL OR
		NOT EXISTS (SELECT 1 FROM jobs o WHERE o.lane = j.lane AND o.seq < j.seq) AND
		NOT EXISTS (SELECT 1 FROM jobs o WHERE o.lane = j.lane AND o.claim IS NOT NULL AND o.stop IS NULL))`
}

// now is the database's clock, the one that all nodes agree on.
func (s *Store) now() string {
	if s.Shared() {
		return `CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)`
	}
	return `CAST(unixepoch('subsec') * 1000 AS BIGINT)`
}

// AddRun stores a new run as Queued and makes its job. A known ID changes
// nothing. waits reports whether the run must wait on a node with so many workers.
func (s *Store) AddRun(ctx context.Context, run *Run, workers int) (waits bool, err error) {
	run.State = Queued
	repo := run.Host + "/" + run.Repo.ID
	err = s.write(ctx, s.db, func(t *transaction) {
		t.fence()
		if t.putRun(run, `NOTHING`) {
			t.exec(`INSERT INTO jobs (run, pool, repo, lane, created) VALUES ($1, $2, $3, $4, $5)`,
				run.ID, Workers, repo, "run/"+repo+"/"+cmp.Or(threadKey(run.Thread), run.Head), time.Now().UnixMilli())
		}
		waits = len(within(t, single[int], `SELECT 1 FROM jobs j WHERE j.run = $1 AND j.claim IS NULL AND (NOT (`+s.ready()+`) OR $2 <=
			(SELECT COUNT(*) FROM (SELECT 1 FROM jobs j WHERE j.pool = $3 AND j.run <> $1 AND (j.node = $4 OR `+s.ready()+`) LIMIT $2) ahead))`,
			run.ID, workers, Workers, s.node)) > 0
	})
	return waits, err
}

// StopRun marks a run's job as stopped, if it has one.
func (s *Store) StopRun(ctx context.Context, runID, reason string) error {
	return s.exec(ctx, s.db, `UPDATE jobs SET stop = $2, pool = $3, due = 0 WHERE run = $1 AND stop IS NULL`, runID, append([]byte{}, reason...), Quick)
}

// Candidates returns the next job of each repository that has one ready.
func (s *Store) Candidates(ctx context.Context, pool Pool) ([]Candidate, error) {
	return collect(ctx, s.db, func(c *Candidate) []any { return []any{&c.Seq, &c.Repo, &c.RunID, &c.Running} },
		`SELECT head.seq, r.repo, COALESCE(head.run, ''), r.running
		FROM (SELECT repo, COUNT(claim) AS running FROM jobs WHERE pool = $1 GROUP BY repo) r CROSS JOIN jobs head
		WHERE head.seq = (SELECT j.seq FROM jobs j WHERE j.pool = $1 AND j.repo = r.repo AND `+s.ready()+` ORDER BY j.seq LIMIT 1)`, pool)
}

// Backlog is the jobs of one pool that nobody has in hand.
type Backlog struct {
	// Jobs wait; Open counts those that are being worked on too.
	Jobs, Open int64
	// Age is how long the oldest has existed.
	Age time.Duration
}

// Backlog measures a pool's queue.
func (s *Store) Backlog(ctx context.Context, pool Pool) (Backlog, error) {
	now, jobs, open, oldest := time.Now().UnixMilli(), int64(0), int64(0), int64(0)
	err := s.db.QueryRowContext(ctx, `SELECT COUNT(*) - COUNT(claim), COUNT(*), COALESCE(MIN(created) FILTER (WHERE claim IS NULL), $2)
		FROM jobs WHERE pool = $1`, pool, now).Scan(&jobs, &open, &oldest)
	return Backlog{jobs, open, time.Duration(now-oldest) * time.Millisecond}, failure(err)
}
