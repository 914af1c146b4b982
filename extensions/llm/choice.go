package llm

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// Choice is the operator's models for one repository.
type Choice struct {
	// Default serves a role that has no model of its own.
	Default string `yaml:"default"`
	Judging string `yaml:"judging"`
	Coding  string `yaml:"coding"`
	// Fallback is tried in order when a model stays unreachable.
	Fallback []string `yaml:"fallback"`
	// Available holds globs of the further models that a protocol may name.
	Available []string `yaml:"available"`
}

// For opens the models of a choice.
func (v *Vendors) For(choice Choice) extensions.Models { return models{v, choice} }

type models struct {
	vendors *Vendors
	Choice
}

func (m models) Open(role extensions.Role, requested string, meter extensions.Meter) (extensions.Model, bool) {
	name := cmp.Or(m.Judging, m.Default)
	if role == extensions.Coding {
		name = cmp.Or(m.Coding, m.Default)
	}
	requested = qualified(requested)
	granted := requested != "" && (requested == qualified(name) || m.offers(requested))
	if granted {
		name = requested
	}
	names := []string{qualified(name)}
	for _, fallback := range m.Fallback {
		if fallback = qualified(fallback); !slices.Contains(names, fallback) {
			names = append(names, fallback)
		}
	}
	return &model{m.vendors, names, meter}, requested != "" && !granted
}

func (m models) offers(name string) bool {
	// A star crosses slashes, as in openrouter/*.
	flat := strings.NewReplacer("/", "\x00").Replace
	return plain(name) && slices.ContainsFunc(append([]string{m.Default, m.Judging, m.Coding}, m.Available...), func(glob string) bool {
		matched, _ := path.Match(flat(qualified(glob)), flat(name))
		return matched
	}) && m.vendors.Check(name) == nil
}

// plain reports whether a name from a repository is safe in a URL's path,
// where some vendors put it.
func plain(name string) bool {
	return path.Clean(name) == name && !strings.ContainsAny(name, "?#%&\\ \t\r\n")
}

// qualified turns Snodo's other ways to name a model into vendor/model.
func qualified(name string) string {
	name = strings.TrimSpace(name)
	vendor, model, found := strings.Cut(name, "/")
	starts := func(prefix string) bool { return !found && strings.HasPrefix(name, prefix) }
	switch {
	case starts("gpt"), starts("o1"), starts("o3"), starts("o4"):
		return "openai/" + name
	case starts("claude"):
		return "anthropic/" + name
	case starts("gemini") && name != "gemini":
		return "gemini/" + name
	case vendor == "google":
		return "gemini/" + model
	case vendor == "vertex_ai":
		return "vertex/" + model
	case vendor == "claude-cli":
		return "anthropic/" + model
	case vendor == "codex-cli":
		return "openai/" + model
	case vendor == "opencode-cli", vendor == "opencode":
		return qualified(model)
	}
	return name
}
