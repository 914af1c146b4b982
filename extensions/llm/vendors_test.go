package llm_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/extensionstest"
	"github.com/snodo-bot/snodo-bot/extensions/llm"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
)

func environment(variables map[string]string) func(string) string {
	return func(name string) string { return variables[name] }
}

func TestCheck(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "not ours to read")
	vendors := llm.New(environment(map[string]string{"ANTHROPIC_API_KEY": "k", "GOOGLE_API_KEY": "k"}), []llm.Endpoint{
		{Name: "ollama", URL: "http://127.0.0.1/v1"}, {Name: "router", URL: "http://127.0.0.1/v1", KeyEnv: "ROUTER_KEY"}, {Name: "bare", URL: "localhost:80"},
	})
	for model, want := range map[string]string{
		"claude-x": "", "google/gemini-x": "", "ollama/qwen:7b": "",
		"":           "set SNODO_MODEL",
		"gpt-5":      `model "openai/gpt-5": OPENAI_API_KEY is not set`,
		"antropic/x": `did you mean "anthropic"`,
		"llama":      "write it as vendor/model",
		"router/a/b": "ROUTER_KEY is not set",
		"bare/m":     "must start with http",
		"bedrock/m":  "AWS_REGION is not set",
		"vertex/m":   "GOOGLE_CLOUD_PROJECT is not set",
	} {
		if err := vendors.Check(model); want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestARepositoryGetsOnlyTheModelsMadeAvailable(t *testing.T) {
	models := newRig(t, nil).vendors.For(llm.Choice{Default: "claude-big", Judging: "openai/small", Available: []string{"gemini/*", "local/*", "bedrock/*"}})
	for requested, want := range map[string]string{
		"":                      "openai/small",
		"anthropic/claude-big":  "anthropic/claude-big",
		"claude-cli/claude-big": "anthropic/claude-big",
		"gemini-pro":            "gemini/gemini-pro",
		"local/meta/llama":      "local/meta/llama",
		"gpt-dear":              "", "bedrock/no-region": "", "gemini/../files": "", "gemini/x?y": "",
	} {
		model, substituted := models.Open(extensions.Judging, requested, nil)
		if assert.Equal(t, want == "", substituted, requested); substituted {
			want = "openai/small"
		}
		assert.Equal(t, want, model.Name())
	}
	coder, _ := models.Open(extensions.Coding, "", nil)
	assert.Equal(t, "anthropic/claude-big", coder.Name())

	none, _ := newRig(t, nil).vendors.For(llm.Choice{}).Open(extensions.Coding, "", nil)
	_, err := none.Complete(t.Context(), ask("Hello."))
	assert.ErrorContains(t, err, "no model is configured")
}

// The clouds' requests never leave the process: the transport notes where each
// was bound, and has the scripted server answer it.
func TestCloudsUseTheirOwnIdentity(t *testing.T) {
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"google-token","expires_in":3600}`)
	}))
	defer tokens.Close()
	identity := filepath.Join(t.TempDir(), "identity.json")
	require.NoError(t, os.WriteFile(identity, fmt.Appendf(nil, `{"type":"authorized_user","refresh_token":"r","token_uri":%q}`, tokens.URL), 0o600))
	for name, value := range map[string]string{
		"GOOGLE_APPLICATION_CREDENTIALS": identity, "AWS_ACCESS_KEY_ID": "aws-id", "AWS_SECRET_ACCESS_KEY": "secret",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "", "AWS_BEARER_TOKEN_BEDROCK": "", "HOME": t.TempDir(),
	} {
		t.Setenv(name, value)
	}
	const vertex, claude = "https://aiplatform.googleapis.com/%s/projects/p/locations/global/publishers/%s", "/v1/messages"
	for name, want := range map[string]struct{ url, authorization, path string }{
		"bedrock/claude-x": {"https://bedrock-runtime.eu-west-1.amazonaws.com/model/claude-x/invoke-with-response-stream", "AWS4-HMAC-SHA256 Credential=aws-id/", claude},
		"vertex/claude-x":  {fmt.Sprintf(vertex, "v1", "anthropic/models/claude-x:streamRawPredict"), "Bearer google-token", claude},
		"vertex/gemini-x":  {fmt.Sprintf(vertex, "v1beta1", "google/models/gemini-x:streamGenerateContent?alt=sse"), "Bearer google-token", "/v1beta/models/gemini-x:streamGenerateContent"},
	} {
		t.Run(name, func(t *testing.T) {
			server := llmtest.New(sequence(llmtest.Say("From the cloud.")))
			defer server.Close()
			vendors := llm.New(environment(map[string]string{"AWS_REGION": "eu-west-1", "GOOGLE_CLOUD_PROJECT": "p"}), nil)
			vendors.Transport = roundTrip(func(request *http.Request) (*http.Response, error) {
				assert.Equal(t, want.url, request.URL.String())
				assert.Contains(t, request.Header.Get("Authorization"), want.authorization)
				body, _ := io.ReadAll(request.Body)
				local, _ := http.NewRequest(http.MethodPost, server.URL+want.path, strings.NewReader(`{"model":"m","stream":true,`+string(body[1:])))
				local.Header.Set("X-Api-Key", llmtest.Key)
				response, err := http.DefaultClient.Do(local)
				if err == nil && strings.HasPrefix(name, "bedrock") {
					reframeForBedrock(t, response)
				}
				return response, err
			})
			var meter extensionstest.Meter
			model, _ := vendors.For(llm.Choice{Default: name}).Open(extensions.Coding, "", &meter)
			assert.Equal(t, "From the cloud.", converse(t, model, new(ask("Hello.")), "").Text)

			relay, err := model.Relay(t.Context())
			require.NoError(t, err)
			assert.Contains(t, post(relay, want.path, `{"stream":true,"contents":[{"parts":[{"text":"Hello."}]}],`+hello+`}`).Body.String(), "From the cloud.")
			assert.EqualValues(t, 8, meter.Spent().Output)
		})
	}
}

func reframeForBedrock(t *testing.T, response *http.Response) {
	defer response.Body.Close()
	events, _ := io.ReadAll(response.Body)
	var frames bytes.Buffer
	for line := range bytes.Lines(events) {
		if event, ok := bytes.CutPrefix(bytes.TrimSpace(line), []byte("data: ")); ok {
			require.NoError(t, eventstream.NewEncoder().Encode(&frames, eventstream.Message{
				Headers: eventstream.Headers{{Name: ":message-type", Value: eventstream.StringValue("event")}, {Name: ":event-type", Value: eventstream.StringValue("chunk")}},
				Payload: fmt.Appendf(nil, `{"bytes":%q}`, base64.StdEncoding.EncodeToString(event)),
			}))
		}
	}
	response.Header.Set("Content-Type", "application/vnd.amazon.eventstream")
	response.Body = io.NopCloser(&frames)
}
