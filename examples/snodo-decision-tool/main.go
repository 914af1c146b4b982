// Command snodo-decision-tool is a plugin that lets a judge put yes/no
// questions about a diff to an outside service, without reading the diff itself.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/plugin"
)

func main() {
	plugin.Serve(func(r *extensions.Registry) error {
		// The address is the operator's choice. In options, it would be a repository's.
		url := os.Getenv("SNODO_PLUGIN_DECISION_URL")
		if url == "" {
			return errors.New("set SNODO_PLUGIN_DECISION_URL to the decision service's address")
		}
		return r.Tools.Add(decider{url}, "ask_about_diff")
	})
}

type decider struct{ url string }

type inquiry struct {
	Questions []string `json:"questions"`
	Input     string   `json:"input"`
}

func (decider) Definition() extensions.ToolDefinition {
	return extensions.ToolDefinition{
		Name:        "ask_about_diff",
		Description: "Ask yes/no questions about the whole diff, however large it is.",
		Parameters: json.RawMessage(`{"type": "object", "required": ["questions"],
			"properties": {"questions": {"type": "array", "items": {"type": "string"}}}}`),
	}
}

func (d decider) Call(ctx context.Context, use extensions.ToolUse) (string, error) {
	var asked inquiry
	if err := json.Unmarshal(use.Arguments, &asked); err != nil || len(asked.Questions) == 0 {
		return "", errors.New("give questions, a list of strings")
	}
	asked.Input = use.Change.String()
	answers, err := d.ask(ctx, asked)
	if err != nil {
		return "", fmt.Errorf("the decision service: %w", err)
	}
	var text strings.Builder
	for i, yes := range answers {
		answer := "no"
		if yes {
			answer = "yes"
		}
		fmt.Fprintf(&text, "%s %s\n", asked.Questions[i], answer)
	}
	return text.String(), nil
}

func (d decider) ask(ctx context.Context, asked inquiry) ([]bool, error) {
	body, _ := json.Marshal(asked)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var reply struct{ Answers []bool }
	if response.StatusCode != http.StatusOK || json.NewDecoder(response.Body).Decode(&reply) != nil || len(reply.Answers) != len(asked.Questions) {
		return nil, fmt.Errorf("it did not answer each question (%s)", response.Status)
	}
	return reply.Answers, nil
}
