package llmtest

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/snodo-bot/snodo-bot/extensions"
)

func readGemini(c *Call, body gjson.Result) {
	c.System = prose(body.Get("systemInstruction.parts"))
	for _, content := range body.Get("contents").Array() {
		for _, part := range content.Get("parts").Array() {
			switch call, result := part.Get("functionCall"), part.Get("functionResponse"); {
			case call.Exists():
				c.add(called(call.Get("id"), call.Get("name"), cmp.Or(call.Get("args").Raw, "{}")), true)
			case result.Exists():
				failure := result.Get("response.error")
				c.add(answered(result.Get("id"), result.Get("response.output").Str+failure.Str, failure.Exists()), true)
			default:
				c.add(extensions.Message{FromModel: content.Get("role").Str == "model", Text: part.Get("text").Str}, true)
			}
		}
	}
}

func writeGemini(a answer) (events []string, whole string) {
	parts, finish := []string{fill(`{"text":%v}`, a.Text)}, a.ending("STOP", "STOP", "MAX_TOKENS")
	for _, call := range a.Calls {
		// Gemini parses arguments itself, and withholds a call that it cannot.
		if !gjson.Valid(call.Arguments) {
			parts, finish = parts[:1], "MALFORMED_FUNCTION_CALL"
			break
		}
		parts = append(parts, fill(`{"functionCall":{"id":%v,"name":%v,"args":%v},"thoughtSignature":%v}`,
			call.ID, call.Name, raw(gjson.Get(call.Arguments, "@ugly").Raw), a.signature))
	}
	const last = `{"candidates":[{"content":{"role":"model","parts":%v},"finishReason":%v}],"usageMetadata":%v}`
	usage := a.usage(`{"promptTokenCount":%v,"cachedContentTokenCount":%v,"candidatesTokenCount":%v}`, a.to.Input, a.to.Cached, a.output)
	return []string{
		fill(`{"candidates":[{"content":{"role":"model","parts":%v}}]}`, list(parts[:1])),
		fill(last, list(parts[1:]), finish, usage),
	}, fill(last, list(parts), finish, usage)
}
