package extensions

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
)

// Model is a language model behind the run's budget. It shows no key, and it
// has already retried what is worth retrying when it returns an error.
type Model interface {
	// Name is vendor/model.
	Name() string
	Complete(ctx context.Context, request Request) (Response, error)
	// Relay lets another process use the model until ctx ends.
	Relay(ctx context.Context) (Relay, error)
}

// ErrContextFull is any vendor's way of saying that the input is too long.
var ErrContextFull = errors.New("the input does not fit the model's context window")

// Request is a conversation so far. Reasoning models refuse a changed tool
// list and rewritten turns, so a conversation only ever grows.
type Request struct {
	System   string
	Tools    []ToolDefinition
	Messages []Message
	// MaxTokens bounds the answer; room for thinking is added to it.
	MaxTokens   int
	Temperature *float64
}

// Message is one turn.
type Message struct {
	FromModel bool
	Text      string
	Calls     []ToolCall
	// Results answer every call of the turn before.
	Results []ToolResult
	// Shared marks the end of a prefix that other requests repeat, so that the
	// vendor's prompt cache can serve it.
	Shared bool
	// Native is the vendor's own form of a model's turn, with its reasoning.
	Native json.RawMessage
}

// ToolDefinition offers a function to a model.
type ToolDefinition struct {
	Name        string
	Description string
	// Parameters is a JSON Schema.
	Parameters json.RawMessage
}

// ToolCall is a model's use of a tool. Arguments may be broken JSON.
type ToolCall struct {
	ID, Name, Arguments string
}

// ToolResult answers a ToolCall.
type ToolResult struct {
	Call   ToolCall
	Text   string
	Failed bool
}

// Response is a model's turn.
type Response struct {
	Message
	// Model is the one that answered, which may be a fallback.
	Model string
	// Truncated means that the output limit cut the turn short.
	Truncated bool
}

// Relay stands in for a vendor's API. It adds the key and counts the tokens.
type Relay struct {
	Handler http.Handler
	// Token is the API key to give to its client.
	Token string
	// Vendor is whose API it speaks, and Model the name to ask for there.
	Vendor, Model string
	// API is the one to prefer: anthropic, gemini, or OpenAI's responses or chat.
	API string
}
