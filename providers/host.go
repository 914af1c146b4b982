package providers

import "context"

// Connection is the server's account on one host.
type Connection interface {
	CatchUp
	// Identity is the bot's own account. It is asked for once and remembered.
	Identity(ctx context.Context) (Identity, error)
	// Open makes no call to the host.
	Open(repo RepoRef) Host
}

// Identity is how the bot appears on a host and in its commits.
type Identity struct {
	User
	Name, Email string
}

// Host is one repository with everything that the server asks of it. Code
// that needs less takes the smaller interface.
type Host interface {
	CodeHostProvider
	EventResolver
	Repositories
	Permissions
	Issues
	Comments
	Reactions
	ChangeRequests
	Checks
	InlineReviews
	CI
}

// Repositories describes the repository and opens it to git.
type Repositories interface {
	Describe(ctx context.Context) (Repository, error)
	// GitCredentials are asked for before each fetch or push, since they expire.
	GitCredentials(ctx context.Context) (user, password string, err error)
	BranchRules(ctx context.Context, branch string) (BranchRules, error)
	// ReadFile reads a small file of the default branch with no clone, which a
	// stranger must not cause. A missing file, or an empty repository, is NotFound.
	ReadFile(ctx context.Context, path string) ([]byte, error)
}

// BranchRules is what a branch's protection demands of a change.
type BranchRules struct {
	SignedCommits bool
	Approval      bool
}

// Permissions asks the host what a person may do. An unknown user may do nothing.
type Permissions interface {
	CanWrite(ctx context.Context, user User) (bool, error)
	// CanPush and CanMerge also obey the branch's protection.
	CanPush(ctx context.Context, user User, branch string) (bool, error)
	CanMerge(ctx context.Context, user User, branch string) (bool, error)
}

// Issues reads issues.
type Issues interface {
	ReadIssue(ctx context.Context, id string) (Issue, error)
}

// Confidentiality is a Host whose issues can be hidden from some of the repository's readers.
type Confidentiality interface {
	IsConfidential(ctx context.Context, id string) (bool, error)
}

// Comments reads and writes a thread's top-level comments.
type Comments interface {
	ListComments(ctx context.Context, thread Thread) ([]Comment, error)
	PostComment(ctx context.Context, thread Thread, body string) (Comment, error)
	EditComment(ctx context.Context, thread Thread, id, body string) error
}

// Reactions acknowledges an event with an emoji, on its comment or else on
// its thread. Repeating it is harmless.
type Reactions interface {
	React(ctx context.Context, event Event) error
}

// ChangeRequests finds change requests and takes them out of draft.
type ChangeRequests interface {
	ReadChangeRequest(ctx context.Context, id string) (ChangeRequest, error)
	// OpenChangeRequests lists the open ones whose head is the commit, or all for AnyHead.
	OpenChangeRequests(ctx context.Context, head string) ([]ChangeRequest, error)
	MarkReady(ctx context.Context, id string) error
}

// AnyHead matches every commit.
const AnyHead = "*"

// CommitSigner is a Host that can sign a commit itself. The tree and the
// parent must already be on the host; no ref is moved.
type CommitSigner interface {
	SignedCommit(ctx context.Context, tree, parent, message string) (commit string, err error)
}

// Allowance is a Host that limits writes. While it is Low, the bot leaves out
// the notices that it can do without.
type Allowance interface {
	Low() bool
}
