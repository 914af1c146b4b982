package llm_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
)

const hello = `"messages":[{"role":"user","content":"Hello."}]`

func post(relay extensions.Relay, path, body string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+relay.Token)
	relay.Handler.ServeHTTP(answer, request)
	return answer
}

func (r *rig) relay(ctx context.Context, t *testing.T, name string) extensions.Relay {
	relay, err := r.open(name).Relay(ctx)
	require.NoError(t, err)
	return relay
}

func TestTheRelayPinsTheModelAndCounts(t *testing.T) {
	eachAPI(t, func(t *testing.T, api, name string) {
		for _, stream := range []bool{true, false} {
			r := newRig(t, sequence(llmtest.Say("Twelve bytes")))
			relay := r.relay(t.Context(), t, name)
			path := map[string]string{
				"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages?beta=true",
				"gemini": "/v1beta/models/dear:" + map[bool]string{true: "streamGenerateContent?alt=sse", false: "generateContent"}[stream],
			}[api]
			body := fmt.Sprintf(`{"model":"dear","model":"dear","models":["dear"],"stream":%t,%s,"input":"Hello.","contents":[{"parts":[{"text":"Hello."}]}]}`, stream, hello)

			answer := post(relay, path, body)
			require.Equal(t, http.StatusOK, answer.Code, answer.Body)
			assert.Contains(t, answer.Body.String(), "Twelve bytes")
			assert.Equal(t, stream, strings.Contains(answer.Body.String(), "data: "))
			call := r.Calls()[0]
			assert.Equal(t, relay.Model, call.Model)
			assert.NotContains(t, call.Body, "dear")
			assert.Equal(t, extensions.Usage{Input: int64(call.Input), Output: 4}, r.meter.Spent())

			assert.JSONEq(t, `{"text":"Twelve bytes"}`, post(relay, "/complete", `{"prompt":"Hello."}`).Body.String())
			r.meter.Limit = 1
			assert.Equal(t, http.StatusPaymentRequired, post(relay, path, body).Code)
			assert.Equal(t, http.StatusPaymentRequired, post(relay, "/complete", `{"prompt":"Hello."}`).Code)
			assert.Len(t, r.Calls(), 2)
		}
	})
}

func TestWhatTheRelayRefuses(t *testing.T) {
	r := newRig(t, sequence(llmtest.Say("ok")))
	for _, test := range []struct {
		model, path, fields string
		status              int
	}{
		{"anthropic/a", "/v1/files", hello, 404},
		{"anthropic/a", "/v1/messages/batches", hello, 404},
		{"anthropic/a", "/v1/responses", hello, 404},
		{"gemini/g", "/v1beta/models/g:batchGenerateContent", hello, 404},
		{"anthropic/a", "/complete", hello, 400},
		{"anthropic/a", "/v1/messages", `"broken`, 400},
		{"anthropic/a", "/v1/messages", `"tools":[{"type":"web_fetch_20250910","name":"web_fetch"}]`, 400},
		{"anthropic/a", "/v1/messages", `"mcp_servers":[{"name":"x"}]`, 400},
		{"anthropic/a", "/v1/messages", `"messages":[{"content":[{"type":"image","source":{"type":"url","url":"` + r.URL + `"}}]}]`, 400},
		{"openai/r", "/v1/responses", `"tools":[{"type":"function","type":"web_search"}]`, 400},
		{"openai/r", "/v1/responses", `"input":[{"tools":[{"type":"namespace","tools":[{"type":"mcp"}]}]}]`, 400},
		{"openai/r", "/v1/responses", `"input":[{"content":[{"type":"input_file","file_id":"file-1"}]}]`, 400},
		{"openai/r", "/v1/responses", `"input":[{"type":"item_reference","id":"msg_1"}]`, 400},
		{"local/c", "/v1/chat/completions", `"web_search_options":{}`, 400},
		{"gemini/g", "/v1beta/models/g:generateContent", `"tools":[{"functionDeclarations":[],"googleSearch":{}}]`, 400},
	} {
		answer := post(r.relay(t.Context(), t, test.model), test.path, "{"+test.fields+"}")
		assert.Equal(t, test.status, answer.Code, test)
		assert.NotContains(t, answer.Body.String(), "must be JSON with a model", "the relay refuses it, not the vendor")
	}
	assert.Empty(t, r.Calls())

	own := `{"tools":[{"name":"WebFetch","input_schema":{"properties":{"url":{}}}}],"messages":[
		{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"WebFetch","input":{"url":"a page"}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"1"}]}]}`
	assert.Equal(t, http.StatusOK, post(r.relay(t.Context(), t, "anthropic/a"), "/v1/messages", own).Code, "a client's own tool")
}

func TestTheRelayNeedsItsTokenAndDiesWithTheRun(t *testing.T) {
	ctx, end := context.WithCancel(t.Context())
	defer end()
	r := newRig(t, func(llmtest.Call) llmtest.Reply {
		end()
		return llmtest.Reply{Wait: make(chan struct{})}
	})
	relay := r.relay(ctx, t, "anthropic/a")
	for _, token := range []string{"", llmtest.Key, r.relay(ctx, t, "anthropic/a").Token} {
		assert.Equal(t, http.StatusUnauthorized, post(extensions.Relay{Handler: relay.Handler, Token: token}, "/v1/messages", "{"+hello+"}").Code)
	}
	assert.Equal(t, http.StatusBadGateway, post(relay, "/v1/messages", "{"+hello+"}").Code, "a request under way ends")
	assert.Positive(t, r.meter.Spent().Input)
	assert.Equal(t, http.StatusUnauthorized, post(relay, "/v1/messages", "{"+hello+"}").Code)
}

func TestTheRelayPassesOnAVendorsErrorWithoutTheKey(t *testing.T) {
	r := newRig(t, sequence(llmtest.Reply{Status: 429, RetryAfter: "3", Text: "slow down, " + llmtest.Key}))
	answer := post(r.relay(t.Context(), t, "anthropic/a"), "/v1/messages", "{"+hello+"}")
	assert.Equal(t, http.StatusTooManyRequests, answer.Code)
	assert.Equal(t, "3", answer.Header().Get("Retry-After"))
	assert.Contains(t, answer.Body.String(), "slow down, [key]")
}
