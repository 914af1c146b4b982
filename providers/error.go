package providers

import (
	"errors"
	"fmt"
	"time"
)

// ProviderError is every failure of a provider.
type ProviderError struct {
	// Op is what was tried, such as "merge".
	Op    string
	Cause Cause
	// RetryAfter is how long the host asked us to wait, if it said.
	RetryAfter time.Duration
	Err        error
}

// Cause classifies a ProviderError.
type Cause string

// The causes of a failure.
const (
	Unavailable Cause = "unavailable"
	RateLimited Cause = "rate_limited"
	NotFound    Cause = "not_found"
	Forbidden   Cause = "forbidden"
	Conflict    Cause = "conflict"
	Refused     Cause = "refused"
	Unsupported Cause = "unsupported"
)

func (e *ProviderError) Error() string { return fmt.Sprintf("%s: %v", e.Op, e.Err) }

func (e *ProviderError) Unwrap() error { return e.Err }

// Retryable reports whether trying again can help.
func (e *ProviderError) Retryable() bool { return e.Cause == Unavailable || e.Cause == RateLimited }

// Is reports whether err is a ProviderError with the given cause.
func Is(err error, cause Cause) bool {
	failure, ok := errors.AsType[*ProviderError](err)
	return ok && failure.Cause == cause
}
