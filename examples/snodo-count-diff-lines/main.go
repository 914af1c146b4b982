// Command snodo-count-diff-lines is a plugin that adds the validator tool count_diff_lines.
package main

import (
	"context"
	"fmt"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/plugin"
)

func main() {
	plugin.Serve(func(r *extensions.Registry) error { return r.Tools.Add(counter{}, "count_diff_lines") })
}

type counter struct{}

func (counter) Definition() extensions.ToolDefinition {
	return extensions.ToolDefinition{
		Name:        "count_diff_lines",
		Description: "Count the lines that the change adds and removes, and compare them with the team's limit.",
	}
}

func (counter) Call(_ context.Context, use extensions.ToolUse) (string, error) {
	options := struct {
		MaxLines int `json:"max_lines"`
	}{MaxLines: 400}
	if err := use.Options.Decode(&options); err != nil {
		return "", fmt.Errorf("max_lines must be a whole number: %w", err)
	}
	changed := 0
	for _, file := range use.Change {
		lines, err := file.Lines()
		if err != nil {
			return "", err
		}
		for line := range lines {
			if line.Old == 0 || line.New == 0 {
				changed++
			}
		}
	}
	verdict := "within"
	if changed > options.MaxLines {
		verdict = "over"
	}
	return fmt.Sprintf("%d lines changed, %s the limit of %d", changed, verdict, options.MaxLines), nil
}
