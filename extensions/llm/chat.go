package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// openAI is what OpenAI's two APIs have in common.
type openAI struct{ options []option.RequestOption }

func newOpenAI(a account, transport *http.Client) openAI {
	return openAI{[]option.RequestOption{
		option.WithBaseURL(a.url), option.WithAPIKey(a.key), option.WithHTTPClient(transport), option.WithMaxRetries(0),
	}}
}

func (o openAI) forward(ctx context.Context, r relayed) (response *http.Response, err error) {
	sdk := openai.Client{Options: o.options}
	err = sdk.Post(ctx, r.action, nil, &response, option.WithRequestBody("application/json", r.body))
	return response, err
}

// chat speaks Chat Completions, as every compatible server does.
type chat struct{ openAI }

func connectChat(a account, transport *http.Client) (client, error) {
	return chat{newOpenAI(a, transport)}, nil
}

// chatReasoning is what compatible servers add to a turn and want back.
type chatReasoning struct {
	Content string            `json:"content,omitempty"`
	Details []json.RawMessage `json:"details,omitempty"`
}

func (o chat) complete(ctx context.Context, c call) (turn, error) {
	service := openai.NewChatCompletionService(o.options...)
	stream := service.NewStreaming(ctx, chatParams(c), option.WithMiddleware(streamWholeAnswer))
	defer stream.Close()
	var (
		answer    turn
		reasoning chatReasoning
		finish    string
		places    = map[int64]int{}
	)
	for stream.Next() {
		chunk := stream.Current()
		c.saw(chunk.RawJSON())
		for _, choice := range chunk.Choices {
			finish = cmp.Or(choice.FinishReason, finish)
			answer.Text += choice.Delta.Content + choice.Delta.Refusal
			delta := gjson.Parse(choice.Delta.RawJSON())
			reasoning.Content += delta.Get("reasoning_content").Str
			for _, detail := range delta.Get("reasoning_details").Array() {
				reasoning.Details = append(reasoning.Details, json.RawMessage(detail.Raw))
			}
			for _, piece := range choice.Delta.ToolCalls {
				// Some servers give every call the same index.
				at, ok := places[piece.Index]
				if !ok || piece.ID != "" && piece.ID != answer.Calls[at].ID {
					at, places[piece.Index] = len(answer.Calls), len(answer.Calls)
					answer.Calls = append(answer.Calls, extensions.ToolCall{ID: piece.ID})
				}
				answer.Calls[at].Name = cmp.Or(answer.Calls[at].Name, piece.Function.Name)
				answer.Calls[at].Arguments += piece.Function.Arguments
			}
		}
	}
	if finish == "" || stream.Err() != nil {
		return answer, cmp.Or(stream.Err(), errCutShort)
	}
	answer.native, answer.truncated = reasoning, finish == "length"
	return answer, nil
}

func chatParams(c call) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{Model: c.model, MaxCompletionTokens: openai.Int(int64(c.MaxTokens))}
	if c.without&streamedUsage == 0 {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
	}
	if c.Temperature != nil {
		params.Temperature = openai.Float(*c.Temperature)
	}
	for _, tool := range c.Tools {
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(param.Override[openai.FunctionDefinitionParam](functionOf(tool))))
	}
	if c.System != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(c.System))
	}
	for _, message := range c.Messages {
		for _, result := range message.Results {
			params.Messages = append(params.Messages, openai.ToolMessage(resultText(result), result.Call.ID))
		}
		if message.FromModel {
			params.Messages = append(params.Messages, chatTurn(c, message))
		} else if message.Text != "" {
			params.Messages = append(params.Messages, openai.UserMessage(message.Text))
		}
	}
	return params
}

// function is a tool's definition, with its schema's properties in their own order.
type function struct {
	Type        string          `json:"type,omitempty"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	Strict      *bool           `json:"strict,omitempty"`
}

func functionOf(tool extensions.ToolDefinition) function {
	if len(tool.Parameters) == 0 {
		tool.Parameters = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return function{Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters}
}

func chatTurn(c call, message extensions.Message) openai.ChatCompletionMessageParamUnion {
	said := openai.AssistantMessage(message.Text)
	for _, use := range message.Calls {
		said.OfAssistant.ToolCalls = append(said.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID:       use.ID,
				Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: use.Name, Arguments: acceptable(use.Arguments)},
			},
		})
	}
	switch reasoning, _ := nativeOf[chatReasoning](c, message); {
	case len(reasoning.Details) > 0:
		said.OfAssistant.SetExtraFields(map[string]any{"reasoning_details": reasoning.Details})
	case reasoning.Content != "":
		said.OfAssistant.SetExtraFields(map[string]any{"reasoning_content": reasoning.Content})
	}
	return said
}

// streamWholeAnswer makes one chunk of the answer of a server that does not stream.
func streamWholeAnswer(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	response, err := next(request)
	if err != nil || streams(response) {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBody))
	if err != nil {
		return nil, err
	}
	chunk := string(body)
	if gjson.Valid(chunk) {
		whole := gjson.Get(chunk, "@ugly")
		chunk, _ = sjson.SetRaw(whole.Raw, "choices.0.delta", cmp.Or(whole.Get("choices.0.message").Raw, "{}"))
		if whole.Get("choices.0.message").Exists() {
			chunk, _ = sjson.Set(chunk, "choices.0.finish_reason", cmp.Or(whole.Get("choices.0.finish_reason").Str, "stop"))
		}
		chunk = "data: " + chunk + "\n\n"
	}
	response.Body = io.NopCloser(strings.NewReader(chunk))
	return response, nil
}

func streams(response *http.Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
}
