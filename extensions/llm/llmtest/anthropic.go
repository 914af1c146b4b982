package llmtest

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/snodo-bot/snodo-bot/extensions"
)

func readAnthropic(c *Call, body gjson.Result) {
	c.System = prose(body.Get("system"))
	for _, message := range body.Get("messages").Array() {
		for _, block := range message.Get("content").Array() {
			marked := block.Get("cache_control").Exists()
			switch block.Get("type").Str {
			case "tool_use":
				c.add(called(block.Get("id"), block.Get("name"), block.Get("input").Raw), marked)
			case "tool_result":
				c.add(answered(block.Get("tool_use_id"), prose(block.Get("content")), block.Get("is_error").Bool()), marked)
			default:
				c.add(extensions.Message{FromModel: message.Get("role").Str == "assistant", Text: cmp.Or(block.Str, block.Get("text").Str)}, marked)
			}
		}
	}
}

func writeAnthropic(a answer) (events []string, whole string) {
	const message = `{"id":%v,"type":"message","role":"assistant","model":%v,"content":%v,"stop_reason":%v,"stop_sequence":null,"usage":%v}`
	usage := func(output int) raw {
		return a.usage(`{"input_tokens":%v,"cache_creation_input_tokens":0,"cache_read_input_tokens":%v,"output_tokens":%v}`,
			a.to.Input-a.to.Cached, a.to.Cached, output)
	}
	events = []string{fill(`{"type":"message_start","message":`+message+`}`, "msg_"+a.id, a.to.Model, list(nil), nil, usage(1))}
	var blocks []string
	block := func(empty, delta, full string) {
		events = append(events,
			fill(`{"type":"content_block_start","index":%v,"content_block":%v}`, len(blocks), raw(empty)),
			fill(`{"type":"content_block_delta","index":%v,"delta":%v}`, len(blocks), raw(delta)),
			fill(`{"type":"content_block_stop","index":%v}`, len(blocks)))
		blocks = append(blocks, full)
	}
	if a.Reasoning {
		const thinking = `{"type":"thinking","thinking":"","signature":%v}`
		block(fill(thinking, ""), fill(`{"type":"signature_delta","signature":%v}`, a.signature), fill(thinking, a.signature))
	}
	if a.Text != "" {
		const text = `{"type":"text","text":%v}`
		block(fill(text, ""), fill(`{"type":"text_delta","text":%v}`, a.Text), fill(text, a.Text))
	}
	for _, call := range a.Calls {
		const use = `{"type":"tool_use","id":%v,"name":%v,"input":%v}`
		block(fill(use, call.ID, call.Name, raw("{}")), fill(`{"type":"input_json_delta","partial_json":%v}`, call.Arguments),
			fill(use, call.ID, call.Name, raw(call.Arguments)))
	}
	stop := a.ending("end_turn", "tool_use", "max_tokens")
	events = append(events,
		fill(`{"type":"message_delta","delta":{"stop_reason":%v,"stop_sequence":null},"usage":%v}`, stop, a.usage(`{"output_tokens":%v}`, a.output)),
		`{"type":"message_stop"}`)
	return events, fill(message, "msg_"+a.id, a.to.Model, list(blocks), stop, usage(a.output))
}
