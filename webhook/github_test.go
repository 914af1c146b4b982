package webhook_test

import (
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/webhook"
)

func TestGitHubSignature(t *testing.T) {
	// The example in GitHub's documentation.
	const digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	source, body := webhook.GitHub{Secret: "It's a Secret to Everybody"}, []byte("Hello, World!")
	signed := func(signature string) http.Header { return http.Header{"X-Hub-Signature-256": {signature}} }
	require.NoError(t, source.Verify(signed("sha256="+digest), body))
	require.ErrorIs(t, source.Verify(signed("sha256="+digest), append(body, '\n')), webhook.ErrSignature)
	for _, wrong := range []string{"", "sha256=", digest, "sha1=" + digest, "sha256=" + digest[:62]} {
		require.ErrorIs(t, source.Verify(signed(wrong), body), webhook.ErrSignature, wrong)
	}
	const ofNothing = "sha256=b613679a0814d9ec772f95d778c35fc5ff1697c493715653c6c712144292c5ad"
	require.ErrorIs(t, webhook.GitHub{}.Verify(signed(ofNothing), nil), webhook.ErrSignature, "anyone can sign with no secret")
}

// decideGitHub puts a decision in words: the reason to ignore, or the event's outline.
func decideGitHub(t *testing.T, name, body string) string {
	t.Helper()
	event, err := webhook.GitHub{}.Parse(http.Header{"X-Github-Event": {name}, "X-Github-Delivery": {"guid"}}, []byte(body))
	if why, ignored := errors.AsType[webhook.Ignored](err); ignored {
		return string(why)
	}
	require.NoError(t, err)
	require.NotContains(t, []string{event.Repo.ID, event.Repo.Path, event.Actor.ID}, "")
	thread := event.Thread.ID
	if event.Thread.Change {
		thread = "PR" + thread
	}
	words := strings.Fields(strings.Join([]string{string(event.Kind), thread, event.Actor.Login, event.Label, event.Head[:min(7, len(event.Head))], event.Base}, " "))
	if event.Merged {
		words = append(words, "merged")
	}
	if event.Partial {
		words = append(words, "partial")
	}
	return strings.Join(words, " ")
}

func TestGitHubSamples(t *testing.T) {
	const event, action, noCommand = "not an event that the bot acts on", "not an action that the bot acts on", "no command in the comment"
	// Where a sample asks for nothing, replacing from with to makes one that does.
	decisions := map[string]struct{ want, from, to, then string }{
		"check_run.completed":                 {"ci_finished Codertocat ec26c3e", "Octocoders-linter", providers.Name, "the bot's own check"},
		"check_run.rerequested":               {"not the bot's check", "testing-farm:fedora-rawhide-x86_64", providers.Name, "rerun lbarcziova 0e5d8b5"},
		"installation.created":                {want: event},
		"installation_repositories.added":     {want: event},
		"issue_comment.created_on_issue":      {noCommand, "You are totally", "/snodo run", "commented 1 Codertocat"},
		"issue_comment.created_on_pr":         {noCommand, "hello bors", "/snodo merge", "commented PR5 Kobzol"},
		"issue_comment.deleted_on_pr":         {action, "Just received", "/snodo run", action},
		"issue_comment.edited_on_issue":       {action, "You are totally", "/snodo run", action},
		"issues.closed":                       {want: "closed 1 bkeepers"},
		"issues.edited":                       {want: action},
		"issues.labeled":                      {"not the bot's label", `"enhancement"`, `"snodo:docs"`, "labeled 1 gagbo snodo:docs"},
		"issues.opened":                       {want: action},
		"issues.unlabeled":                    {"not the bot's label", `"enhancement"`, `"snodo"`, "unlabeled 42 gsmet snodo"},
		"merge_group.checks_requested":        {want: "merge_queued Codertocat 2ffea6d main"},
		"ping.repository_hook":                {want: event},
		"pull_request.closed_merged":          {want: "closed PR5 geetanshjuneja 4964158 merged"},
		"pull_request.labeled":                {action, `"bug"`, `"snodo"`, action},
		"pull_request.opened":                 {want: "proposed PR2 Sakib25800 5f93507"},
		"pull_request.opened_from_fork":       {want: "proposed PR342 lbarcziova 528b803"},
		"pull_request.ready_for_review":       {want: "proposed PR5 geetanshjuneja 4964158"},
		"pull_request.synchronize":            {want: "proposed PR1 vohoanglong0107 bedf962"},
		"pull_request_review.submitted":       {noCommand, `"review comment"`, `"/snodo run"`, "commented PR6 Kobzol dd92945 partial"},
		"pull_request_review_comment.created": {noCommand, `"Foo"`, `"/snodo run"`, "commented PR6 Kobzol partial"},
		"push.new_branch":                     {want: event},
		"workflow_run.completed":              {want: "ci_finished rustbors[bot] c9abcad"},
	}
	for _, path := range testenv.Samples(t, "webhooks/github/*.json") {
		sample := strings.TrimSuffix(filepath.Base(path), ".json")
		t.Run(sample, func(t *testing.T) {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			name, _, _ := strings.Cut(sample, ".")
			body, c := string(content), decisions[sample]
			require.Equal(t, c.want, decideGitHub(t, name, body))
			require.Equal(t, c.want, decideGitHub(t, name, url.Values{"payload": {body}}.Encode()))
			if c.from != "" {
				require.Contains(t, body, c.from)
				require.Equal(t, c.then, decideGitHub(t, name, strings.ReplaceAll(body, c.from, c.to)))
			}
		})
	}
}

const githubFrame = `"repository":{"id":1,"full_name":"acme/app"},"sender":{"id":2,"login":"ann"}}`

func TestGitHubOddDeliveries(t *testing.T) {
	require.Equal(t, "rerun ann abc", decideGitHub(t, "check_suite", `{"action":"rerequested","check_suite":{"head_sha":"abc"},`+githubFrame))
	require.Equal(t, "the delivery names no repository", decideGitHub(t, "issues", `{"action":"closed"}`))
	for _, broken := range []string{"", "[]", `{"action":"labeled",`, "payload=%zz", `{"action":"labeled","issue":{"number":"../1"}}`} {
		_, err := webhook.GitHub{}.Parse(http.Header{"X-Github-Event": {"issues"}}, []byte(broken))
		require.ErrorContains(t, err, "not a GitHub issues payload", broken)
	}
}

func FuzzGitHub(f *testing.F) {
	f.Add("issue_comment", `{"action":"created","issue":{"number":1},"comment":{"id":3,"body":"/snodo run"},`+githubFrame)
	f.Add("pull_request_review", `{"action":"submitted","review":{"id":3,"body":null},`+githubFrame)
	f.Add("status", `{"state":"failure",`+githubFrame)
	f.Fuzz(func(t *testing.T, name, body string) {
		if event, err := (webhook.GitHub{}).Parse(http.Header{"X-Github-Event": {name}}, []byte(body)); err == nil {
			require.NotEmpty(t, event.Kind)
			require.True(t, strings.HasPrefix(event.Key, event.Repo.ID+"/"))
		}
	})
}
