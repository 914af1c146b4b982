package llmtest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// The vendors cache no prefix shorter than this many tokens.
const minCached = 1024

type signature struct{ model, text string }

// admit checks a call, counts its tokens and records it.
func (s *Server) admit(c *Call) (number int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.check(c); err != nil {
		return 0, err
	}
	c.prefixes(func(hash [sha256.Size]byte, tokens int, _ bool) {
		if c.Input = tokens; s.cache[hash] {
			c.Cached = tokens
		}
	})
	s.calls = append(s.calls, *c)
	return len(s.calls), nil
}

func (s *Server) check(c *Call) error {
	switch {
	case !gjson.Valid(c.Body) || c.Model == "" || len(c.Messages) == 0:
		return errors.New("the body must be JSON with a model and messages")
	case c.API == "anthropic" && strings.Count(c.Body, `"cache_control":`) > 4:
		return errors.New("a maximum of 4 blocks with cache_control may be provided")
	}
	var open []extensions.ToolCall
	for _, message := range c.Messages {
		for i, result := range message.Results {
			at := slices.IndexFunc(open, func(call extensions.ToolCall) bool { return call.ID == result.Call.ID })
			if at < 0 {
				return fmt.Errorf("the result for %q answers no tool call", result.Call.ID)
			}
			message.Results[i].Call = open[at]
			open = slices.Delete(open, at, at+1)
		}
		if len(open) > 0 {
			break
		}
		for _, call := range message.Calls {
			if !gjson.Valid(call.Arguments) || !gjson.Parse(call.Arguments).IsObject() {
				return fmt.Errorf("the arguments of %q are not a JSON object", call.ID)
			}
			if signed, ok := s.signed[call.ID]; ok && strings.Contains(c.Body, signed.text) != (signed.model == c.Model) {
				return fmt.Errorf("the reasoning behind %q is missing, or is another model's", call.ID)
			}
			open = append(open, call)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the tool call %q has no result", open[0].ID)
	}
	return nil
}

// begin starts a response. Only from now on can the cache serve its input.
func (s *Server) begin(c Call, number int, reply Reply) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.prefixes(func(hash [sha256.Size]byte, tokens int, cacheable bool) {
		if cacheable && tokens >= minCached {
			s.cache[hash] = true
		}
	})
	a := answer{Reply: reply, to: c, id: fmt.Sprint(number)}
	a.output = 1 + len(textOf(extensions.Message{Text: reply.Text, Calls: reply.Calls}))/4
	if reply.Reasoning {
		a.signature = fmt.Sprintf("thought%09d", number) // valid base64, as Gemini's are
	}
	a.Calls = slices.Clone(reply.Calls)
	for i := range a.Calls {
		a.Calls[i].ID = fmt.Sprintf("call_%d_%d", number, i)
		if reply.Reasoning {
			s.signed[a.Calls[i].ID] = signature{c.Model, a.signature}
		}
	}
	return a
}

func (c *Call) prefixes(visit func(hash [sha256.Size]byte, tokens int, cacheable bool)) {
	hash, size := sha256.Sum256([]byte(c.Model)), 0
	for _, piece := range c.pieces {
		hash, size = sha256.Sum256(append(hash[:], piece.text...)), size+len(piece.text)
		visit(hash, (size+3)/4, piece.cacheable)
	}
}
