package llm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/snodo-bot/snodo-bot/extensions"
)

const minKey = 8

var errCutShort = errors.New("the answer ended before it was complete")

// fault is a failed exchange with any vendor. Without a status, the connection
// or the stream broke.
type fault struct {
	status int
	header http.Header
	body   string
}

// refusing turns every answer but a success into a fault, so that no SDK's own
// errors need reading, and no redirect takes a key elsewhere.
type refusing struct{ next http.RoundTripper }

func (t refusing) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	return nil, &fault{response.StatusCode, response.Header, string(body)}
}

// faultOf drops the error's chain, which may hold the request and its key.
func faultOf(err error, key string) *fault {
	failed, ok := errors.AsType[*fault](err)
	if !ok {
		failed = &fault{body: err.Error()}
	}
	// A shorter key is a placeholder, and replacing "x" would spoil "context length".
	if len(key) >= minKey {
		failed.body = strings.ReplaceAll(failed.body, key, "[key]")
	}
	return failed
}

func (f *fault) Error() string {
	message := cmp.Or(gjson.Get(f.body, "error.message").Str, gjson.Get(f.body, "message").Str, f.body)
	switch f.status {
	case 0:
		return fmt.Sprintf("%.500s", message)
	case http.StatusUnauthorized:
		// Vendors quote parts of a wrong key.
		return "the vendor refused the API key (401); the operator must replace it"
	}
	return fmt.Sprintf("the vendor answered %d: %.500s", f.status, message)
}

func (f *fault) Is(target error) bool { return target == extensions.ErrContextFull && f.contextFull() }

func (f *fault) contextFull() bool {
	return f.status == http.StatusRequestEntityTooLarge || f.status != http.StatusTooManyRequests && f.mentions(
		"context_length_exceeded", "context length", "context window", "contextwindow", "context limit", "context size",
		"prompt is too long", "input is too long", "exceeds the maximum number of tokens", "maximum prompt length",
		"maximum model length", "string_above_max_length", "too many total text bytes")
}

func (f *fault) transient() bool {
	return !f.contextFull() && (f.status == 0 || f.status == http.StatusRequestTimeout ||
		f.status == http.StatusTooManyRequests || f.status >= http.StatusInternalServerError)
}

func (f *fault) mentions(phrases ...string) bool {
	body := strings.ToLower(f.body)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(body, phrase) })
}

func (f *fault) retryAfter() time.Duration {
	value := f.header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseFloat(value, 64)
	return time.Duration(min(seconds, 3600) * float64(time.Second))
}

// feature is a set of the parts of a request that some models refuse.
type feature uint32

const (
	temperature feature = 1 << iota
	thinkingRoom
	sealedReasoning
	streamedUsage
)

// quirks remembers the features that a model has refused.
type quirks struct{ refused atomic.Uint32 }

func (q *quirks) known() feature { return feature(q.refused.Load()) }

// learn returns the feature that a fault blames, if any.
func (q *quirks) learn(f *fault) (blamed feature) {
	switch {
	case f.status != http.StatusBadRequest && f.status != http.StatusUnprocessableEntity:
	case f.mentions("temperature"):
		blamed = temperature
	case f.mentions("max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens", "in the completion"):
		blamed = thinkingRoom
	case f.mentions("encrypted content is not supported"):
		blamed = sealedReasoning
	case f.mentions("stream_options"):
		blamed = streamedUsage
	}
	// A full window is this request's fault, not the model's.
	if !f.contextFull() {
		q.refused.Or(uint32(blamed))
	}
	return blamed
}
