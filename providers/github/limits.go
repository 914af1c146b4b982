package github

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
)

// GitHub allows 80 writes a minute and 500 an hour. Low is three quarters of either.
const lowPerMinute, lowPerHour = 60, 375

// limits is one installation's standing with GitHub's rate limits.
type limits struct {
	mu sync.Mutex
	// blocked is when calls may go on, and scarce when a nearly spent quota is refilled.
	blocked, scarce time.Time
	// strikes counts the refusals in a row that named no time.
	strikes int
	writes  []time.Time
}

// admit fails at once while limited: calling on can get an App banned.
func (l *limits) admit(request *http.Request) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if wait := time.Until(l.blocked); wait > 0 {
		return limited(wait, errors.New("GitHub's rate limit is used up"))
	}
	if request.Method != http.MethodGet && !strings.HasSuffix(request.URL.Path, "/graphql") {
		l.writes = append(l.writesWithin(time.Hour), time.Now())
	}
	return nil
}

// observe learns from an answer, and returns its error as RateLimited if it is that.
func (l *limits) observe(response *http.Response, err error) error {
	if response == nil {
		return err
	}
	header := func(name string) int64 {
		value, err := strconv.ParseInt(response.Header.Get(name), 10, 64)
		if err != nil {
			return -1
		}
		return value
	}
	remaining, reset, retryAfter := header("X-Ratelimit-Remaining"), time.Unix(header("X-Ratelimit-Reset"), 0), header("Retry-After")

	l.mu.Lock()
	defer l.mu.Unlock()
	if remaining >= 0 && remaining < header("X-Ratelimit-Limit")/10 {
		l.scarce = reset
	}
	forbidden := response.StatusCode == http.StatusForbidden && (remaining == 0 || retryAfter >= 0 || says(err, "rate limit"))
	if !forbidden && response.StatusCode != http.StatusTooManyRequests {
		l.strikes = 0
		return err
	}
	var wait time.Duration
	switch {
	case retryAfter >= 0:
		wait = time.Duration(retryAfter) * time.Second
	case remaining == 0:
		wait = time.Until(reset)
	default:
		wait = time.Minute << min(l.strikes, 4)
		l.strikes++
	}
	wait = max(wait, time.Second)
	l.blocked = time.Now().Add(wait)
	return limited(wait, errors.Unwrap(err))
}

func (l *limits) low() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.blocked) || time.Now().Before(l.scarce) ||
		len(l.writesWithin(time.Minute)) >= lowPerMinute || len(l.writesWithin(time.Hour)) >= lowPerHour
}

func (l *limits) writesWithin(span time.Duration) []time.Time {
	first, _ := slices.BinarySearchFunc(l.writes, time.Now().Add(-span), time.Time.Compare)
	return l.writes[first:]
}

func limited(wait time.Duration, err error) error {
	return &providers.ProviderError{Op: "call", Cause: providers.RateLimited, RetryAfter: wait, Err: err}
}
