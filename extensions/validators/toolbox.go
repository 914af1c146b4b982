package validators

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/tools"
)

const (
	toolTimeout   = 30 * time.Second
	toolsAtOnce   = 16
	maxToolResult = 100_000
)

// toolbox answers one conversation's tool calls.
type toolbox struct {
	extensions.Evaluation
	// closed means that only a verdict is wanted now.
	closed bool
	turn   int
	// made holds the turn of each call so far, without its id.
	made map[extensions.ToolCall]int
}

// answer runs a turn's calls together, and counts those that repeat an earlier one.
func (b *toolbox) answer(ctx context.Context, calls []extensions.ToolCall, badVerdict string) (results []extensions.ToolResult, repeats int, err error) {
	b.turn++
	results = make([]extensions.ToolResult, len(calls))
	var group errgroup.Group
	group.SetLimit(toolsAtOnce)
	for i, call := range calls {
		result, same := &results[i], extensions.ToolCall{Name: call.Name, Arguments: cmp.Or(call.Arguments, "{}")}
		result.Call, result.Failed = call, true
		switch {
		case call.Name == submitVerdict:
			result.Text = badVerdict
		case b.closed:
			result.Text = "There are no turns left for tools."
		case b.Tools[call.Name] == nil:
			result.Text = "You have no tool of that name."
		case !json.Valid([]byte(same.Arguments)):
			result.Text = "The arguments are not valid JSON."
		case b.made[same] > 0:
			result.Text, result.Failed = fmt.Sprintf("See the result of the same call in turn %d.", b.made[same]), false
			repeats++
		default:
			b.made[same] = b.turn
			group.Go(func() error {
				text, err := b.call(ctx, same)
				if result.Failed = err != nil; result.Failed {
					text = err.Error()
				}
				result.Text = quote("tool result", clip(text, maxToolResult))
				if errors.Is(err, tools.ErrBroken) {
					return fmt.Errorf("%s: %w", call.Name, err)
				}
				return nil
			})
		}
	}
	return results, repeats, group.Wait()
}

// call returns in time even if the tool does not, and survives its panic.
func (b *toolbox) call(ctx context.Context, call extensions.ToolCall) (string, error) {
	use := extensions.ToolUse{
		Arguments: json.RawMessage(call.Arguments), ValidatorID: b.Validator.ID, Task: b.Task, Change: b.Change, Workspace: b.Workspace,
	}
	for _, listed := range b.Validator.ValidatorTools {
		if listed.Name == call.Name {
			use.Options = listed.Options
		}
	}
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	var (
		text string
		done = make(chan error, 1)
	)
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the tool crashed: %v", cause)
			}
			done <- err
		}()
		text, err = b.Tools[call.Name].Call(ctx, use)
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", fmt.Errorf("the tool gave no answer in %s", toolTimeout)
	}
}
