// Package providertest is the contract that every code host's provider keeps.
package providertest

import (
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

const (
	trunk  = "trunk"
	readme = "one\ntwo\nthree\n"
	// A real host does some things in the background.
	patience, poll = time.Minute, 50 * time.Millisecond
)

// Run tests a connection against a host, each part in a repository of its own.
func Run(t *testing.T, host stage.Host, connection providers.Connection) {
	for name, test := range map[string]func(*testing.T, *scene){
		"Repository": testRepository, "Permissions": testPermissions, "Issues": testIssues, "ManyComments": testManyComments,
		"ChangeRequests": testChangeRequests, "Fork": testFork, "Reviews": testReviews, "Merge": testMerge,
		"Inline": testInline, "Checks": testChecks, "SignedCommit": testSignedCommit, "Missed": testMissed, "Install": testInstall,
	} {
		t.Run(name, func(t *testing.T) {
			repo := host.NewRepo(t, map[string]string{"README.md": readme, ".snodo/a b.yml": "é: 1\n"})
			test(t, &scene{t: t, repo: repo, connection: connection, host: connection.Open(repo.Ref())})
		})
	}
}

// scene is one repository, as people see it and as the bot does.
type scene struct {
	t          *testing.T
	repo       stage.Repo
	connection providers.Connection
	host       providers.Host
	clone      string
}

// result lets a call's two results be checked in one expression.
type result[T any] struct {
	value T
	err   error
}

func must[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) in(t *testing.T) T {
	t.Helper()
	require.NoError(t, r.err)
	return r.value
}

func requireCause(t *testing.T, err error, cause providers.Cause) {
	t.Helper()
	require.True(t, providers.Is(err, cause), "want %s, got %#v (%v)", cause, err, err)
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(poll) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// settled repeats a call for as long as the provider says that this can help.
func settled(t *testing.T, call func() error) (err error) {
	t.Helper()
	eventually(t, "the host to settle", func() bool {
		err = call()
		failure, ok := errors.AsType[*providers.ProviderError](err)
		return !ok || !failure.Retryable()
	})
	return err
}

// git runs in the writer's clone.
func (s *scene) git(args ...string) string {
	s.t.Helper()
	if s.clone == "" {
		s.clone = s.t.TempDir()
		s.git("clone", "--quiet", s.repo.GitURL(stage.Writer), ".")
	}
	cmd := exec.Command("git", append([]string{"-c", "user.name=Writer", "-c", "user.email=writer@example.com"}, args...)...)
	cmd.Dir = s.clone
	cmd.Env = append(os.Environ(), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_TERMINAL_PROMPT=0")
	out, err := cmd.CombinedOutput()
	require.NoError(s.t, err, "git %s: %s", args[0], out)
	return strings.TrimSpace(string(out))
}

// push commits a README that ends in the lines, and returns the commit.
func (s *scene) push(remote, branch, lines string) string {
	s.t.Helper()
	if s.clone == "" {
		s.git("status")
	}
	require.NoError(s.t, os.WriteFile(filepath.Join(s.clone, "README.md"), []byte(readme+lines), 0o600))
	s.git("commit", "--quiet", "--all", "--message", "Extend the README")
	s.git("push", "--quiet", remote, "HEAD:refs/heads/"+branch)
	return s.git("rev-parse", "HEAD")
}

// propose opens the writer's change request, which adds lines 4 and 5.
func (s *scene) propose() (change providers.Thread, head string) {
	s.t.Helper()
	head = s.push("origin", "feature", "four\nfive\n")
	change = s.repo.OpenChange(stage.Writer, providers.Proposal{Branch: "feature", Base: trunk, Title: "Count on", Body: "To five."})
	s.awaitHead(change.ID, head)
	return change, head
}

func (s *scene) awaitHead(id, head string) {
	s.t.Helper()
	eventually(s.t, "the new head", func() bool { return must(s.host.ReadChangeRequest(s.t.Context(), id)).in(s.t).Head == head })
}

// botURL is the clone address with the bot's credentials.
func (s *scene) botURL() string {
	s.t.Helper()
	address := must(url.Parse(must(s.host.Describe(s.t.Context())).in(s.t).CloneURL)).in(s.t)
	user, password, err := s.host.GitCredentials(s.t.Context())
	require.NoError(s.t, err)
	address.User = url.UserPassword(user, password)
	return address.String()
}

// user is a person's account, as the host reports it.
func (s *scene) user(who stage.Person) providers.User {
	s.t.Helper()
	return must(s.host.ReadIssue(s.t.Context(), s.repo.OpenIssue(who, "Hello", "").ID)).in(s.t).Author
}

func (s *scene) bot() providers.Identity {
	s.t.Helper()
	return must(s.connection.Identity(s.t.Context())).in(s.t)
}
