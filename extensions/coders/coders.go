// Package coders holds the coders that ship: the built-in loop, the mock, and
// the adapter that runs an agent's own program in the sandbox.
package coders

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// Register installs the coders that ship and the operator's own commands.
func Register(r *extensions.Registry, commands []Command) error {
	err := errors.Join(
		r.Coders.Add(builtIn{}, "litellm", "openai", "anthropic", "gemini"),
		r.Coders.Add(mock{}, "mock"),
	)
	if err != nil {
		return err
	}
	for _, command := range append(agents(), commands...) {
		if err = command.check(); err == nil {
			err = r.Coders.Add(command, command.Name)
		}
		if err != nil {
			return fmt.Errorf("coder command %q: %w", command.Name, err)
		}
	}
	for _, name := range []string{"agy", "opencode"} {
		if !slices.Contains(r.Coders.Names(), name) {
			r.Coders.Fail(name, errors.New("snodo-bot does not ship it; use another coder, such as opencode-cli, or have the operator define a coder command of this name"))
		}
	}
	r.DefaultCoder = func(model string) string { return coderFor(r, model) }
	return nil
}

// coderFor follows Snodo: a coder's name before the slash selects it, and a
// vendor's family of models selects the built-in loop under that vendor's name.
func coderFor(r *extensions.Registry, model string) string {
	prefix, _, qualified := strings.Cut(model, "/")
	if qualified && (slices.Contains(r.Coders.Names(), prefix) || r.Coders.Failed()[prefix] != nil) {
		return prefix
	}
	for family, coder := range map[string]string{
		"gpt": "openai", "o1": "openai", "o3": "openai", "claude": "anthropic", "gemini": "gemini", "google/": "gemini",
	} {
		if strings.HasPrefix(model, family) {
			return coder
		}
	}
	return "litellm"
}

// configure fills settings from coder_config, and returns a note for each key
// that neither it nor the engine reads.
func configure(config protocol.Options, settings any) (notes []string, err error) {
	var given, known map[string]json.RawMessage
	fields, err := json.Marshal(settings)
	if err = errors.Join(err, json.Unmarshal(fields, &known), config.Decode(&given), config.Decode(settings)); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, fmt.Errorf("coder_config.%s cannot be a %s", wrong.Field, wrong.Value)
		}
		return nil, fmt.Errorf("coder_config: %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if known[key] == nil && key != "model" && key != "concurrency" {
			notes = append(notes, fmt.Sprintf("This coder ignores coder_config.%s.", key))
		}
	}
	return notes, nil
}

// clip keeps the start and the end of a long text, and marks the cut.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = fmt.Sprintf("%s\n[%d bytes cut]\n%s", text[:limit/2], len(text)-limit, text[len(text)-limit/2:])
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// headline is the start of a text, on one line.
func headline(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return fmt.Sprintf("%.160s", line)
}
