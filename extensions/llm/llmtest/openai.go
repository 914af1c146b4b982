package llmtest

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/snodo-bot/snodo-bot/extensions"
)

func readChat(c *Call, body gjson.Result) {
	for _, message := range body.Get("messages").Array() {
		readRole(c, message)
		for _, call := range message.Get("tool_calls").Array() {
			c.add(called(call.Get("id"), call.Get("function.name"), call.Get("function.arguments").Str), true)
		}
	}
}

func readRole(c *Call, message gjson.Result) {
	switch role, text := message.Get("role").Str, prose(message.Get("content")); role {
	case "system", "developer":
		c.System += text
	case "tool":
		c.add(answered(message.Get("tool_call_id"), text, false), true)
	case "user", "assistant":
		c.add(extensions.Message{FromModel: role == "assistant", Text: text}, true)
	}
}

func writeChat(a answer) (events []string, whole string) {
	message := fill(`{"role":"assistant","content":%v`, a.Text)
	if a.Reasoning {
		message += fill(`,"reasoning_content":%v`, a.signature)
	}
	head := fill(`{"id":%v,"created":1,"model":%v,`, "chatcmpl-"+a.id, a.to.Model)
	chunk := func(delta string, finish any) {
		events = append(events, head+fill(`"object":"chat.completion.chunk","choices":[{"index":0,"delta":%v,"finish_reason":%v}]}`, raw(delta), finish))
	}
	chunk(message+"}", nil)
	var calls []string
	for i, call := range a.Calls {
		const opening = `{"index":%v,"id":%v,"type":"function","function":{"name":%v,"arguments":%v}}`
		calls = append(calls, fill(opening, i, call.ID, call.Name, call.Arguments))
		chunk(fill(`{"tool_calls":[`+opening+`]}`, i, call.ID, call.Name, ""), nil)
		chunk(fill(`{"tool_calls":[{"index":%v,"function":{"arguments":%v}}]}`, i, call.Arguments), nil)
	}
	finish := a.ending("stop", "tool_calls", "length")
	chunk("{}", finish)
	usage := a.usage(`{"prompt_tokens":%v,"completion_tokens":%v,"total_tokens":%v,"prompt_tokens_details":{"cached_tokens":%v}}`,
		a.to.Input, a.output, a.to.Input+a.output, a.to.Cached)
	if gjson.Get(a.to.Body, "stream_options.include_usage").Bool() {
		events = append(events, head+fill(`"object":"chat.completion.chunk","choices":[],"usage":%v}`, usage))
	}
	return append(events, "[DONE]"), head + fill(
		`"object":"chat.completion","choices":[{"index":0,"message":%v,"tool_calls":%v},"finish_reason":%v}],"usage":%v}`,
		raw(message), list(calls), finish, usage)
}

func readResponses(c *Call, body gjson.Result) {
	c.System = body.Get("instructions").Str
	for _, item := range body.Get("input").Array() {
		switch kind := item.Get("type").Str; {
		case item.Type == gjson.String:
			c.add(extensions.Message{Text: item.Str}, true)
		case kind == "function_call":
			c.add(called(item.Get("call_id"), item.Get("name"), item.Get("arguments").Str), true)
		case kind == "function_call_output":
			c.add(answered(item.Get("call_id"), prose(item.Get("output")), false), true)
		default:
			readRole(c, item)
		}
	}
}

func writeResponses(a answer) (events []string, whole string) {
	var items []string
	emit := func(kind, fields string) {
		events = append(events, fill(`{"type":%v,"sequence_number":%v,%v}`, "response."+kind, len(events), raw(fields)))
	}
	item := func(id, empty, deltaKind, delta, full string) {
		emit("output_item.added", fill(`"output_index":%v,"item":%v`, len(items), raw(empty)))
		if deltaKind != "" {
			emit(deltaKind, fill(`"item_id":%v,"output_index":%v,"content_index":0,"delta":%v`, id, len(items), delta))
		}
		emit("output_item.done", fill(`"output_index":%v,"item":%v`, len(items), raw(full)))
		items = append(items, full)
	}
	head := fill(`{"id":%v,"object":"response","created_at":1,"model":%v,`, "resp_"+a.id, a.to.Model)
	emit("created", `"response":`+head+`"status":"in_progress","output":[]}`)
	if a.Reasoning {
		thought := fill(`{"type":"reasoning","id":%v,"summary":[],"encrypted_content":%v}`, "rs_"+a.id, a.signature)
		item("", thought, "", "", thought)
	}
	if id := "msg_" + a.id; a.Text != "" {
		const message = `{"type":"message","id":%v,"role":"assistant","status":%v,"content":[%v]}`
		text := raw(fill(`{"type":"output_text","text":%v,"annotations":[]}`, a.Text))
		item(id, fill(message, id, "in_progress", raw("")), "output_text.delta", a.Text, fill(message, id, "completed", text))
	}
	for i, call := range a.Calls {
		const function = `{"type":"function_call","id":%v,"call_id":%v,"name":%v,"status":%v,"arguments":%v}`
		id := fmt.Sprintf("fc_%s_%d", a.id, i)
		item(id, fill(function, id, call.ID, call.Name, "in_progress", ""), "function_call_arguments.delta", call.Arguments,
			fill(function, id, call.ID, call.Name, "completed", call.Arguments))
	}
	status := a.ending("completed", "completed", "incomplete")
	whole = head + fill(`"status":%v,"incomplete_details":%v,"output":%v,"usage":%v}`,
		status, raw(a.ending("null", "null", `{"reason":"max_output_tokens"}`)), list(items),
		a.usage(`{"input_tokens":%v,"input_tokens_details":{"cached_tokens":%v},"output_tokens":%v,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%v}`,
			a.to.Input, a.to.Cached, a.output, a.to.Input+a.output))
	emit(status, `"response":`+whole)
	return events, whole
}
