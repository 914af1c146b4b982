package githost

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// Faults is how often a host misbehaves, each as a share of calls from 0 to 1.
type Faults struct {
	Seed uint64
	// Errors are answered 502, and RateLimits 429 with a wait of one second.
	Errors, RateLimits float64
	// Drops are writes that are applied, after which the connection is cut.
	Drops float64
	// Only, if set, picks the calls that may fail.
	Only func(*http.Request) bool
}

// Call is one request to a host's API.
type Call struct{ Method, Path string }

// IsWrite reports whether the call's method may change something.
func (c Call) IsWrite() bool { return c.Method != http.MethodGet && c.Method != http.MethodHead }

// Traffic records a host's API calls and injects faults. The zero value injects none.
type Traffic struct {
	mu     sync.Mutex
	faults Faults
	random *rand.Rand
	calls  []Call
}

// Inject replaces the faults.
func (t *Traffic) Inject(faults Faults) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.faults, t.random = faults, rand.New(rand.NewPCG(faults.Seed, 0))
}

// Calls lists every call so far, oldest first.
func (t *Traffic) Calls() []Call {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.calls)
}

// Count is the number of calls so far, and how many of them were writes.
func (t *Traffic) Count() (calls, writes int) {
	for _, call := range t.Calls() {
		calls++
		if call.IsWrite() {
			writes++
		}
	}
	return calls, writes
}

// Wrap puts the recording and the faults in front of an API.
func (t *Traffic) Wrap(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := Call{Method: r.Method, Path: r.URL.Path}
		roll := 1.0
		t.mu.Lock()
		t.calls = append(t.calls, call)
		faults := t.faults
		if t.random != nil && (faults.Only == nil || faults.Only(r)) {
			roll = t.random.Float64()
		}
		t.mu.Unlock()

		switch {
		case roll < faults.Errors:
			http.Error(w, "Bad Gateway", http.StatusBadGateway)
		case roll < faults.Errors+faults.RateLimits:
			w.Header().Set("Retry-After", "1")
			http.Error(w, `{"message":"You have exceeded a secondary rate limit."}`, http.StatusTooManyRequests)
		case roll < faults.Errors+faults.RateLimits+faults.Drops && roll < 1 && call.IsWrite():
			api.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			api.ServeHTTP(w, r)
		}
	})
}
