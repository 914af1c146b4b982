package providers

import (
	"context"
	"slices"
)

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

// AddToThread files a comment under the thread that it names. The first
// comment of a thread starts it, at the given place.
func AddToThread(threads []InlineThread, comment Comment, place InlineThread) []InlineThread {
	i := slices.IndexFunc(threads, func(thread InlineThread) bool { return thread.ID == comment.Inline })
	if i < 0 {
		place.ID = comment.Inline
		i, threads = len(threads), append(threads, place)
	}
	threads[i].Comments = append(threads[i].Comments, comment)
	return threads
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
