package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/sjson"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// responder speaks OpenAI's Responses API. OpenAI stores nothing: the reasoning
// travels with the conversation, sealed.
type responder struct{ openAI }

func connectResponses(a account, transport *http.Client) (client, error) {
	return responder{newOpenAI(a, transport)}, nil
}

func (o responder) complete(ctx context.Context, c call) (turn, error) {
	service := responses.NewResponseService(o.options...)
	stream := service.NewStreaming(ctx, responsesParams(c))
	defer stream.Close()
	for stream.Next() {
		event := stream.Current()
		c.saw(event.RawJSON())
		switch event.Type {
		case "response.completed", "response.incomplete":
			return responsesTurn(event.Response), nil
		case "response.failed":
			return turn{}, errors.New(event.Response.Error.RawJSON())
		case "error":
			return turn{}, errors.New(event.RawJSON())
		}
	}
	return turn{}, cmp.Or(stream.Err(), errCutShort)
}

func responsesTurn(response responses.Response) turn {
	answer := turn{truncated: response.Status == responses.ResponseStatusIncomplete}
	answer.Text = response.OutputText()
	var items []json.RawMessage
	sendable := 0
	for _, item := range response.Output {
		raw := item.RawJSON()
		if item.Type == "function_call" {
			use := item.AsFunctionCall()
			answer.Calls = append(answer.Calls, extensions.ToolCall{ID: use.CallID, Name: use.Name, Arguments: use.Arguments})
			raw, _ = sjson.Set(raw, "arguments", acceptable(use.Arguments))
		}
		// Reasoning is refused without the item that followed it.
		if items = append(items, json.RawMessage(raw)); item.Type != "reasoning" {
			sendable = len(items)
		}
	}
	answer.native = items[:sendable]
	return answer
}

func responsesParams(c call) responses.ResponseNewParams {
	params := responses.ResponseNewParams{
		Model: c.model, Instructions: openai.String(c.System),
		MaxOutputTokens: openai.Int(int64(c.MaxTokens)), Store: openai.Bool(false),
	}
	if c.without&sealedReasoning == 0 {
		params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	}
	if c.Temperature != nil {
		params.Temperature = openai.Float(*c.Temperature)
	}
	for _, tool := range c.Tools {
		definition := functionOf(tool)
		// A strict schema would make every optional argument required.
		definition.Type, definition.Strict = "function", new(false)
		params.Tools = append(params.Tools, param.Override[responses.ToolUnionParam](definition))
	}
	for _, message := range c.Messages {
		params.Input.OfInputItemList = append(params.Input.OfInputItemList, responsesItems(c, message)...)
	}
	return params
}

func responsesItems(c call, message extensions.Message) (items []responses.ResponseInputItemUnionParam) {
	if own, ok := nativeOf[[]json.RawMessage](c, message); ok {
		for _, item := range own {
			items = append(items, param.Override[responses.ResponseInputItemUnionParam](item))
		}
		return items
	}
	for _, result := range message.Results {
		output := responses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String(result.Call.ID)}
		output.Output.OfString = openai.String(resultText(result))
		items = append(items, responses.ResponseInputItemUnionParam{OfFunctionCallOutput: &output})
	}
	role := responses.EasyInputMessageRoleUser
	if message.FromModel {
		role = responses.EasyInputMessageRoleAssistant
	}
	if message.Text != "" {
		items = append(items, responses.ResponseInputItemParamOfMessage(message.Text, role))
	}
	for _, use := range message.Calls {
		items = append(items, responses.ResponseInputItemParamOfFunctionCall(acceptable(use.Arguments), use.ID, use.Name))
	}
	return items
}
