package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

var errNoProtocol = errors.New(protocol.Path + " is not on the default branch; `/snodo init` opens a change request that adds it")

// loadProtocol reads the default branch's protocol, or the operator's default.
// What the repository must mend comes back as a halt.
func (s *site) loadProtocol(ctx context.Context, read func(context.Context, string) ([]byte, error)) (*protocol.Protocol, protocol.Problems, error) {
	name := protocol.Path
	data, err := read(ctx, name)
	if errors.Is(err, fs.ErrNotExist) || providers.Is(err, providers.NotFound) {
		name = "SNODO_DEFAULT_PROTOCOL"
		data, err = defaultProtocol(s.live.Config.DefaultProtocol)
	}
	if err != nil {
		return nil, nil, err
	}
	rules, warnings, err := protocol.Load(name, data, s.Registry.Catalog())
	if err != nil {
		return nil, warnings, errors.Join(engine.BadProtocol.Halt(err.Error()), err)
	}
	return rules, warnings, nil
}

func defaultProtocol(setting string) ([]byte, error) {
	switch {
	case setting == "":
		return nil, errors.Join(engine.BadProtocol.Halt(errNoProtocol.Error()), errNoProtocol)
	case slices.Contains(protocol.TemplateNames(), setting):
		return protocol.Template(setting, "")
	}
	return os.ReadFile(setting)
}

func (x *execution) readTrusted(_ context.Context, path string) ([]byte, error) {
	return fs.ReadFile(x.repo.At(x.trusted, nil), path)
}

// provider picks who opens change requests: one of the operator's connections or
// plugins. The repository chooses a name, and never an address or a credential.
func (x *execution) provider(ctx context.Context, rules *protocol.Protocol) providers.Resolution {
	named := x.hostName
	if rules != nil {
		named = cmp.Or(rules.Metadata.Provider, named)
	}
	if named == x.hostName {
		return providers.Resolution{Name: named, Reason: "the repository is on it", Provider: x.host}
	}
	if connection, ok := x.live.Connections[named]; ok {
		return providers.Resolution{Name: named, Reason: "metadata.provider names it", Provider: connection.Open(providers.RepoRef{Path: x.ref.Path})}
	}
	project := providers.Project{Remote: x.repository.CloneURL, Getenv: func(string) string { return "" }}
	resolution, _ := providers.Resolve(ctx, x.Registry.Providers.Installed(), named, project) // the resolution carries the error
	return resolution
}

// ignoredMetadata notes the keys that only the terminal honours.
func ignoredMetadata(rules *protocol.Protocol) (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(rules.Metadata.Text)) {
		if _, suffix, _ := strings.Cut(name, "_"); suffix == "token" || suffix == "url" || suffix == "repo" {
			notes = append(notes, fmt.Sprintf("`metadata.%s` is ignored here: the server uses the operator's connections.", name))
		}
	}
	return notes
}
