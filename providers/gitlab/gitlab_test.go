package gitlab_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitlab"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// scene is a project on the double, with a branch "feature" whose tip is head.
type scene struct {
	*gitlabtest.Project
	server *gitlabtest.Server
	conn   *gitlab.Connection
	host   providers.Host
	head   string
}

func newScene(t *testing.T) scene {
	server := gitlabtest.New(t)
	conn, err := gitlab.Connect(server.Account())
	require.NoError(t, err)
	project := server.NewRepo(t, map[string]string{"README.md": "one\n"}).(*gitlabtest.Project)

	work, err := githost.Init(t.TempDir(), "work", map[string]string{"README.md": "one\ntwo\n"})
	require.NoError(t, err)
	git := func(args ...string) string {
		out, err := work.Git(args...)
		require.NoError(t, err)
		return out
	}
	git("fetch", project.GitURL(stage.Writer), "trunk:trunk")
	head := git("commit-tree", "work^{tree}", "-p", "trunk", "-m", "Count on")
	git("push", project.GitURL(stage.Writer), head+":refs/heads/feature")
	return scene{project, server, conn, conn.Open(project.Ref()), head}
}

// propose opens the writer's merge request, and reads it once so that the double ends its check.
func (s scene) propose(t *testing.T) providers.Thread {
	change := s.OpenChange(stage.Writer, providers.Proposal{Branch: "feature", Base: "trunk", Title: "Count on"})
	_, err := s.host.ReadChangeRequest(t.Context(), change.ID)
	require.NoError(t, err)
	return change
}

func requireWait(t *testing.T, err error, cause providers.Cause) time.Duration {
	t.Helper()
	var failure *providers.ProviderError
	require.ErrorAs(t, err, &failure)
	require.Equal(t, cause, failure.Cause, err)
	require.Positive(t, failure.RetryAfter)
	return failure.RetryAfter
}

func TestNoTextRunsAQuickAction(t *testing.T) {
	const text = "/close\r\n\r/MERGE\n/ap\rprove\n```\n\n```\n/label ~snodo"
	s, ctx := newScene(t), t.Context()
	made, err := s.host.CreateChangeRequest(ctx, providers.Proposal{Branch: "feature", Base: "trunk", Title: "Count on", Body: text})
	require.NoError(t, err)
	s.Close(stage.Writer, providers.Thread{ID: made.ID, Change: true})
	change := s.propose(t)

	posted, err := s.host.PostComment(ctx, change, text)
	require.NoError(t, err)
	require.NoError(t, s.host.EditComment(ctx, change, posted.ID, text))
	require.NoError(t, s.host.RequestChanges(ctx, change.ID, s.head, text))
	require.NoError(t, s.host.Approve(ctx, change.ID, s.head, text))
	require.NoError(t, s.host.PostFindings(ctx, change.ID, s.head, text, []providers.InlineNote{
		{Path: "README.md", Line: 2, Body: text + "\n```suggestion\n// a comment\n```"},
	}))
	threads, err := s.host.InlineThreads(ctx, change.ID)
	require.NoError(t, err)
	assert.Contains(t, threads[0].Comments[0].Body, "```suggestion:-0+0\n// a comment\n```")
	require.NoError(t, s.host.Reply(ctx, change.ID, threads[0], text))
	assert.Empty(t, s.QuickActions())

	s.Comment(stage.Maintainer, change, text)
	assert.Equal(t, []string{"close", "merge", "approve", "label"}, s.QuickActions(), "from a person, the same text does run")
}

func TestCheckNeverStandsInForCI(t *testing.T) {
	s, ctx := newScene(t), t.Context()
	s.RequireCI()
	change := s.propose(t)
	check := providers.Check{Head: s.head, Branch: "feature", State: providers.CheckPassed, Title: strings.Repeat("é", 300)}
	requireWait(t, s.host.SetCheck(ctx, check), providers.Unavailable)
	assert.Empty(t, s.Pipelines())
	_, err := s.host.Merge(ctx, change.ID, s.head)
	assert.ErrorContains(t, err, "ci must pass")

	s.ReportCI(s.head, "test", providers.CheckRunning, "")
	require.NoError(t, s.host.SetCheck(ctx, check))
	assert.Equal(t, []string{"push"}, s.Pipelines())
	merged, err := s.host.Merge(ctx, change.ID, s.head)
	require.NoError(t, err)
	assert.False(t, merged, "it is only queued")
	s.ReportCI(s.head, "test", providers.CheckPassed, "")
	assert.True(t, s.Changes()[0].Merged)
}

func TestCheckWaitsForAPipelineOfTheCIFile(t *testing.T) {
	s := newScene(t)
	project := s.server.NewRepo(t, map[string]string{".gitlab-ci.yml": "test:\n  script: make\n"})
	// The file is on the default branch, and not on this commit.
	err := s.conn.Open(project.Ref()).SetCheck(t.Context(), providers.Check{Head: s.head, State: providers.CheckPassed})
	requireWait(t, err, providers.Unavailable)

	require.NoError(t, s.host.SetCheck(t.Context(), providers.Check{Head: s.head, State: providers.CheckPassed}))
	assert.Equal(t, []string{"external"}, s.Pipelines(), "with no CI there is nothing to wait for")
}

func TestCheckJoinsAMergedResultsPipeline(t *testing.T) {
	s, ctx := newScene(t), t.Context()
	s.RequireCI()
	change := s.propose(t)
	trial := s.MergedResults(change)
	s.ReportCI(trial, "test", providers.CheckFailed, "FAIL")
	for _, state := range []providers.CheckState{providers.CheckRunning, providers.CheckWaiting, providers.CheckWaiting} {
		require.NoError(t, s.host.SetCheck(ctx, providers.Check{Head: s.head, State: state}))
		assert.Equal(t, state, s.Check(trial).State)
	}
	assert.Len(t, s.Pipelines(), 1)

	jobs, err := s.host.CIJobs(ctx, s.head)
	require.NoError(t, err)
	require.Len(t, jobs, 1)
	assert.Equal(t, providers.CheckFailed, jobs[0].State)
	events, err := s.host.Resolve(ctx, providers.Event{Kind: providers.CIFinished, Thread: change, Head: trial, Partial: true})
	require.NoError(t, err)
	assert.Equal(t, s.head, events[0].Head)
}

func TestPrivateTextStaysPrivate(t *testing.T) {
	s, ctx, start := newScene(t), t.Context(), time.Now().Add(-time.Second)
	issue, change := s.OpenIssue(stage.Writer, "A hole", ""), s.propose(t)
	s.MakeConfidential(issue)
	read, err := s.host.ReadIssue(ctx, issue.ID)
	require.NoError(t, err)
	assert.True(t, read.Confidential)

	s.InternalNote(stage.Writer, change, "/snodo run with the secret")
	discussion, err := s.host.ReadDiscussion(ctx, change.ID)
	require.NoError(t, err)
	assert.Empty(t, discussion.Comments)
	missed, err := s.conn.Missed(ctx, start, func(string) bool { return true })
	require.NoError(t, err)
	assert.Empty(t, missed)
}

func TestOneLabelReplacesAnother(t *testing.T) {
	s := newScene(t)
	issue := s.OpenIssue(stage.Writer, "Fix it", "")
	s.Label(stage.Writer, issue, "snodo::docs")
	s.Label(stage.Writer, issue, "snodo::fix")
	partial := providers.Event{Kind: providers.Labeled, Label: "snodo::fix", Thread: issue, Actor: providers.User{Login: "writer"}, Partial: true}
	events, err := s.host.Resolve(t.Context(), partial)
	require.NoError(t, err)
	require.Len(t, events, 2)
	assert.Equal(t, []any{providers.Unlabeled, "snodo::docs", providers.Labeled}, []any{events[0].Kind, events[0].Label, events[1].Kind})

	partial.At = time.Now().Add(time.Hour)
	_, err = s.host.Resolve(t.Context(), partial)
	requireWait(t, err, providers.Unavailable) // the old record is not taken for it
}

func TestFailedReviewLeavesNoDraftsBehind(t *testing.T) {
	s, ctx := newScene(t), t.Context()
	change := s.propose(t)
	good, withoutOldLine := providers.InlineNote{Path: "README.md", Line: 2, Body: "Why?"}, providers.InlineNote{Path: "README.md", Line: 1, Body: "And?"}
	assert.ErrorContains(t, s.host.PostFindings(ctx, change.ID, s.head, "", []providers.InlineNote{good, withoutOldLine}), "must be a valid line code")
	require.NoError(t, s.host.PostFindings(ctx, change.ID, s.head, "", []providers.InlineNote{good}))
	threads, err := s.host.InlineThreads(ctx, change.ID)
	require.NoError(t, err)
	assert.Len(t, threads, 1)
}

func TestWithdrawnRequestNoLongerBlocks(t *testing.T) {
	s, ctx := newScene(t), t.Context()
	change := s.propose(t)
	require.NoError(t, s.host.RequestChanges(ctx, change.ID, s.head, "Not yet."))
	_, err := s.host.Merge(ctx, change.ID, s.head)
	assert.ErrorContains(t, err, "requested changes")
	require.NoError(t, s.host.WithdrawReview(ctx, change.ID))
	merged, err := s.host.Merge(ctx, change.ID, s.head)
	require.NoError(t, err)
	assert.True(t, merged)
}

func TestTerminalAndRename(t *testing.T) {
	s, ctx := newScene(t), t.Context()
	env := map[string]string{}
	for _, setting := range s.server.TerminalEnv(stage.Writer) {
		name, value, _ := strings.Cut(setting, "=")
		env[name] = value
	}
	provider, err := gitlab.Factory{}.New(ctx, providers.Project{Remote: s.GitURL(stage.Writer), Getenv: func(name string) string { return env[name] }})
	require.NoError(t, err)
	made, err := provider.CreateChangeRequest(ctx, providers.Proposal{Branch: "feature", Base: "trunk", Title: "Count on"})
	require.NoError(t, err)
	assert.Equal(t, "writer", made.Author.Login)

	person, err := s.conn.WhoIs(ctx, env["GITLAB_TOKEN"])
	require.NoError(t, err)
	assert.Equal(t, made.Author, person)

	s.Rename("elsewhere/shop")
	repo, err := s.host.Describe(ctx)
	require.NoError(t, err)
	assert.Equal(t, s.server.URL+"/elsewhere/shop.git", repo.CloneURL)
	writer, err := s.host.CanWrite(ctx, providers.User{Login: "writer"})
	require.NoError(t, err)
	assert.True(t, writer)
}

func TestDroppedReplyOpensOneMergeRequest(t *testing.T) {
	s := newScene(t)
	proposal := providers.Proposal{Branch: "feature", Base: "trunk", Title: "Count on"}
	s.server.Traffic.Inject(githost.Faults{Drops: 1})
	_, err := s.host.CreateChangeRequest(t.Context(), proposal)
	require.True(t, providers.Is(err, providers.Unavailable), err)
	_, err = s.host.CreateChangeRequest(t.Context(), proposal)
	require.NoError(t, err)
	assert.Len(t, s.Changes(), 1)
}

func TestPrivateCARateLimitAndRedirect(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			http.Redirect(w, r, "/elsewhere", http.StatusMovedPermanently)
			return
		}
		w.Header().Set("RateLimit-Reset", strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10))
		http.Error(w, "Retry later", http.StatusTooManyRequests)
	}))
	defer server.Close()
	conn, err := gitlab.Connect(providers.Account{URL: server.URL, Token: "token", HTTP: server.Client()})
	require.NoError(t, err)

	_, err = conn.Identity(t.Context())
	assert.Greater(t, requireWait(t, err, providers.RateLimited), 50*time.Minute)
	assert.ErrorContains(t, conn.Open(providers.RepoRef{ID: "1"}).Comment(t.Context(), "1", "Hello"), "has moved")
}
