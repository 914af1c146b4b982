package llmtest

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// raw is JSON that fill inserts as it is.
type raw string

// fill puts values, as JSON, in the places of a template's %v.
func fill(template string, values ...any) string {
	for i, value := range values {
		if _, ok := value.(raw); !ok {
			values[i] = encode(value)
		}
	}
	return fmt.Sprintf(template, values...)
}

func list(items []string) raw { return raw("[" + strings.Join(items, ",") + "]") }

// usage is fill, unless the reply reports none.
func (a answer) usage(template string, values ...any) raw {
	if a.NoUsage {
		return "null"
	}
	return raw(fill(template, values...))
}

// ending picks a vendor's word for why the turn ended.
func (a answer) ending(done, calling, truncated string) string {
	switch {
	case a.Truncated:
		return truncated
	case len(a.Calls) > 0:
		return calling
	}
	return done
}

// prose reads content that is a string or a list of text blocks.
func prose(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var text strings.Builder
	for _, block := range content.Array() {
		text.WriteString(block.Get("text").Str)
	}
	return text.String()
}

func called(id, name gjson.Result, arguments string) extensions.Message {
	return extensions.Message{FromModel: true, Calls: []extensions.ToolCall{{ID: id.Str, Name: name.Str, Arguments: arguments}}}
}

func answered(id gjson.Result, text string, failed bool) extensions.Message {
	return extensions.Message{Results: []extensions.ToolResult{{Call: extensions.ToolCall{ID: id.Str}, Text: text, Failed: failed}}}
}
