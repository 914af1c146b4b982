// Package local is the provider of a repository with no known code host.
package local

import (
	"context"

	"github.com/snodo-bot/snodo-bot/providers"
)

// Factory makes the local provider. It claims no remote.
type Factory struct{ providers.Hosts }

// New returns a provider that refuses everything and says what to do about it.
func (Factory) New(context.Context, providers.Project) (providers.CodeHostProvider, error) {
	return provider{}, nil
}

type provider struct{}

func refuse(op string) error {
	return providers.Errorf(op, providers.Unsupported, "this repository has no code host; add a remote on one, or name its provider under metadata.provider")
}

func (provider) CreateChangeRequest(context.Context, providers.Proposal) (providers.ChangeRequest, error) {
	return providers.ChangeRequest{}, refuse("open a change request")
}

func (provider) ReadDiff(context.Context, string) (string, error) {
	return "", refuse("read a diff")
}

func (provider) Comment(context.Context, string, string) error { return refuse("comment") }

func (provider) Approve(context.Context, string, string, string) error { return refuse("approve") }

func (provider) RequestChanges(context.Context, string, string, string) error {
	return refuse("request changes")
}

func (provider) Merge(context.Context, string, string) (bool, error) { return false, refuse("merge") }

func (provider) ReadDiscussion(context.Context, string) (providers.Discussion, error) {
	return providers.Discussion{}, refuse("read a discussion")
}
