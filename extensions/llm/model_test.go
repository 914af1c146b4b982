package llm_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/extensionstest"
	"github.com/snodo-bot/snodo-bot/extensions/llm"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
)

// rig reaches each of the four APIs of one scripted server.
type rig struct {
	*llmtest.Server
	vendors *llm.Vendors
	meter   extensionstest.Meter
	slept   []time.Duration
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newRig(t *testing.T, script func(llmtest.Call) llmtest.Reply) *rig {
	r := &rig{Server: llmtest.New(script)}
	t.Cleanup(r.Close)
	r.vendors = llm.New(func(name string) string {
		if name == "OPENAI_BASE_URL" {
			return ""
		}
		return r.Getenv(name)
	}, []llm.Endpoint{{Name: "local", URL: r.URL + "/v1", Key: llmtest.Key}, {Name: "stale", URL: r.URL + "/v1", Key: "sk-revoked"}})
	// Whatever host a request names, it goes to the scripted server.
	r.vendors.Transport = roundTrip(func(request *http.Request) (*http.Response, error) {
		request = request.Clone(request.Context())
		request.URL.Scheme, request.URL.Host = "http", strings.TrimPrefix(r.URL, "http://")
		return http.DefaultTransport.RoundTrip(request)
	})
	r.vendors.Sleep = func(_ context.Context, d time.Duration) error {
		r.slept = append(r.slept, d)
		return nil
	}
	return r
}

func (r *rig) open(name string, fallback ...string) extensions.Model {
	model, _ := r.vendors.For(llm.Choice{Default: name, Fallback: fallback}).Open(extensions.Coding, "", &r.meter)
	return model
}

func eachAPI(t *testing.T, test func(t *testing.T, api, name string)) {
	for api, name := range map[string]string{"chat": "local/c", "responses": "openai/r", "anthropic": "anthropic/a", "gemini": "gemini/g"} {
		t.Run(api, func(t *testing.T) { test(t, api, name) })
	}
}

func ask(text string) extensions.Request {
	return extensions.Request{
		System:   "Be brief.",
		Tools:    []extensions.ToolDefinition{{Name: "look", Description: "Looks.", Parameters: json.RawMessage(`{"type":"object","properties":{"at":{"type":"string"}}}`)}},
		Messages: []extensions.Message{{Text: text}},
	}
}

// converse takes one turn and answers its calls.
func converse(t *testing.T, model extensions.Model, request *extensions.Request, result string) extensions.Response {
	t.Helper()
	response, err := model.Complete(t.Context(), *request)
	require.NoError(t, err)
	next := extensions.Message{Text: "Go on."}
	for _, call := range response.Calls {
		next.Results = append(next.Results, extensions.ToolResult{Call: call, Text: result})
	}
	request.Messages = append(request.Messages, response.Message, next)
	return response
}

func sequence(replies ...llmtest.Reply) func(llmtest.Call) llmtest.Reply {
	var n atomic.Int32
	return func(llmtest.Call) llmtest.Reply { return replies[min(int(n.Add(1)), len(replies))-1] }
}

func TestConversationWithReasoningAndTools(t *testing.T) {
	eachAPI(t, func(t *testing.T, api, name string) {
		first := llmtest.Use("look", `{"at":"é"}`).And("look", `{}`)
		first.Text, first.Reasoning = "Looking.", true
		r := newRig(t, llmtest.Turns(first, llmtest.Reply{Text: "Seen", Truncated: true}))
		model, request := r.open(name), ask("What is there?")

		response := converse(t, model, &request, "a cat")
		assert.Equal(t, "Looking.", response.Text)
		require.Len(t, response.Calls, 2)
		assert.JSONEq(t, `{"at":"é"}`, response.Calls[0].Arguments)
		assert.False(t, response.Truncated)
		response = converse(t, model, &request, "")
		assert.Equal(t, "Seen", response.Text)
		assert.Equal(t, name, response.Model)
		assert.True(t, response.Truncated)

		calls := r.Calls()
		assert.Equal(t, api, calls[1].API)
		assert.Equal(t, "Be brief.", calls[1].System)
		assert.Equal(t, []string{"look"}, calls[1].Tools)
		assert.Equal(t, "a cat", calls[1].Last().Results[1].Text)
		assert.Contains(t, calls[1].Body, `"at":{"type":"string"}`)
		assert.NotRegexp(t, "temperature|tool_choice|toolConfig", calls[1].Body)
		assert.EqualValues(t, calls[0].Input+calls[1].Input, r.meter.Spent().Input)
		assert.EqualValues(t, 10, r.meter.Spent().Output)
	})
}

func TestBrokenArgumentsAndEmptyTurnsLeaveAValidHistory(t *testing.T) {
	eachAPI(t, func(t *testing.T, api, name string) {
		r := newRig(t, sequence(llmtest.Use("look", `{"at": "unfini`), llmtest.Reply{}, llmtest.Say("Sorry.")))
		model, request := r.open(name), ask("Look.")
		if response := converse(t, model, &request, "broken JSON"); api != "gemini" {
			assert.Equal(t, `{"at": "unfini`, response.Calls[0].Arguments)
		}
		converse(t, model, &request, "")
		assert.Equal(t, "Sorry.", converse(t, model, &request, "").Text)
	})
}

func TestAFallbackTakesOverAConversation(t *testing.T) {
	eachAPI(t, func(t *testing.T, _, name string) {
		thought, down := llmtest.Use("look", `{}`), llmtest.Fail(503, "overloaded")
		thought.Reasoning = true
		r := newRig(t, sequence(thought, down, down, down, llmtest.Say("Here.")))
		model, request := r.open("anthropic/first", name), ask("Look.")
		converse(t, model, &request, "a cat")
		assert.Equal(t, name, converse(t, model, &request, "").Model)
		assert.Equal(t, []time.Duration{time.Second, 2 * time.Second}, r.slept)
	})
}

func TestRetries(t *testing.T) {
	ok := llmtest.Say("ok")
	for title, test := range map[string]struct {
		replies []llmtest.Reply
		slept   []time.Duration
		err     string
	}{
		"Retry-After":   {[]llmtest.Reply{{Status: 429, RetryAfter: "7"}, ok}, []time.Duration{7 * time.Second}, ""},
		"too long":      {[]llmtest.Reply{{Status: 429, RetryAfter: "90", Text: "slow down"}, ok}, nil, "429: slow down"},
		"a cut stream":  {[]llmtest.Reply{{Text: "o", Cut: true}, ok}, []time.Duration{time.Second}, ""},
		"no such model": {[]llmtest.Reply{llmtest.Fail(404, "no such model"), ok}, nil, "404: no such model"},
		"exhausted":     {[]llmtest.Reply{llmtest.Fail(500, "oops "+llmtest.Key)}, []time.Duration{time.Second, 2 * time.Second}, "500: oops [key]"},
	} {
		t.Run(title, func(t *testing.T) {
			eachAPI(t, func(t *testing.T, _, name string) {
				r := newRig(t, sequence(test.replies...))
				response, err := r.open(name).Complete(t.Context(), ask("Hello."))
				if test.err == "" {
					require.NoError(t, err)
					assert.Equal(t, "ok", response.Text)
				} else {
					assert.EqualError(t, err, name+": the vendor answered "+test.err)
				}
				assert.Equal(t, test.slept, r.slept)
			})
		})
	}
}

func TestAStalledStreamTimesOutAndIsPaidFor(t *testing.T) {
	eachAPI(t, func(t *testing.T, _, name string) {
		r := newRig(t, sequence(llmtest.Reply{Text: "o", Hold: make(chan struct{})}))
		r.vendors.Silence = 20 * time.Millisecond
		_, err := r.open(name).Complete(t.Context(), ask("Hello."))
		assert.ErrorContains(t, err, "sent nothing for 20ms")
		assert.Positive(t, r.meter.Spent().Input)
	})
}

func TestWhatAModelRefusesIsDroppedAndRemembered(t *testing.T) {
	eachAPI(t, func(t *testing.T, _, name string) {
		r := newRig(t, func(c llmtest.Call) llmtest.Reply {
			switch {
			case strings.Contains(c.Body, `"temperature"`):
				return llmtest.Fail(400, "Unsupported parameter: 'temperature' is not supported with this model.")
			case strings.Contains(c.Body, "17000"):
				return llmtest.Fail(400, "max_tokens is too large: 17000. This model supports at most 16384 completion tokens")
			}
			return llmtest.Say("ok")
		})
		request := ask("Hello.")
		request.Temperature, request.MaxTokens = new(0.0), 1000
		converse(t, r.open(name), &request, "")
		assert.Len(t, r.Calls(), 3)
		converse(t, r.open(name), &request, "")
		assert.Len(t, r.Calls(), 4)
		assert.Empty(t, r.slept)
	})
}

func TestEveryWordingOfAFullContext(t *testing.T) {
	for _, reply := range []llmtest.Reply{
		llmtest.Fail(400, "This model's maximum context length is 128000 tokens. However, your messages resulted in 130000 tokens."),
		llmtest.Fail(400, "Your input exceeds the context window of this model."),
		llmtest.Fail(400, "prompt is too long: 210000 tokens > 200000 maximum"),
		llmtest.Fail(400, "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000"),
		llmtest.Fail(400, "Input is too long for requested model."),
		llmtest.Fail(400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."),
		llmtest.Fail(500, "the request exceeds the available context size, try increasing it"),
		llmtest.Fail(413, "Request exceeds the maximum size"),
	} {
		eachAPI(t, func(t *testing.T, _, name string) {
			r := newRig(t, sequence(reply))
			_, err := r.open(name, "local/other").Complete(t.Context(), ask("Hello."))
			assert.ErrorIs(t, err, extensions.ErrContextFull)
			assert.Empty(t, r.slept)
		})
	}
}

func TestUnreportedUsageIsEstimatedAndTheBudgetHolds(t *testing.T) {
	eachAPI(t, func(t *testing.T, _, name string) {
		r := newRig(t, sequence(llmtest.Reply{Text: strings.Repeat("word", 100), NoUsage: true}))
		r.meter.Limit = 1000
		model, request := r.open(name), ask(strings.Repeat("word", 1000))
		converse(t, model, &request, "")
		assert.InDelta(t, 1000, r.meter.Spent().Input, 50)
		assert.GreaterOrEqual(t, r.meter.Spent().Output, int64(100))
		_, err := model.Complete(t.Context(), request)
		assert.ErrorIs(t, err, extensions.ErrOverBudget)
		assert.Len(t, r.Calls(), 1)
	})
}

func TestAWrongKeyIsNotRepeated(t *testing.T) {
	_, err := newRig(t, nil).open("stale/m").Complete(t.Context(), ask("Hello."))
	assert.EqualError(t, err, "stale/m: the vendor refused the API key (401); the operator must replace it")
}

func TestAPlaceholderKeyLeavesErrorsReadable(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "maximum context length", http.StatusBadRequest)
	}))
	defer server.Close()
	vendors := llm.New(environment(nil), []llm.Endpoint{{Name: "plain", URL: server.URL, Key: "x"}})
	model, _ := vendors.For(llm.Choice{Default: "plain/m"}).Open(extensions.Judging, "", &extensionstest.Meter{})
	_, err := model.Complete(t.Context(), ask("Hello."))
	assert.ErrorIs(t, err, extensions.ErrContextFull)
}

func TestAServerThatDoesNotStream(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"choices": [{"message": {"content": "Hi.", "tool_calls": [
			{"id": "a", "function": {"name": "look", "arguments": "{}"}},
			{"index": 1, "function": {"name": "look"}}]}}],
			"usage": {"prompt_tokens": 7, "completion_tokens": 3}}`)
	}))
	defer server.Close()
	var meter extensionstest.Meter
	vendors := llm.New(environment(nil), []llm.Endpoint{{Name: "plain", URL: server.URL}})
	model, _ := vendors.For(llm.Choice{Default: "plain/m"}).Open(extensions.Judging, "", &meter)
	response := converse(t, model, new(ask("Hello.")), "")
	assert.Equal(t, "Hi.", response.Text)
	assert.Equal(t, []extensions.ToolCall{{ID: "a", Name: "look", Arguments: "{}"}, {ID: "unnamed_1_1", Name: "look", Arguments: "{}"}}, response.Calls)
	assert.Equal(t, extensions.Usage{Input: 7, Output: 3}, meter.Spent())
}

// together sends six requests with one prefix at once.
func together(t *testing.T, model extensions.Model, prefix string) {
	var group sync.WaitGroup
	for i := range 6 {
		group.Go(func() {
			request := ask("")
			request.Messages = []extensions.Message{{Text: prefix, Shared: true}, {Text: fmt.Sprint("Criterion ", i)}}
			_, err := model.Complete(t.Context(), request)
			assert.NoError(t, err)
		})
	}
	group.Wait()
}

// allArrived is a script's signal that six calls are open at once.
func allArrived(reply func(signal chan struct{}) llmtest.Reply) func(llmtest.Call) llmtest.Reply {
	var n atomic.Int32
	signal := make(chan struct{})
	return func(llmtest.Call) llmtest.Reply {
		if n.Add(1) == 6 {
			close(signal)
		}
		return reply(signal)
	}
}

func TestALargePrefixIsPaidForOnceAndOthersFollowAtTheFirstToken(t *testing.T) {
	eachAPI(t, func(t *testing.T, _, name string) {
		r := newRig(t, allArrived(func(all chan struct{}) llmtest.Reply {
			return llmtest.Reply{Text: "ok", Delay: 20 * time.Millisecond, Hold: all}
		}))
		together(t, r.open(name), strings.Repeat("+ a line of the diff\n", 1000))
		spent := r.meter.Spent()
		assert.Less(t, float64(spent.Input-spent.Cached), 1.1*float64(r.Calls()[0].Input))
	})
}

func TestASmallPrefixNeverWaits(t *testing.T) {
	r := newRig(t, allArrived(func(all chan struct{}) llmtest.Reply { return llmtest.Reply{Text: "ok", Wait: all} }))
	together(t, r.open("local/m"), "a short diff")
	assert.Len(t, r.Calls(), 6)
}

func TestAGrowingConversationIsCached(t *testing.T) {
	eachAPI(t, func(t *testing.T, _, name string) {
		r := newRig(t, sequence(llmtest.Use("look", `{}`)))
		model, request := r.open(name), ask(strings.Repeat("task ", 1000))
		for range 20 {
			converse(t, model, &request, strings.Repeat("line ", 200))
		}
		spent := r.meter.Spent()
		assert.Less(t, float64(spent.Input-spent.Cached), 0.12*float64(spent.Input))
	})
}
