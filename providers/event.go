package providers

import (
	"context"
	"time"
)

// Event is something that happened on a host and may ask for work.
// Every field is a stranger's data until the host confirms it.
type Event struct {
	// Key is the same for the same happening on one host, however it arrives.
	Key    string    `json:"key"`
	Kind   EventKind `json:"kind"`
	Host   string    `json:"host"`
	Repo   RepoRef   `json:"repo"`
	Actor  User      `json:"actor"`
	Thread Thread    `json:"thread,omitzero"`
	At     time.Time `json:"at"`

	// Issue is the issue as it stood when the actor acted on it.
	Issue *Issue `json:"issue,omitempty"`
	Label string `json:"label,omitempty"`
	// Comments is one new comment, or all the parts of one submitted review.
	Comments []Comment `json:"comments,omitempty"`
	// Head is the commit that the event is about, where the payload says.
	Head string `json:"head,omitempty"`
	// Base is the branch that a merge queue's Head would land on.
	Base string `json:"base,omitempty"`
	// Merged tells a merged change request from a closed one.
	Merged bool `json:"merged,omitempty"`

	// Partial marks a payload that says too little; see EventResolver.
	Partial bool `json:"partial,omitempty"`
	// Missed marks an event found by catching up, and Edited one whose issue or
	// comment has changed since.
	Missed bool `json:"missed,omitempty"`
	Edited bool `json:"edited,omitempty"`
}

// EventKind is what happened.
type EventKind string

// The events that the bot acts on.
const (
	// Labeled and Unlabeled are about the bot's labels on issues.
	Labeled   EventKind = "labeled"
	Unlabeled EventKind = "unlabeled"
	Commented EventKind = "commented"
	Closed    EventKind = "closed"
	// Proposed is a change request opened, reopened, pushed to, retargeted or made ready.
	Proposed EventKind = "proposed"
	// Reviewed is an approval given or taken back.
	Reviewed EventKind = "reviewed"
	// Rerun is the host's button on the bot's check.
	Rerun       EventKind = "rerun"
	MergeQueued EventKind = "merge_queued"
	// CIFinished is the end of a check on Head other than the bot's own.
	CIFinished EventKind = "ci_finished"
)

// EventResolver asks the host what a Partial event stands for. The events
// that it returns are complete, and keyed as Missed would key them.
type EventResolver interface {
	Resolve(ctx context.Context, partial Event) ([]Event, error)
}

// CatchUp finds what happened since a time in the repositories that are
// served, oldest first. It may repeat events that were delivered.
type CatchUp interface {
	Missed(ctx context.Context, since time.Time, serves func(path string) bool) ([]Event, error)
}
