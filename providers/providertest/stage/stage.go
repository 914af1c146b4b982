// Package stage lets a test or the demo play the people on a code host, the
// same way on a double and on a real one.
package stage

import "github.com/snodo-bot/snodo-bot/providers"

// T receives a stage's failures. A *testing.T is one.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Check ends the test if an action on the stage failed.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("on the code host: %v", err)
	}
}

// Person is the login of an account that every stage has.
type Person string

// The cast. The maintainer may merge anywhere; the reader may label and comment but not push.
const (
	Maintainer Person = "maintainer"
	Writer     Person = "writer"
	Colleague  Person = "colleague"
	Reader     Person = "reader"
)

// Host is a running code host with the bot's account on it.
type Host interface {
	// Name is the provider's name, and the last part of the webhook's path.
	Name() string
	// ServerEnv is the settings, as KEY=value, that connect a server to the host.
	ServerEnv() []string
	// TerminalEnv is the variables that let a person's terminal reach it.
	TerminalEnv(who Person) []string
	// NewRepo makes a private repository under a name of its own, whose default
	// branch "trunk" holds the files. A file that starts with #! is executable.
	NewRepo(t T, files map[string]string) Repo
}

// Repo is one repository. Each action sends the webhooks that the host would.
type Repo interface {
	Ref() providers.RepoRef
	// SendWebhooks aims the repository's deliveries at the URL.
	SendWebhooks(url string)
	// GitURL carries the person's credentials.
	GitURL(who Person) string

	OpenIssue(who Person, title, body string) providers.Thread
	EditIssue(who Person, issue providers.Thread, body string)
	Label(who Person, issue providers.Thread, label string)
	Unlabel(who Person, issue providers.Thread, label string)
	Close(who Person, thread providers.Thread)
	Comment(who Person, thread providers.Thread, body string)

	OpenChange(who Person, proposal providers.Proposal) providers.Thread
	// Fork returns the git URL of the person's fork, and OpenForkChange proposes a branch of it.
	Fork(who Person) (gitURL string)
	OpenForkChange(who Person, proposal providers.Proposal) providers.Thread
	Retarget(who Person, change providers.Thread, base string)
	// Review submits one review. Its notes are on added lines.
	Review(who Person, change providers.Thread, state providers.ReviewState, body string, notes ...providers.InlineNote)

	Protect(branch string, rules providers.BranchRules)
	// ReportCI plays the host's CI on a commit.
	ReportCI(commit, name string, state providers.CheckState, log string)

	// The rest is what a person would see.
	Comments(thread providers.Thread) []providers.Comment
	Reactions(thread providers.Thread) int
	// Changes lists every change request, open or not, oldest first.
	Changes() []providers.ChangeRequest
	// Check is the bot's check on a commit; its State is empty if there is none.
	// A host with one pending state shows CheckWaiting as CheckRunning.
	Check(commit string) providers.Check
}
