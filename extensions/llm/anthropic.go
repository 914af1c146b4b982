package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
	"github.com/tidwall/sjson"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// claude speaks Anthropic's Messages API, directly or through a cloud.
type claude struct{ options []option.RequestOption }

func newClaude(transport *http.Client, options ...option.RequestOption) claude {
	return claude{append([]option.RequestOption{option.WithHTTPClient(transport), option.WithMaxRetries(0)}, options...)}
}

func connectAnthropic(a account, transport *http.Client) (client, error) {
	return newClaude(transport, option.WithBaseURL(a.url), option.WithAPIKey(a.key)), nil
}

func (a claude) forward(ctx context.Context, r relayed) (response *http.Response, err error) {
	options := []option.RequestOption{option.WithRequestBody("application/json", r.body)}
	for _, beta := range r.header.Values("Anthropic-Beta") {
		options = append(options, option.WithHeaderAdd("Anthropic-Beta", beta))
	}
	sdk := anthropic.Client{Options: a.options}
	err = sdk.Post(ctx, "v1/"+r.action, nil, &response, options...)
	return response, err
}

func (a claude) complete(ctx context.Context, c call) (turn, error) {
	service := anthropic.NewMessageService(a.options...)
	stream := service.NewStreaming(ctx, claudeParams(c))
	defer stream.Close()
	var message anthropic.Message
	// The SDK discards arguments that are broken, and the model should be told of them.
	arguments := map[int]string{}
	for stream.Next() {
		event := stream.Current()
		c.saw(event.RawJSON())
		arguments[int(event.Index)] += event.Delta.PartialJSON
		if err := message.Accumulate(event); err != nil {
			return turn{}, err
		}
	}
	switch {
	case stream.Err() != nil || message.StopReason == "":
		return turn{}, cmp.Or(stream.Err(), errCutShort)
	case message.StopReason == anthropic.StopReasonModelContextWindowExceeded:
		return turn{}, errors.New("the answer outgrew the context window")
	}
	answer := turn{truncated: message.StopReason == anthropic.StopReasonMaxTokens}
	var blocks []json.RawMessage
	for i, block := range message.Content {
		raw := block.RawJSON()
		answer.Text += block.Text
		if block.Type == "tool_use" {
			use := extensions.ToolCall{ID: block.ID, Name: block.Name, Arguments: cmp.Or(arguments[i], string(block.Input))}
			answer.Calls = append(answer.Calls, use)
			raw, _ = sjson.SetRaw(raw, "input", acceptable(use.Arguments))
		}
		if block.Type != "text" || strings.TrimSpace(block.Text) != "" {
			blocks = append(blocks, json.RawMessage(raw))
		}
	}
	if answer.Text != "" || len(answer.Calls) > 0 {
		answer.native = blocks
	}
	return answer, nil
}

func claudeParams(c call) anthropic.MessageNewParams {
	params := anthropic.MessageNewParams{Model: c.model, MaxTokens: int64(c.MaxTokens)}
	if c.System != "" {
		params.System = []anthropic.TextBlockParam{{Text: c.System}}
	}
	if c.Temperature != nil {
		params.SetExtraFields(map[string]any{"temperature": *c.Temperature})
	}
	for _, tool := range c.Tools {
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: tool.Name, Description: anthropic.String(tool.Description),
			InputSchema: param.Override[anthropic.ToolInputSchemaParam](functionOf(tool).Parameters),
		}})
	}
	var shared, ends []*anthropic.CacheControlEphemeralParam
	for _, message := range c.Messages {
		blocks := claudeBlocks(c, message)
		switch {
		case len(blocks) == 0:
		case message.FromModel:
			params.Messages = append(params.Messages, anthropic.NewAssistantMessage(blocks...))
		default:
			params.Messages = append(params.Messages, anthropic.NewUserMessage(blocks...))
			if mark := blocks[len(blocks)-1].GetCacheControl(); message.Shared {
				shared = append(shared, mark)
			} else if len(c.Tools) > 0 {
				ends = append(ends, mark)
			}
		}
	}
	// Four marks are allowed. The end of this request writes the cache for the
	// next, and the end of the one before reads it however long the turn between.
	for _, mark := range slices.Concat(shared[max(0, len(shared)-2):], ends[max(0, len(ends)-2):]) {
		*mark = anthropic.NewCacheControlEphemeralParam()
	}
	return params
}

func claudeBlocks(c call, message extensions.Message) (blocks []anthropic.ContentBlockParamUnion) {
	if own, ok := nativeOf[[]json.RawMessage](c, message); ok {
		for _, block := range own {
			blocks = append(blocks, param.Override[anthropic.ContentBlockParamUnion](block))
		}
		return blocks
	}
	for _, result := range message.Results {
		blocks = append(blocks, anthropic.NewToolResultBlock(result.Call.ID, cmp.Or(result.Text, resultText(result)), result.Failed))
	}
	if strings.TrimSpace(message.Text) != "" {
		blocks = append(blocks, anthropic.NewTextBlock(message.Text))
	}
	for _, use := range message.Calls {
		blocks = append(blocks, anthropic.NewToolUseBlock(use.ID, json.RawMessage(acceptable(use.Arguments)), use.Name))
	}
	return blocks
}
