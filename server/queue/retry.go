package queue

import (
	"errors"
	"time"

	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/store"
)

// A run is abandoned first, which tells the person. Work is given up only when
// nobody can be told. Crashes and failures count from a run's last new step.
const (
	abandonCrashes  = 3
	giveUpCrashes   = 10
	abandonFailures = 24  // About an hour.
	giveUpFailures  = 300 // About a day.
	// A host can answer 404 for a few seconds after its own event.
	maxMisses = 5

	firstWait   = 100 * time.Millisecond
	longestWait = 5 * time.Minute
)

// Retryable reports whether work that fails with this error is parked and done again.
func Retryable(err error) bool {
	failure, ok := errors.AsType[*providers.ProviderError](err)
	return ok && failure.Retryable() || errors.Is(err, workspace.ErrUnreachable) ||
		errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrNotOwner)
}

// retry decides what follows a failure. Nil means nothing.
func retry(job *store.Job, err error) *store.Setback {
	canAbandon := job.Event == nil && job.Abandon == "" && job.Crashes < giveUpCrashes
	patience := giveUpFailures
	if canAbandon {
		patience = abandonFailures
	}
	var asked time.Duration
	if failure, ok := errors.AsType[*providers.ProviderError](err); ok {
		asked = failure.RetryAfter
	}
	switch {
	case providers.Is(err, providers.RateLimited):
		// The host is there and the limit will lift, so this costs no patience.
		return &store.Setback{Wait: max(asked, time.Second), Abandon: job.Abandon}
	case Retryable(err) && job.Failures < patience:
		return &store.Setback{Wait: max(asked, wait(job.Failures)), Failures: 1, Abandon: job.Abandon}
	case providers.Is(err, providers.NotFound) && job.Misses < maxMisses:
		return &store.Setback{Wait: 2 * wait(job.Misses), Misses: 1, Abandon: job.Abandon}
	case canAbandon:
		return &store.Setback{Abandon: err.Error()}
	}
	return nil
}

func wait(tries int) time.Duration { return min(firstWait<<min(tries, 20), longestWait) }
