package extensions

import (
	"fmt"
	"maps"
	"slices"

	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

// Registry holds everything that a protocol can name. It is filled at start
// and only read afterwards.
type Registry struct {
	Validators Group[Validator]
	Predicates Group[Predicate]
	Coders     Group[Coder]
	Tools      Group[Tool]
	Providers  Group[providers.Factory]
	// Plugins records each plugin under its file name.
	Plugins Group[struct{}]

	// Judge stands in for a validator whose type is not installed, or which lists tools.
	Judge Validator
	// DefaultCoder names the coder for a model, when the mode names none.
	DefaultCoder func(model string) string
}

// Group is the extensions of one kind. Its zero value is empty and ready.
type Group[T any] struct {
	installed map[string]T
	failed    map[string]error
}

// Add installs an extension under each name. The first to take a name keeps
// it, which is what reserves the built-in ones.
func (g *Group[T]) Add(extension T, names ...string) error {
	for _, name := range names {
		if _, taken := g.installed[name]; taken {
			return fmt.Errorf("the name %q is taken", name)
		}
		if g.installed == nil {
			g.installed = map[string]T{}
		}
		g.installed[name] = extension
	}
	return nil
}

// Fail records why a name could not be installed.
func (g *Group[T]) Fail(name string, err error) {
	if g.failed == nil {
		g.failed = map[string]error{}
	}
	g.failed[name] = err
}

// Get finds an installed extension. The error calls it a kind.
func (g *Group[T]) Get(kind, name string) (T, error) {
	extension, ok := g.installed[name]
	switch {
	case ok:
		return extension, nil
	case g.failed[name] != nil:
		return extension, fmt.Errorf("%s %q failed to load: %w", kind, name, g.failed[name])
	default:
		return extension, &protocol.UnknownError{Kind: kind, Name: name, Known: g.Names()}
	}
}

// Names lists what is installed, sorted.
func (g *Group[T]) Names() []string { return slices.Sorted(maps.Keys(g.installed)) }

// Installed returns what is installed, by name.
func (g *Group[T]) Installed() map[string]T { return maps.Clone(g.installed) }

// Failed returns why each name that failed did.
func (g *Group[T]) Failed() map[string]error { return maps.Clone(g.failed) }

// Catalog tells the protocol loader what is installed.
func (r *Registry) Catalog() protocol.Catalog {
	return protocol.Catalog{
		ValidatorTypes: r.Validators.Names(),
		Predicates:     r.Predicates.Names(),
		Coders:         r.Coders.Names(),
		Tools:          r.Tools.Names(),
		FailedPlugins:  slices.Sorted(maps.Keys(r.Plugins.failed)),
	}
}

// Status is whether an extension can be used.
type Status struct {
	Status string `json:"status"`
	Error  string `json:"error,omitempty"`
}

// Inventory lists every extension under Snodo's name for its group.
func (r *Registry) Inventory() map[string]map[string]Status {
	return map[string]map[string]Status{
		"snodo.validators":      r.Validators.statuses(),
		"snodo.predicates":      r.Predicates.statuses(),
		"snodo.coders":          r.Coders.statuses(),
		"snodo.validator_tools": r.Tools.statuses(),
		"snodo.providers":       r.Providers.statuses(),
		"snodo.plugins":         r.Plugins.statuses(),
	}
}

func (g *Group[T]) statuses() map[string]Status {
	statuses := map[string]Status{}
	for name, err := range g.failed {
		statuses[name] = Status{"failed", err.Error()}
	}
	for name := range g.installed {
		statuses[name] = Status{Status: "installed"}
	}
	return statuses
}
