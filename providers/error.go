package providers

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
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

// Errorf makes a ProviderError that no HTTP status describes.
func Errorf(op string, cause Cause, format string, args ...any) error {
	return &ProviderError{Op: op, Cause: cause, Err: fmt.Errorf(format, args...)}
}

// Failure classifies the error of an HTTP call by the host's response, which
// is nil if none came. It returns nil for a nil error.
func Failure(op string, response *http.Response, err error) error {
	if err == nil {
		return nil
	}
	if classified, ok := errors.AsType[*ProviderError](err); ok {
		return &ProviderError{Op: op, Cause: classified.Cause, RetryAfter: classified.RetryAfter, Err: classified.Err}
	}
	failure := &ProviderError{Op: op, Cause: Unavailable, Err: err}
	if response == nil {
		return failure
	}
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		failure.RetryAfter = time.Duration(seconds) * time.Second
	}
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests:
		failure.Cause, failure.RetryAfter = RateLimited, cmp.Or(failure.RetryAfter, time.Minute)
	case status == http.StatusNotFound, status == http.StatusGone:
		failure.Cause = NotFound
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		failure.Cause = Forbidden
	case status == http.StatusConflict:
		failure.Cause = Conflict
	case status >= 300 && status < 500 && status != http.StatusRequestTimeout:
		failure.Cause = Refused
	}
	return failure
}
