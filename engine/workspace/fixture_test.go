package workspace_test

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

const (
	trunk = "refs/heads/trunk"
	token = "token-for-the-test-host"
)

// host is a repository behind git's own HTTP server, and a Repo that mirrors it.
type host struct {
	testing.TB
	dir, data string
	remote    workspace.Remote
	manager   *workspace.Manager
	repo      *workspace.Repo
	// intercept answers in the host's place, if set.
	intercept atomic.Pointer[http.HandlerFunc]
	backend   http.Handler
}

// newHost commits whatever the script makes.
func newHost(t testing.TB, script string) *host {
	h := &host{TB: t, dir: t.TempDir(), data: t.TempDir()}
	h.sh("git init -q -b trunk --template= . && git config http.receivePack true && git config receive.denyCurrentBranch ignore")
	if script != "" {
		h.commit(script)
	}
	h.backend = &cgi.Handler{
		Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Root: "/under/a/path", Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + h.dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
	}
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	h.remote = workspace.Remote{URL: server.URL + "/under/a/path/.git", Credentials: func(context.Context) (string, string, error) { return "bot", token, nil }}
	h.manager = workspace.New(h.data)
	h.repo = h.open(h.manager)
	return h
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if intercept := h.intercept.Load(); intercept != nil {
		(*intercept)(w, r)
	} else if _, password, _ := r.BasicAuth(); password != token {
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	} else {
		h.backend.ServeHTTP(w, r)
	}
}

func (h *host) answer(handler http.HandlerFunc) { h.intercept.Store(&handler) }

func (h *host) open(manager *workspace.Manager) *workspace.Repo {
	repo := must(manager.Open(h.Context(), "acme/app", h.remote))(h)
	h.Cleanup(repo.Close)
	return repo
}

func (h *host) sh(script string) string {
	h.Helper()
	return sh(h, h.dir, script)
}

func (h *host) commit(script string) string {
	h.Helper()
	return h.sh(script + "\ngit add -A && git commit -q --allow-empty -m change && git rev-parse HEAD")
}

func (h *host) fetch(ref string) string {
	h.Helper()
	return must(h.repo.Fetch(h.Context(), ref))(h)
}

func (h *host) edit(commit string) *workspace.Checkout {
	h.Helper()
	checkout := must(h.repo.At(commit, nil).Edit(h.Context()))(h)
	h.Cleanup(func() { checkout.Close() })
	return checkout
}

func (h *host) commitTree(tree, parent string) string {
	h.Helper()
	return must(h.repo.Commit(h.Context(), newCommit(tree, parent)))(h)
}

// child makes a commit in the mirror that writes one file.
func (h *host) child(parent, name, content string) string {
	h.Helper()
	return h.commitTree(must(h.repo.WithFile(h.Context(), parent, name, []byte(content)))(h), parent)
}

// snapshot commits the checkout and returns a view of that.
func (h *host) snapshot(checkout *workspace.Checkout) *workspace.Workspace {
	h.Helper()
	return h.repo.At(h.commitTree(must(checkout.Snapshot(h.Context()))(h), ""), nil)
}

func (h *host) mirror() string { return must(filepath.Glob(h.data + "/*/git"))(h)[0] }

func newCommit(tree, parent string) workspace.NewCommit {
	return workspace.NewCommit{Tree: tree, Parent: parent, Message: "Work", Name: "Bot", Email: "bot@example.test", When: time.Unix(1_700_000_000, 0)}
}

func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=Ann", "GIT_COMMITTER_NAME=Ann", "EMAIL=ann@example.test"}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, out)
	return strings.TrimSpace(string(out))
}

func read(t testing.TB, files fs.FS, name string) string {
	t.Helper()
	return string(must(fs.ReadFile(files, name))(t))
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}
