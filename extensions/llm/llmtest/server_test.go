package llmtest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
)

func post(t *testing.T, url, key, messages string) string {
	request, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(`{"model":"m","messages":[`+messages+`]}`))
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.Status + string(body)
}

func TestItRefusesWhatVendorsRefuse(t *testing.T) {
	thought := llmtest.Use("look", "{}")
	thought.Reasoning = true
	server := llmtest.New(llmtest.Turns(thought))
	defer server.Close()
	url := server.URL + "/v1/chat/completions"
	const user, result = `{"role":"user","content":"Hi."}`, `,{"role":"tool","tool_call_id":"call_1_0","content":"x"}`
	call := func(arguments string) string {
		return `,{"role":"assistant","tool_calls":[{"id":"call_1_0","function":{"name":"look","arguments":"` + arguments + `"}}]}`
	}
	assert.Regexp(t, "^401", post(t, url, "wrong", user))
	assert.Regexp(t, "^400.*has no result", post(t, url, llmtest.Key, user+call("{}")+","+user))
	assert.Regexp(t, "^400.*answers no tool call", post(t, url, llmtest.Key, user+result))
	assert.Regexp(t, "^400.*not a JSON object", post(t, url, llmtest.Key, user+call("{")+result))
	assert.Regexp(t, "^200.*call_1_0", post(t, url, llmtest.Key, user))
	assert.Regexp(t, "^400.*reasoning .* is missing", post(t, url, llmtest.Key, user+call("{}")+result))
}

func TestTheCacheServesAMarkedPrefixOnceItsResponseHasBegun(t *testing.T) {
	arrived, begin, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	server := llmtest.New(func(c llmtest.Call) llmtest.Reply {
		if !strings.HasSuffix(c.Text(), "first") {
			return llmtest.Say("ok")
		}
		close(arrived)
		return llmtest.Reply{Wait: begin}
	})
	defer server.Close()
	send := func(mark, last string) {
		post(t, server.URL+"/v1/messages", llmtest.Key,
			`{"role":"user","content":[{"type":"text","text":"`+strings.Repeat("word", 2000)+`"`+mark+`},{"type":"text","text":"`+last+`"}]}`)
	}
	send("", "unmarked")
	go func() { send(`,"cache_control":{"type":"ephemeral"}`, "first"); close(done) }()
	<-arrived
	send("", "too early")
	close(begin)
	<-done
	send("", "in time")

	var cached []int
	for _, call := range server.Calls() {
		cached = append(cached, call.Cached)
	}
	assert.Equal(t, []int{0, 0, 0, 2000}, cached)
}
