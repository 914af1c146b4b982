package coders

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
)

//go:embed prompts/tools.txt
var toolsPrompt string

const (
	// maxRestarts bounds the fresh starts in a row that get no answer.
	maxRestarts     = 3
	maxSummaryBytes = 16_000
	warnAtTurnsLeft = 3
)

// builtIn is a model in a loop with tools.
type builtIn struct{}

type loopSettings struct {
	Temperature *float64 `json:"temperature"`
	MaxTokens   int      `json:"max_tokens"`
	MaxTurns    int      `json:"max_tool_turns"`
}

func (builtIn) Implement(ctx context.Context, a extensions.Assignment) (extensions.Work, error) {
	settings := loopSettings{MaxTokens: 16_000, MaxTurns: 50}
	notes, err := configure(a.Config, &settings)
	if err != nil {
		return extensions.Work{}, err
	}
	if settings.MaxTokens < 1 || settings.MaxTurns < 1 {
		return extensions.Work{}, errors.New("coder_config.max_tokens and max_tool_turns must be at least 1")
	}
	tools, err := newToolbox(a)
	if err != nil {
		return extensions.Work{}, err
	}
	paths, err := a.Checkout.Paths(ctx)
	if err != nil {
		return extensions.Work{}, err
	}
	opening := extensions.Document{Label: "map of the repository", Text: repositoryMap(paths)}.Quote() +
		brief(a) + show(a.Checkout, namedFiles(a.Task.Text, paths))
	c := conversation{tools: tools, request: extensions.Request{
		System:      workPrompt + toolsPrompt,
		Tools:       tools.definitions,
		Messages:    []extensions.Message{{Text: opening, Shared: true}},
		MaxTokens:   settings.MaxTokens,
		Temperature: settings.Temperature,
	}}
	summary, err := c.run(ctx, settings.MaxTurns)
	slices.Sort(tools.read)
	return extensions.Work{Summary: summary, Read: slices.Compact(tools.read), Notes: notes}, err
}

// conversation only ever appends to its request, so that each turn finds the
// one before it in the vendor's prompt cache.
type conversation struct {
	tools   *toolbox
	request extensions.Request
	// journal is what the model said and did, a line each, for a fresh start.
	journal []string
}

func (c *conversation) run(ctx context.Context, turns int) (summary string, err error) {
	reminded := false
	for left := turns - 1; left >= 0; left-- {
		turn, err := c.ask(ctx)
		if err != nil {
			return "", err
		}
		if turn.Text != "" {
			c.journal = append(c.journal, "You said: "+clip(turn.Text, 600))
		}
		reply := extensions.Message{Results: c.tools.answer(ctx, turn)}
		for _, result := range reply.Results {
			c.journal = append(c.journal, outcome(result))
		}
		prose := len(turn.Calls) == 0 && !turn.Truncated
		switch {
		case ctx.Err() != nil:
			return "", ctx.Err()
		case c.tools.fault != nil:
			return "", c.tools.fault
		case c.tools.finished:
			return c.tools.summary, nil
		case prose && reminded:
			return turn.Text, nil
		case prose:
			reply.Text = "Go on with the tools, or call finish if you are done."
		case turn.Truncated:
			reply.Text = "The output limit cut your turn short. Work in smaller steps."
		case left == warnAtTurnsLeft:
			reply.Text = fmt.Sprintf("You have %d turns left. Complete the change and call finish.", left)
		}
		reminded = prose
		// Vendors refuse a history with an empty turn in it.
		if turn.Text != "" || len(turn.Calls) > 0 {
			c.request.Messages = append(c.request.Messages, turn.Message)
		}
		c.request.Messages = append(c.request.Messages, reply)
	}
	return "", fmt.Errorf("%w after %d; raise coder_config.max_tool_turns or split the task", extensions.ErrOutOfTurns, turns)
}

// ask gets the model's next turn. When the context window is full it starts
// afresh from the brief and the journal, which costs no model call and cannot
// itself overflow.
func (c *conversation) ask(ctx context.Context) (extensions.Response, error) {
	for restarts := 0; ; restarts++ {
		turn, err := c.tools.Model.Complete(ctx, c.request)
		if !errors.Is(err, extensions.ErrContextFull) {
			return turn, err
		}
		if restarts == maxRestarts {
			return turn, fmt.Errorf("%w, even with only the task in it; shorten the task or use a model with a larger window", err)
		}
		c.tools.Progress("start afresh: the context window is full")
		text := brief(c.tools.Assignment)
		if len(c.journal) > 0 {
			text += "Your context window filled up, so this is a fresh start. Your edits are in the files. Read in smaller parts.\n" +
				extensions.Document{Label: "your work so far", Text: clip(strings.Join(c.journal, "\n"), maxSummaryBytes>>(2*restarts))}.Quote()
		}
		c.request.Messages = []extensions.Message{{Text: text, Shared: true}}
		c.tools.outputLimit = max(c.tools.outputLimit/2, minOutputBytes)
	}
}

func outcome(result extensions.ToolResult) string {
	if result.Failed {
		return describe(result.Call) + " failed: " + clip(result.Text, 600)
	}
	return describe(result.Call)
}
