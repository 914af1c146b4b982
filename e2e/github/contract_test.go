// Package github_test tests GitHub's provider and its webhook parser together,
// since the provider reads the App's delivery log with that parser.
package github_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
	"github.com/snodo-bot/snodo-bot/webhook"
)

func TestContract(t *testing.T) {
	t.Parallel()
	server := githubtest.New(t)
	providertest.Run(t, server, connect(t, server.Account()))
}

func connect(t *testing.T, account providers.Account) *github.Connection {
	t.Helper()
	connection, err := github.Connect(account)
	require.NoError(t, err)
	connection.ParseDelivery = webhook.GitHub{}.Parse
	return connection
}

// world is a double with one repository, and the App connected to it.
type world struct {
	*githubtest.Server
	t          *testing.T
	repo       *githubtest.Repo
	connection *github.Connection
	host       providers.Host
	clone      string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	server := githubtest.New(t)
	return worldOn(t, server, server.Account())
}

func worldOn(t *testing.T, server *githubtest.Server, account providers.Account) *world {
	t.Helper()
	w := &world{Server: server, t: t, connection: connect(t, account)}
	w.repo = w.newRepo()
	w.host = w.connection.Open(w.repo.Ref())
	return w
}

func (w *world) newRepo() *githubtest.Repo {
	return w.NewRepo(w.t, map[string]string{"README.md": "one\n"}).(*githubtest.Repo)
}

// receive answers the repository's webhooks with a status.
func (w *world) receive(status int) {
	receiver := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(status) }))
	w.t.Cleanup(receiver.Close)
	w.repo.SendWebhooks(receiver.URL)
}

// events reads every delivery so far as the server would.
func (w *world) events() (events []providers.Event) {
	for _, delivery := range w.Deliveries() {
		event, err := webhook.Read(webhook.GitHub{Secret: w.WebhookSecret}, delivery.Header, delivery.Body)
		if err == nil {
			events = append(events, event)
		} else {
			require.ErrorAs(w.t, err, new(webhook.Ignored))
		}
	}
	return events
}

func (w *world) git(args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=Writer", "-c", "user.email=writer@example.com"}, args...)...)
	cmd.Dir = w.clone
	cmd.Env = append(os.Environ(), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_TERMINAL_PROMPT=0")
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (w *world) mustGit(args ...string) string {
	w.t.Helper()
	out, err := w.git(args...)
	require.NoError(w.t, err, out)
	return out
}

// commit adds a file in the writer's clone.
func (w *world) commit(path, content string) string {
	w.t.Helper()
	if w.clone == "" {
		w.clone = w.t.TempDir()
		w.mustGit("clone", "--quiet", w.repo.GitURL(stage.Writer), ".")
	}
	require.NoError(w.t, os.MkdirAll(filepath.Dir(filepath.Join(w.clone, path)), 0o750))
	require.NoError(w.t, os.WriteFile(filepath.Join(w.clone, path), []byte(content), 0o600))
	w.mustGit("add", ".")
	w.mustGit("commit", "--quiet", "--message", "Add "+path)
	return w.mustGit("rev-parse", "HEAD")
}

// push adds new.txt, of two lines, on a branch.
func (w *world) push(branch string) string {
	w.t.Helper()
	head := w.commit("new.txt", branch+"\n"+w.t.TempDir()+"\n")
	w.mustGit("push", "--quiet", "origin", "HEAD:refs/heads/"+branch)
	return head
}

func (w *world) propose() (change providers.Thread, head string) {
	w.t.Helper()
	head = w.push("feature")
	return w.repo.OpenChange(stage.Writer, providers.Proposal{Branch: "feature", Base: "trunk", Title: "Add a file"}), head
}

func requireCause(t *testing.T, err error, cause providers.Cause) {
	t.Helper()
	require.True(t, providers.Is(err, cause), "want %s, got %#v (%v)", cause, err, err)
}

// wire answers calls in the place of a network.
type wire func(*http.Request) (*http.Response, error)

func (w wire) RoundTrip(request *http.Request) (*http.Response, error) { return w(request) }
