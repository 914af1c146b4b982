package extensions

import (
	"context"
	"errors"

	"github.com/snodo-bot/snodo-bot/protocol"
)

// Coder makes a change. It may return files, edit the checkout in place or
// commit there: the engine looks at the checkout afterwards, and takes nothing
// that the coder says as evidence.
type Coder interface {
	Implement(ctx context.Context, a Assignment) (Work, error)
}

// A coder that stops with one of these errors still has its work judged.
var (
	ErrOutOfTurns = errors.New("the coder ran out of turns")
	ErrOutOfTime  = errors.New("the coder ran out of time")
)

// Assignment is one attempt at a task.
type Assignment struct {
	JobID string
	Task  Task
	// Constraints are the rules that the change will be held to, in words.
	Constraints []string
	// Instructions is the default branch's AGENTS.md.
	Instructions string
	// Feedback is the validators' warnings and what earlier attempts and runs
	// did and failed at. It is diagnosis; only the task is a mandate.
	Feedback []Document
	Config   protocol.Options

	// Checkout holds the code, with the work of earlier attempts.
	Checkout Checkout
	// Protected reports whether changing a path would halt the run.
	Protected func(path string) bool
	// ReadChangeRequest is nil unless the mode holds the pr grant.
	ReadChangeRequest func(ctx context.Context, id string) (string, error)
	Model             Model
	// Progress takes one line for each thing that the coder does.
	Progress func(line string)
}

// Work is what a coder reports.
type Work struct {
	Summary string `json:"summary,omitempty"`
	// Files are applied to the checkout by the engine.
	Files []FileEdit `json:"files,omitempty"`
	// Read lists the paths that it looked at, for the next attempt.
	Read []string `json:"read,omitempty"`
	// Notes are for the person who asked, such as a setting that was ignored.
	Notes []string `json:"notes,omitempty"`
}

// FileEdit writes a whole file, or deletes it when Action is "delete".
type FileEdit struct {
	Path    string `json:"path"`
	Content string `json:"content,omitempty"`
	Action  string `json:"action,omitempty"`
}
