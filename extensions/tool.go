package extensions

import (
	"context"
	"encoding/json"

	"github.com/snodo-bot/snodo-bot/protocol"
)

// Tool is a read-only function that a judge may call. The text of an error
// goes to the judge.
type Tool interface {
	Definition() ToolDefinition
	Call(ctx context.Context, use ToolUse) (string, error)
}

// ToolUse is one call by a judge.
type ToolUse struct {
	Arguments json.RawMessage
	// Options are what the validator lists beside the tool's name.
	Options     protocol.Options
	ValidatorID string
	Task        Task
	Change      Change
	Workspace   Workspace
}
