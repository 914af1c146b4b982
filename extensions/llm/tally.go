package llm

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/snodo-bot/snodo-bot/extensions"
)

const bytesPerToken = 4

// tally counts tokens from the events, or the whole answer, of any of the APIs.
type tally struct {
	reported extensions.Usage
	events   int
	// written is the bytes of text and arguments seen, for an estimate.
	written int
}

func (t *tally) see(event string) {
	t.events++
	parsed := gjson.Parse(event)
	t.written += writtenIn(parsed)
	for _, place := range []string{"usage", "message.usage", "response.usage", "usageMetadata"} {
		usage := parsed.Get(place)
		if !usage.IsObject() {
			continue
		}
		// Each API has its own names, and reports running totals.
		raise := func(total *int64, names ...string) {
			var sum int64
			for _, name := range names {
				sum += usage.Get(name).Int()
			}
			*total = max(*total, sum)
		}
		raise(&t.reported.Input, "prompt_tokens")
		raise(&t.reported.Input, "promptTokenCount")
		raise(&t.reported.Input, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
		for _, name := range []string{"prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens", "cache_read_input_tokens", "cachedContentTokenCount"} {
			raise(&t.reported.Cached, name)
		}
		raise(&t.reported.Output, "completion_tokens")
		raise(&t.reported.Output, "output_tokens")
		raise(&t.reported.Output, "candidatesTokenCount", "thoughtsTokenCount")
	}
}

// usage estimates what the vendor left out, or had not yet counted when the stream broke.
func (t *tally) usage(requestSize int, complete bool) extensions.Usage {
	usage := t.reported
	usage.Input = cmp.Or(usage.Input, int64(requestSize/bytesPerToken+1))
	if usage.Output == 0 || !complete {
		usage.Output = max(usage.Output, int64(t.written/bytesPerToken+1))
	}
	return usage
}

func writtenIn(value gjson.Result) (size int) {
	value.ForEach(func(key, child gjson.Result) bool {
		switch key.Str {
		case "content", "text", "delta", "arguments", "partial_json", "thinking", "reasoning", "reasoning_content":
			size += len(child.Str)
		case "args":
			size += len(child.Raw)
		}
		if child.Type == gjson.JSON {
			size += writtenIn(child)
		}
		return true
	})
	return size
}
