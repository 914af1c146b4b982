package extensions

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"time"
)

// Workspace is the repository at one commit. Its files come from git's objects,
// so nothing that runs can change what a judge reads. It is safe for concurrent use.
type Workspace interface {
	Files
	// Log returns up to n commits, newest first.
	Log(ctx context.Context, n int) ([]Commit, error)
	// At moves to HEAD, HEAD~n or the id of an ancestor.
	At(ctx context.Context, ref string) (Workspace, error)
	// DiffFrom returns the change from such a ref to here.
	DiffFrom(ctx context.Context, ref string) (Change, error)
	// Checkout returns a folder of the caller's own that holds exactly this commit.
	Checkout(ctx context.Context) (Checkout, error)
}

// Files reads a tree. No path or link leads out of it.
type Files interface {
	fs.FS
	// Paths lists every file that git does not ignore, sorted.
	Paths(ctx context.Context) ([]string, error)
}

// Commit is an entry of the history.
type Commit struct {
	ID, Author, Subject string
	Time                time.Time
}

// Checkout is a working copy, and the sandbox that runs its code.
type Checkout interface {
	Files
	// WriteFile makes missing folders, and keeps an existing file's mode.
	WriteFile(path string, content []byte) error
	Remove(path string) error
	// Search returns up to limit lines as path:line:text that match an extended
	// regular expression, within a folder or glob if one is given.
	Search(ctx context.Context, pattern, within string, limit int) ([]string, error)
	// Dir is the folder as the operator's own programs see it.
	Dir() string

	// Run runs a command in the sandbox, with the dependencies prepared. A
	// command that ran and failed is an Exit, not an error.
	Run(ctx context.Context, command Command) (Exit, error)
	// Serve makes a handler reachable from inside the sandbox until ctx ends.
	Serve(ctx context.Context, handler http.Handler) (url string, err error)

	// Close ends every process, and may be called twice.
	Close() error
}

// Command is a program to run in the checkout's root.
type Command struct {
	// Args[0] is looked up in the sandbox's PATH.
	Args []string
	// Env is added to the sandbox's clean environment.
	Env     []string
	Timeout time.Duration
	// Stdin is closed when nil. A Stdout takes that stream out of Exit.Output.
	Stdin  io.Reader
	Stdout io.Writer
	// Readable names files or folders of the operator's that it needs, such as a plugin.
	Readable []string
}

// Shell is the command that runs a script.
func Shell(script string, timeout time.Duration) Command {
	return Command{Args: []string{"sh", "-c", script}, Timeout: timeout}
}

// Exit is how a command ended.
type Exit struct {
	Code int
	// Output is the start and the end of what it printed, with any cut marked.
	Output   string
	TimedOut bool
	// Limit names the limit that ended it, such as memory.
	Limit string
}
