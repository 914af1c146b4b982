package webhook_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitlab"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
	"github.com/snodo-bot/snodo-bot/webhook"
)

func TestGitLabDeliveries(t *testing.T) {
	for name, secret := range map[string]string{"secret token": "plain", "signing token": "whsec_c2lnbmluZyBrZXkgZm9yIHRlc3Rz"} {
		t.Run(name, func(t *testing.T) {
			server := gitlabtest.New(t)
			conn, err := gitlab.Connect(server.Account())
			require.NoError(t, err)
			followDeliveries(t, server, conn, webhook.GitLab{Secret: secret}, secret)
		})
	}
}

// followDeliveries checks that each action on a host comes, through the webhook that
// the bot installed, to exactly one event, and that catching up finds the same ones.
func followDeliveries(t *testing.T, on stage.Host, conn providers.Connection, source webhook.Source, secret string) {
	ctx, start := t.Context(), time.Now().Add(-time.Second)
	repo := on.NewRepo(t, map[string]string{"README.md": "one\n"})
	host, events := conn.Open(repo.Ref()), make(chan providers.Event, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		event, err := webhook.Read(source, r.Header, body)
		if err != nil {
			assert.ErrorAs(t, err, new(webhook.Ignored))
			return
		}
		resolved, err := host.Resolve(ctx, event)
		assert.NoError(t, err)
		for _, event := range resolved {
			if webhook.Screen(event) == nil {
				events <- event
			}
		}
	}))
	defer receiver.Close()
	require.NoError(t, conn.(providers.Installer).Install(ctx, repo.Ref(), receiver.URL, secret))
	seen := map[string]bool{}
	next := func(kind providers.EventKind) providers.Event {
		t.Helper()
		for {
			select {
			case event := <-events:
				if !seen[event.Key] {
					seen[event.Key] = true
					require.Equal(t, []any{kind, repo.Ref(), false}, []any{event.Kind, event.Repo, event.Partial || event.Edited})
					return event
				}
			case <-time.After(time.Minute):
				t.Fatalf("no %s event came", kind)
			}
		}
	}

	issue := repo.OpenIssue(stage.Reader, "Fix it", "As first written.")
	repo.Label(stage.Reader, issue, "snodo")
	first := next(providers.Labeled)
	assert.Equal(t, []any{"snodo", "reader", issue, "As first written."}, []any{first.Label, first.Actor.Login, first.Thread, first.Issue.Body})
	repo.Label(stage.Writer, issue, "bug")
	repo.Unlabel(stage.Writer, issue, "snodo")
	removal := next(providers.Unlabeled)
	repo.EditIssue(stage.Reader, issue, "As rewritten.")
	repo.Label(stage.Writer, issue, "snodo")
	second := next(providers.Labeled)
	assert.Equal(t, []string{"writer", "As rewritten."}, []string{second.Actor.Login, second.Issue.Body})
	repo.Comment(stage.Writer, issue, "/snodo status")
	comment := next(providers.Commented)

	clone := t.TempDir()
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-C", clone, "-c", "user.name=Writer", "-c", "user.email=writer@example.test"}, args...)...)
		cmd.Env = append(os.Environ(), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return strings.TrimSpace(string(out))
	}
	git("clone", "--quiet", repo.GitURL(stage.Writer), ".")
	require.NoError(t, os.WriteFile(filepath.Join(clone, "README.md"), []byte("one\ntwo\nthree\n"), 0o600))
	git("commit", "--all", "--message", "Count on")
	git("push", "origin", "HEAD:refs/heads/feature", "HEAD^:refs/heads/release")
	head := git("rev-parse", "HEAD")
	change := repo.OpenChange(stage.Writer, providers.Proposal{Branch: "feature", Base: "trunk", Title: "Count on"})
	assert.Equal(t, head, next(providers.Proposed).Head)

	repo.Review(stage.Colleague, change, providers.Remarked, "/snodo run", providers.InlineNote{Path: "README.md", Line: 2, Body: "Why?"},
		providers.InlineNote{Path: "README.md", Line: 3, Body: "/snodo run drop this"})
	review := next(providers.Commented)
	assert.Len(t, review.Comments, 3)
	assert.Equal(t, []any{change, head}, []any{review.Thread, review.Head})
	repo.Comment(stage.Colleague, change, "/snodo status")
	afterReview := next(providers.Commented)
	assert.Len(t, afterReview.Comments, 1)

	repo.Review(stage.Maintainer, change, providers.Approved, "")
	next(providers.Reviewed)
	repo.Retarget(stage.Writer, change, "release")
	next(providers.Proposed)
	require.NoError(t, host.SetCheck(ctx, providers.Check{Head: head, Branch: "feature", State: providers.CheckPassed}))
	repo.Close(stage.Writer, issue)
	next(providers.Closed) // and none for the bot's own check before it
	repo.ReportCI(head, "test", providers.CheckFailed, "FAIL")
	assert.Equal(t, head, next(providers.CIFinished).Head)

	missed, err := conn.Missed(ctx, start, func(path string) bool { return path == repo.Ref().Path })
	require.NoError(t, err)
	var keys []string
	for _, event := range missed {
		keys = append(keys, event.Key)
		if event.Key == first.Key {
			assert.True(t, event.Edited, "the issue has changed since the first label")
		}
	}
	assert.ElementsMatch(t, []string{first.Key, removal.Key, second.Key, comment.Key, review.Key, afterReview.Key}, keys)
}

func FuzzGitLabAndGitea(f *testing.F) {
	f.Add("issue_comment", `{"action":"created","issue":{"number":1},"comment":{"id":2,"body":"/snodo run"}}`)
	f.Add("", `{"object_kind":"note","project":{"id":1},"issue":{"iid":2},"object_attributes":{"id":3,"note":"/snodo run"}}`)
	f.Add("", `{"object_kind":"pipeline","project":{"id":1},"object_attributes":{"status":"failed","source":{}}}`)
	f.Fuzz(func(t *testing.T, name, body string) {
		for _, source := range []webhook.Source{webhook.GitLab{}, webhook.Gitea{}} {
			if event, err := source.Parse(http.Header{"X-Gitea-Event": {name}}, []byte(body)); err == nil {
				require.NotEmpty(t, event.Key)
				require.NotEmpty(t, event.Kind)
			}
		}
	})
}
