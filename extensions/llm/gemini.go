package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"google.golang.org/genai"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// foreignThought is what Google asks for on a call that another model made.
const foreignThought = "skip_thought_signature_validator"

// gemini speaks Google's API, directly or through Vertex.
type gemini struct {
	sdk *genai.Client
	// models is the URL under which the models are.
	models string
}

func connectGemini(a account, transport *http.Client) (client, error) {
	sdk, err := genai.NewClient(context.Background(), &genai.ClientConfig{
		Backend: genai.BackendGeminiAPI, APIKey: a.key, HTTPClient: transport,
		HTTPOptions: genai.HTTPOptions{BaseURL: a.url, APIVersion: "v1beta"},
	})
	if err != nil {
		return nil, faultOf(err, a.key)
	}
	return gemini{sdk, strings.TrimSuffix(a.url, "/") + "/v1beta/models/"}, nil
}

func (g gemini) forward(ctx context.Context, r relayed) (*http.Response, error) {
	url := g.models + r.model + ":" + r.action
	if r.action == "streamGenerateContent" {
		url += "?alt=sse"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	config := g.sdk.ClientConfig()
	request.Header.Set("Content-Type", "application/json")
	if config.APIKey != "" {
		request.Header.Set("X-Goog-Api-Key", config.APIKey)
	}
	return config.HTTPClient.Do(request)
}

func (g gemini) complete(ctx context.Context, c call) (turn, error) {
	var (
		parts  []*genai.Part
		finish genai.FinishReason
	)
	for chunk, err := range g.sdk.Models.GenerateContentStream(ctx, c.model, geminiContents(c), geminiConfig(c)) {
		if err != nil {
			return turn{}, err
		}
		event, _ := json.Marshal(chunk)
		c.saw(string(event))
		if feedback := chunk.PromptFeedback; feedback != nil && feedback.BlockReason != "" {
			return turn{}, &fault{status: http.StatusBadRequest, body: "the prompt was blocked: " + string(feedback.BlockReason)}
		}
		for _, candidate := range chunk.Candidates {
			if finish = cmp.Or(candidate.FinishReason, finish); candidate.Content != nil {
				parts = append(parts, candidate.Content.Parts...)
			}
		}
	}
	if finish == "" {
		return turn{}, errCutShort
	}
	answer := turn{truncated: finish == genai.FinishReasonMaxTokens}
	var kept []*genai.Part
	for _, part := range parts {
		if use := part.FunctionCall; use != nil {
			arguments, _ := json.Marshal(use.Args)
			answer.Calls = append(answer.Calls, extensions.ToolCall{ID: use.ID, Name: use.Name, Arguments: acceptable(string(arguments))})
		} else if !part.Thought {
			answer.Text += part.Text
		}
		// A part with no content is refused in a history.
		if part.FunctionCall != nil || part.Text != "" {
			kept = append(kept, part)
		}
	}
	answer.native = kept
	return answer, nil
}

func geminiConfig(c call) *genai.GenerateContentConfig {
	config := &genai.GenerateContentConfig{MaxOutputTokens: int32(c.MaxTokens)}
	if c.System != "" {
		config.SystemInstruction = genai.NewContentFromText(c.System, genai.RoleUser)
	}
	if c.Temperature != nil {
		config.Temperature = new(float32(*c.Temperature))
	}
	var functions []*genai.FunctionDeclaration
	for _, tool := range c.Tools {
		functions = append(functions, &genai.FunctionDeclaration{
			Name: tool.Name, Description: tool.Description, ParametersJsonSchema: functionOf(tool).Parameters,
		})
	}
	if len(functions) > 0 {
		config.Tools = []*genai.Tool{{FunctionDeclarations: functions}}
	}
	return config
}

func geminiContents(c call) (contents []*genai.Content) {
	for _, message := range c.Messages {
		role, parts := genai.RoleUser, geminiParts(c, message)
		if message.FromModel {
			role = genai.RoleModel
		}
		if len(parts) > 0 {
			contents = append(contents, &genai.Content{Role: role, Parts: parts})
		}
	}
	return contents
}

func geminiParts(c call, message extensions.Message) (parts []*genai.Part) {
	if own, ok := nativeOf[[]*genai.Part](c, message); ok {
		return own
	}
	for _, result := range message.Results {
		field := "output"
		if result.Failed {
			field = "error"
		}
		part := genai.NewPartFromFunctionResponse(result.Call.Name, map[string]any{field: result.Text})
		part.FunctionResponse.ID = geminiID(result.Call)
		parts = append(parts, part)
	}
	if message.Text != "" {
		parts = append(parts, genai.NewPartFromText(message.Text))
	}
	for _, use := range message.Calls {
		function := &genai.FunctionCall{ID: geminiID(use), Name: use.Name}
		_ = json.Unmarshal([]byte(use.Arguments), &function.Args) // broken ones stay empty
		parts = append(parts, &genai.Part{FunctionCall: function, ThoughtSignature: []byte(foreignThought)})
	}
	return parts
}

func geminiID(use extensions.ToolCall) string {
	if strings.HasPrefix(use.ID, ownID) {
		return ""
	}
	return use.ID
}
