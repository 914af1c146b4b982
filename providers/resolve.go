package providers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Local names the provider of a project that no host claims.
const Local = "local"

// Resolution is the provider that serves a project, and why.
type Resolution struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// Error is why the provider could not be made.
	Error string `json:"error,omitempty"`

	Provider CodeHostProvider `json:"-"`
}

// Resolve picks the provider that the protocol names, else the one that claims
// the remote, else the local one. It returns the choice even when the provider
// cannot be made.
func Resolve(ctx context.Context, factories map[string]Factory, named string, project Project) (Resolution, error) {
	resolution := choose(ctx, factories, named, project)
	var err error
	if factory, installed := factories[resolution.Name]; installed {
		resolution.Provider, err = factory.New(ctx, project)
	} else {
		err = fmt.Errorf("provider %q is not installed (there are %s); put a plugin that supplies it in the plugin folder, SNODO_PLUGIN_DIR",
			resolution.Name, strings.Join(slices.Sorted(maps.Keys(factories)), ", "))
	}
	if err != nil {
		resolution.Error = err.Error()
	}
	return resolution, err
}

func choose(ctx context.Context, factories map[string]Factory, named string, project Project) Resolution {
	if named != "" {
		return Resolution{Name: named, Reason: "metadata.provider names it"}
	}
	if project.Remote == "" {
		return Resolution{Name: Local, Reason: "the repository has no remote"}
	}
	// The address may hold a password, so only its host is shown.
	where := "the remote"
	if remote, ok := ParseRemote(project.Remote); ok {
		where += " on " + remote.Host
	}
	for _, name := range slices.Sorted(maps.Keys(factories)) {
		if factories[name].ClaimsRemote(ctx, project) {
			return Resolution{Name: name, Reason: "it claims " + where}
		}
	}
	return Resolution{Name: Local, Reason: "no provider claims " + where}
}
