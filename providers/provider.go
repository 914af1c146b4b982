// Package providers is the contract between the bot and a code host.
//
// CodeHostProvider is all that a provider must implement. What the server
// needs beyond it is in small interfaces of their own.
package providers

import "context"

// Name is what the bot calls its label and its check on every host.
const Name = "snodo"

// CodeHostProvider works on the change requests of one repository.
// Ids are opaque, and every failure is a *ProviderError.
type CodeHostProvider interface {
	// CreateChangeRequest returns the open one for the branch if there is one,
	// so that it is safe to repeat.
	CreateChangeRequest(ctx context.Context, proposal Proposal) (ChangeRequest, error)
	ReadDiff(ctx context.Context, id string) (string, error)
	Comment(ctx context.Context, id, body string) error
	// Approve and RequestChanges apply to the given head commit only.
	Approve(ctx context.Context, id, head, body string) error
	RequestChanges(ctx context.Context, id, head, body string) error
	// Merge uses the repository's own merge method, and fails with Conflict if
	// the head has moved. Merged is false when the host queued the merge.
	Merge(ctx context.Context, id, head string) (merged bool, err error)
	ReadDiscussion(ctx context.Context, id string) (Discussion, error)
}
