package providers

import "context"

// InlineReviews reads and writes comments on the lines of a change request.
type InlineReviews interface {
	InlineThreads(ctx context.Context, id string) ([]InlineThread, error)
	// PostFindings submits the notes as one review that neither approves nor
	// blocks. The caller has checked every position against the diff.
	PostFindings(ctx context.Context, id, head, body string, notes []InlineNote) error
	Reply(ctx context.Context, id string, thread InlineThread, body string) error
	// ResolveThread fails with Unsupported where the host has no call for it.
	ResolveThread(ctx context.Context, id string, thread InlineThread) error
	// WithdrawReview takes back the bot's approval or request for changes, if any.
	WithdrawReview(ctx context.Context, id string) error
}

// InlineThread is a conversation about one line.
type InlineThread struct {
	ID       string
	Path     string
	Line     int
	Resolved bool
	Comments []Comment
}

// InlineNote is a comment for a line of the new code that the diff shows.
type InlineNote struct {
	Path, OldPath string
	Line          int
	// OldLine is the line's number before the change; zero if it was added.
	OldLine int
	// Body is Markdown. A fence tagged "suggestion" replaces the line.
	Body string
}
