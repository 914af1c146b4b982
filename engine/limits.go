package engine

import (
	"context"
	"fmt"
	"time"
)

// Lower applies a repository's own limit, which can only be below the
// operator's. Zero means that the repository sets none.
func Lower[T int64 | time.Duration](operators, own T) T {
	if own > 0 {
		return min(operators, own)
	}
	return operators
}

// Within returns a context that halts the job when its time is up, counting
// what it spent before a restart.
func (j *Job) Within(ctx context.Context, limit, spent time.Duration) (context.Context, context.CancelFunc) {
	limit = Lower(limit, time.Duration(j.Protocol.Metadata.Bot.RunTimeoutMinutes)*time.Minute)
	return context.WithTimeoutCause(ctx, limit-spent, OverBudget.Halt(fmt.Sprintf("the run took longer than its %s (SNODO_RUN_TIMEOUT)", limit)))
}
