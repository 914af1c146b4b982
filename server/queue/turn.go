package queue

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"github.com/snodo-bot/snodo-bot/server/store"
)

// settleTimeout bounds the wait for cancelled work to be given back.
const settleTimeout = 4 * time.Second

// turn claims a job, works on it and records the result.
func (q *Queue) turn(seq int64, workflow string, w *worker) {
	if w.pool != nil {
		defer w.pool.workers.Release(1)
	}
	q.mu.Lock()
	able := w.pool != nil && q.intake.Err() == nil
	if able {
		q.working.Add(1)
		defer q.working.Done()
	}
	q.mu.Unlock()
	job, err := q.store.Claim(q.life, seq, workflow, q.options.Lease)
	if w.tried <- err; job == nil {
		return
	}
	setback := &store.Setback{Abandon: job.Abandon}
	if able {
		setback = q.work(job)
	}
	q.settle(job, setback)
}

// work returns nil if the job is over.
func (q *Queue) work(job *store.Job) *store.Setback {
	log := q.options.Log.With().Str("run", job.RunID).Logger()
	if job.Event != nil {
		log = q.options.Log.With().Str("host", job.Event.Host).Str("delivery", job.Event.Key).Logger()
	}
	ctx, cancel := context.WithCancelCause(q.fenced(log.WithContext(q.life), job.Claim))
	defer q.hold(job.Claim, cancel)()

	err := q.call(ctx, job, cancel)
	if err == nil {
		return nil
	}
	cause := context.Cause(ctx)
	_, stopped := errors.AsType[*Stopped](cause)
	// A stop that cut the work short gets a turn of its own to say so.
	if errors.Is(cause, ErrHandedOver) || stopped && job.Stop == nil {
		return &store.Setback{Abandon: job.Abandon}
	}
	setback := retry(job, err)
	if setback == nil {
		log.Error().Err(err).Msg("giving up")
	} else {
		log.Warn().Err(err).Dur("wait_ms", setback.Wait).Bool("abandoning", setback.Abandon != "").Msg("work failed")
	}
	return setback
}

// call gives the job to the handler. A panic there fails the job, not the server.
func (q *Queue) call(ctx context.Context, job *store.Job, cancel context.CancelCauseFunc) (err error) {
	defer func() {
		if value := recover(); value != nil {
			zerolog.Ctx(ctx).Error().Bytes("stack", debug.Stack()).Msg("panic")
			err = fmt.Errorf("internal error: %v", value)
		}
	}()
	if job.Crashes >= giveUpCrashes {
		return fmt.Errorf("the server died %d times during this work", job.Crashes)
	}
	if job.Event != nil {
		return q.handler.Handle(ctx, *job.Event)
	}
	run, err := q.store.Run(ctx, job.RunID)
	if err != nil {
		return err
	}
	if job.Crashes >= abandonCrashes && job.Abandon == "" {
		job.Abandon = fmt.Sprintf("the server died %d times during one step of this run", job.Crashes)
	}
	if job.Abandon != "" {
		return q.handler.Abandon(ctx, run, job.Abandon)
	}
	if job.Stop != nil {
		cancel(&Stopped{Reason: *job.Stop})
	}
	if err := q.handler.Execute(ctx, run); err != nil || run.State == store.Waiting || run.State == store.Done {
		return err
	}
	return errors.New("internal error: the run ended with no outcome")
}

// settle records the end of a turn. If the database stays away, the lease runs
// out and the job is done again.
func (q *Queue) settle(job *store.Job, setback *store.Setback) {
	ctx, cancel := context.WithTimeout(context.Background(), q.options.Lease)
	defer cancel()
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		if setback == nil {
			return struct{}{}, q.store.Finish(ctx, job)
		}
		return struct{}{}, q.store.Release(ctx, job, *setback)
	})
	if err != nil {
		q.options.Log.Error().Err(err).Str("run", job.RunID).Msg("cannot record the end of work")
	}
	q.wake()
	if setback != nil && setback.Wait > 0 {
		time.AfterFunc(setback.Wait+time.Millisecond, q.wake)
	}
}

func (q *Queue) wake() {
	for _, p := range q.pools {
		p.wake()
	}
}
