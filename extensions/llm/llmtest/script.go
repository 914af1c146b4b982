package llmtest

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// Call is a request, whichever API it came through.
type Call struct {
	// API is "chat", "responses", "anthropic" or "gemini".
	API    string
	Model  string
	System string
	// Messages alternate: neighbours of one role are joined.
	Messages []extensions.Message
	Tools    []string
	// Input counts tokens, at four bytes each, and Cached those that the prompt cache served.
	Input, Cached int
	// Body is the request as it was sent.
	Body string

	stream bool
	pieces []piece
}

// piece is a block of the input, after which a cache entry may end.
type piece struct {
	text      string
	cacheable bool
}

// Offers reports whether the model may call the tool.
func (c Call) Offers(tool string) bool { return slices.Contains(c.Tools, tool) }

// Text is the whole input, less the tool definitions.
func (c Call) Text() string {
	texts := []string{c.System}
	for _, message := range c.Messages {
		texts = append(texts, textOf(message))
	}
	return strings.Join(texts, "\n")
}

// Turn is 1 at the start of a conversation, and one more after each reply.
func (c Call) Turn() int {
	turn := 1
	for _, message := range c.Messages {
		if message.FromModel {
			turn++
		}
	}
	return turn
}

// Last is what was said since the model's last turn, with the tools' results.
func (c Call) Last() extensions.Message { return c.Messages[len(c.Messages)-1] }

func (c *Call) add(block extensions.Message, cacheable bool) {
	c.pieces = append(c.pieces, piece{textOf(block), cacheable})
	if len(c.Messages) == 0 || c.Last().FromModel != block.FromModel {
		c.Messages = append(c.Messages, extensions.Message{FromModel: block.FromModel})
	}
	last := &c.Messages[len(c.Messages)-1]
	last.Text += block.Text
	last.Calls = append(last.Calls, block.Calls...)
	last.Results = append(last.Results, block.Results...)
}

func textOf(message extensions.Message) string {
	var text strings.Builder
	for _, result := range message.Results {
		text.WriteString(result.Text + "\n")
	}
	text.WriteString(message.Text)
	for _, call := range message.Calls {
		text.WriteString("\n" + call.Name + call.Arguments)
	}
	return text.String()
}

// Reply is what the model does.
type Reply struct {
	Text string
	// Calls get their ids from the server.
	Calls []extensions.ToolCall
	// Reasoning adds a signed thought, which must come back with the calls.
	Reasoning bool
	Truncated bool
	NoUsage   bool

	// Status makes the reply an HTTP error, whose message is Text.
	Status     int
	RetryAfter string

	// Delay and Wait hold back the first token, and Hold all that follows it.
	Delay      time.Duration
	Wait, Hold <-chan struct{}
	// Cut ends the stream after its first token.
	Cut bool
}

// Say is a reply in prose.
func Say(text string) Reply { return Reply{Text: text} }

// Fail is an HTTP error.
func Fail(status int, message string) Reply { return Reply{Status: status, Text: message} }

// Use calls a tool. A string is sent as it is, and other arguments as JSON.
func Use(tool string, arguments any) Reply { return Reply{}.And(tool, arguments) }

// And calls a further tool in the same turn.
func (r Reply) And(tool string, arguments any) Reply {
	text, ok := arguments.(string)
	if !ok {
		text = encode(arguments)
	}
	r.Calls = append(slices.Clip(r.Calls), extensions.ToolCall{Name: tool, Arguments: text})
	return r
}

// Verdict is a judge's answer.
func Verdict(severity protocol.Severity, why string, findings ...protocol.Finding) Reply {
	return Use("submit_verdict", struct {
		Severity      protocol.Severity  `json:"severity"`
		Justification string             `json:"justification"`
		Findings      []protocol.Finding `json:"findings,omitempty"`
	}{severity, why, findings})
}

// Turns is a script that gives each turn of a conversation its reply, and then repeats the last.
func Turns(replies ...Reply) func(Call) Reply {
	return func(c Call) Reply { return replies[min(c.Turn(), len(replies))-1] }
}

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
