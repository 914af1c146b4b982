package store

import (
	"context"
	"crypto/rand"
	"time"
)

// A claim is held under a lease that its node renews. When the node dies the
// claim becomes 'lost', and only the job's workflow, resumed on any node, can
// take it up. If that does not happen within another lease, the job is freed.

type claimKey struct{}

// WithClaim ties the writes made under a context to a claim.
func WithClaim(ctx context.Context, claim string) context.Context {
	return context.WithValue(ctx, claimKey{}, claim)
}

func claimOf(ctx context.Context) string {
	claim, _ := ctx.Value(claimKey{}).(string)
	return claim
}

// fence fails the transaction if its context's claim is gone, and otherwise
// locks the job, so that the claim lasts until the commit.
func (t *transaction) fence() {
	if claim := claimOf(t.ctx); claim != "" && !t.exec(`UPDATE jobs SET due = due WHERE claim = $1`, claim) {
		t.fail(ErrNotOwner)
	}
}

// Claim takes a job that is ready, or one that the same workflow lost. It
// returns nil if the job is neither. An event has no workflow.
func (s *Store) Claim(ctx context.Context, seq int64, workflow string, lease time.Duration) (claimed *Job, err error) {
	err = s.write(ctx, s.relaxed, func(t *transaction) {
		for _, job := range within(t, func(j *Job) []any {
			return []any{&j.Seq, &j.Claim, &j.RunID, fromJSON{&j.Event}, &j.Failures, &j.Misses, &j.Crashes, &j.Stop, &j.Abandon}
		}, `UPDATE jobs AS j SET claim = $2, node = $3, workflow = NULLIF($4, ''), lease = `+s.now()+` + $5
			WHERE j.seq = $1 AND (j.claim = 'lost' AND j.workflow = $4 OR `+s.ready()+`)
			RETURNING seq, claim, COALESCE(run, ''), event, failures, misses, crashes, stop, COALESCE(abandon, '')`,
			seq, rand.Text(), s.node, workflow, lease.Milliseconds()) {
			claimed = &job
			t.moveRun(claimed, Queued, Running)
		}
	})
	if err != nil {
		return nil, err
	}
	return claimed, nil
}

func (t *transaction) moveRun(job *Job, from, to State) {
	if job.RunID != "" {
		t.exec(`UPDATE runs SET state = $3 WHERE id = $1 AND state = $2`, job.RunID, from, to)
	}
}

// Held is a claim that still stands.
type Held struct {
	Claim string
	// Stop is the reason, if its run is to be stopped.
	Stop *string
}

// Renew extends the leases of those claims that still stand, and returns them.
func (s *Store) Renew(ctx context.Context, lease time.Duration, claims ...string) (held []Held, err error) {
	args := arguments{lease.Milliseconds()}
	query := `UPDATE jobs SET lease = ` + s.now() + ` + $1 WHERE claim IN (` + bind(&args, claims...) + `) RETURNING claim, stop`
	err = s.write(ctx, s.relaxed, func(t *transaction) {
		held = within(t, func(h *Held) []any { return []any{&h.Claim, &h.Stop} }, query, args...)
	})
	return held, err
}

// Setback is why a job goes back to the queue.
type Setback struct {
	Wait             time.Duration
	Failures, Misses int
	// Abandon is the reason, if the run is to be given up.
	Abandon string
}

// Release gives a job back, and adds the setback to its counts.
func (s *Store) Release(ctx context.Context, job *Job, setback Setback) error {
	return s.write(ctx, s.relaxed, func(t *transaction) {
		if t.exec(`UPDATE jobs SET claim = NULL, node = NULL, due = `+s.now()+` + $2, failures = failures + $3, misses = misses + $4, abandon = $5
			WHERE claim = $1`, job.Claim, setback.Wait.Milliseconds(), setback.Failures, setback.Misses, append([]byte{}, setback.Abandon...)) {
			t.moveRun(job, Running, Queued)
		}
	})
}

// Finish removes a job. A run that was left Running is Done.
func (s *Store) Finish(ctx context.Context, job *Job) error {
	return s.write(ctx, s.relaxed, func(t *transaction) {
		if t.exec(`DELETE FROM jobs WHERE claim = $1`, job.Claim) {
			t.moveRun(job, Running, Done)
		}
	})
}

// Restarted counts a crash for each job that this node held before it started,
// and returns the workflows to resume.
func (s *Store) Restarted(ctx context.Context, lease time.Duration) ([]string, error) {
	return s.orphan(ctx, lease, `node = $2`, s.node)
}

// Expire counts a crash for each job whose lease has run out, and returns the
// workflows to resume.
func (s *Store) Expire(ctx context.Context, lease time.Duration) ([]string, error) {
	// An idle server only reads.
	expired := `lease < ` + s.now()
	if found, err := collect(ctx, s.db, single[int], `SELECT 1 FROM jobs WHERE claim IS NOT NULL AND `+expired+` LIMIT 1`); len(found) == 0 {
		return nil, err
	}
	return s.orphan(ctx, lease, expired)
}

func (s *Store) orphan(ctx context.Context, lease time.Duration, condition string, args ...any) (workflows []string, err error) {
	err = s.write(ctx, s.relaxed, func(t *transaction) {
		for _, workflow := range within(t, single[*string], `UPDATE jobs SET node = NULL, lease = `+s.now()+` + $1,
			crashes = crashes + CASE WHEN claim = 'lost' THEN 0 ELSE 1 END,
			claim = CASE WHEN claim <> 'lost' AND workflow IS NOT NULL THEN 'lost' END
			WHERE claim IS NOT NULL AND `+condition+` RETURNING CASE WHEN claim = 'lost' THEN workflow END`,
			append([]any{lease.Milliseconds()}, args...)...) {
			if workflow != nil {
				workflows = append(workflows, *workflow)
			}
		}
	})
	return workflows, err
}
