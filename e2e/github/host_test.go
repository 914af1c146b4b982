package github_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func TestMergeObeysTheRepository(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	change, head := w.propose()
	rules := providers.BranchRules{Approval: true}
	w.repo.ProtectByRuleset("trunk", rules)
	found, err := w.host.BranchRules(ctx, "trunk")
	require.NoError(t, err)
	require.Equal(t, rules, found)
	w.repo.AllowMerges("squash")
	_, err = w.host.Merge(ctx, change.ID, head)
	requireCause(t, err, providers.Refused)
	require.ErrorContains(t, err, "approving review")

	w.repo.Review(stage.Colleague, change, providers.Approved, "")
	merged, err := w.host.Merge(ctx, change.ID, head)
	require.NoError(t, err)
	require.True(t, merged)
	w.mustGit("fetch", "--quiet")
	require.Equal(t, "2", w.mustGit("rev-list", "--count", "origin/trunk"))

	w.mustGit("reset", "--hard", "origin/trunk")
	head = w.push("next")
	change = w.repo.OpenChange(stage.Writer, providers.Proposal{Branch: "next", Base: "trunk", Title: "Next"})
	w.repo.Review(stage.Colleague, change, providers.Approved, "")
	w.repo.RequireMergeQueue()
	w.receive(http.StatusOK)
	for range 2 {
		merged, err = w.host.Merge(ctx, change.ID, head)
		require.NoError(t, err)
		require.False(t, merged)
	}
	require.Equal(t, []providers.EventKind{providers.MergeQueued}, kinds(w.events()))
}

func TestOwnPullRequest(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	head := w.push("fix")
	change, err := w.host.CreateChangeRequest(ctx, providers.Proposal{Branch: "fix", Base: "trunk", Title: "Fix"})
	require.NoError(t, err)
	requireCause(t, w.host.Approve(ctx, change.ID, head, ""), providers.Refused)
	for range 2 {
		require.NoError(t, w.host.RequestChanges(ctx, change.ID, head, "Not yet."))
	}
	err = w.host.PostFindings(ctx, change.ID, head, "", []providers.InlineNote{{Path: "new.txt", Line: 1, Body: "In"}, {Path: "new.txt", Line: 3, Body: "Out"}})
	require.ErrorContains(t, err, "Line could not be resolved")
	discussion, err := w.host.ReadDiscussion(ctx, change.ID)
	require.NoError(t, err)
	require.Len(t, discussion.Reviews, 1)
	require.Equal(t, providers.Remarked, discussion.Reviews[0].State)

	requireCause(t, w.host.Comment(ctx, change.ID, strings.Repeat("x", 65537)), providers.Refused)
	_, err = w.host.ReadIssue(ctx, change.ID)
	requireCause(t, err, providers.NotFound)
	_, err = w.host.ListComments(ctx, providers.Thread{ID: "../1"})
	requireCause(t, err, providers.NotFound)

	allowed, err := w.host.CanWrite(ctx, providers.User{ID: "1", Login: "writer"})
	require.NoError(t, err)
	require.False(t, allowed, "the login now belongs to someone else")
}

func TestLogsAndStatuses(t *testing.T) {
	t.Parallel()
	logsAndStatuses(t, newWorld(t))
}

func logsAndStatuses(t *testing.T, w *world) {
	head := w.push("fix")
	w.repo.ReportCI(head, "build", providers.CheckFailed, strings.Repeat("noise\n", 100_000)+"the cause")
	w.repo.ReportCI(head, "deploy", providers.CheckWaiting, "")
	w.repo.ReportStatus(head, "jenkins", "pending", "")
	w.repo.ReportStatus(head, "jenkins", "error", "3 tests failed")
	jobs, err := w.host.CIJobs(t.Context(), head)
	require.NoError(t, err)
	require.Len(t, jobs, 3)
	require.Equal(t, []providers.CheckState{providers.CheckFailed, providers.CheckWaiting, providers.CheckFailed}, []providers.CheckState{jobs[0].State, jobs[1].State, jobs[2].State})

	log, err := w.host.CILog(t.Context(), jobs[0])
	require.NoError(t, err)
	require.Equal(t, providers.MaxCILog, len(log))
	require.True(t, strings.HasSuffix(log, "the cause"))
	log, err = w.host.CILog(t.Context(), jobs[2])
	require.NoError(t, err)
	require.Equal(t, "3 tests failed", log)
}

func TestWritesSurviveFaults(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	theirs, head := w.propose()
	w.push("fix")
	w.Inject(githost.Faults{Seed: 1, Errors: 0.2, Drops: 0.4})
	failures := 0
	persist := func(write func() error) {
		for err := write(); err != nil; err = write() {
			failure, _ := errors.AsType[*providers.ProviderError](err)
			require.True(t, failure.Retryable(), err)
			failures++
		}
	}
	persist(func() error {
		_, err := w.host.CreateChangeRequest(ctx, providers.Proposal{Branch: "fix", Base: "trunk", Title: "Fix", Labels: []string{"snodo"}})
		return err
	})
	persist(func() error { return w.host.Approve(ctx, theirs.ID, head, "Passed.") })
	persist(func() error { return w.host.SetCheck(ctx, providers.Check{Head: head, State: providers.CheckPassed}) })
	persist(func() error { _, err := w.host.Merge(ctx, theirs.ID, head); return err })
	require.Greater(t, failures, 4)

	w.Inject(githost.Faults{})
	changes := w.repo.Changes()
	require.Len(t, changes, 2)
	require.True(t, changes[0].Merged)
	require.Equal(t, []string{"snodo"}, changes[1].Labels)
	discussion, err := w.host.ReadDiscussion(ctx, theirs.ID)
	require.NoError(t, err)
	require.Len(t, discussion.Reviews, 1)
}

func TestAWarmRunIsCheap(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	head, issue := w.push("fix"), w.repo.OpenIssue(stage.Writer, "Title", "")
	_, _, err := w.host.GitCredentials(ctx)
	require.NoError(t, err)
	warmCalls, warmWrites := w.Count()

	host := w.connection.Open(w.repo.Ref())
	_, e1 := host.CanWrite(ctx, providers.User{Login: "writer"})
	_, e2 := host.Describe(ctx)
	_, e3 := host.BranchRules(ctx, "trunk")
	status, e4 := host.PostComment(ctx, issue, "Working")
	_, e5 := host.CreateChangeRequest(ctx, providers.Proposal{Branch: "fix", Base: "trunk", Title: "Fix", Labels: []string{"snodo"}})
	require.NoError(t, errors.Join(e1, e2, e3, e4, e5, host.React(ctx, providers.Event{Thread: issue}),
		host.SetCheck(ctx, providers.Check{Head: head, State: providers.CheckPassed}), host.EditComment(ctx, issue, status.ID, "Done")))
	calls, writes := w.Count()
	require.Equal(t, []int{10, 6}, []int{calls - warmCalls, writes - warmWrites})
}

func project(remote string, metadata map[string]string, env ...string) providers.Project {
	return providers.Project{Remote: remote, Metadata: metadata, Getenv: func(name string) string {
		if i := slices.IndexFunc(env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") }); i >= 0 {
			return env[i][len(name)+1:]
		}
		return ""
	}}
}

func TestTerminal(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	var factory github.Factory
	for remote, want := range map[string]bool{
		"git@github.com:acme/app.git": true, "ssh://git@ssh.github.com:443/acme/app": true, "https://hub.example/acme/app": true,
		"https://github.com.example/acme/app": false, "/srv/github.com/app": false, "": false,
	} {
		require.Equal(t, want, factory.ClaimsRemote(ctx, project(remote, nil, "GITHUB_URL=https://hub.example")), remote)
	}

	change, head := w.propose()
	path, env := w.repo.Ref().Path, w.TerminalEnv(stage.Colleague)
	token := strings.TrimPrefix(env[1], "GITHUB_TOKEN=")
	for _, p := range []providers.Project{
		project(w.repo.GitURL(stage.Reader), nil, env...),
		project("git@127.0.0.1:"+path+".git", nil, env...),
		project(w.URL+"/a/fork", map[string]string{"github_repo": path, "github_token": token, "github_url": w.URL + "/ignored"}),
	} {
		provider, err := factory.New(ctx, p)
		require.NoError(t, err)
		require.NoError(t, provider.Approve(ctx, change.ID, head, "Good."))
		require.Implements(t, (*providers.InlineReviews)(nil), provider)
		require.NotImplements(t, (*providers.Checks)(nil), provider)
		discussion, err := provider.ReadDiscussion(ctx, change.ID)
		require.NoError(t, err)
		require.Len(t, discussion.Reviews, 1)
		require.Equal(t, "colleague", discussion.Reviews[0].Author.Login)
	}

	_, err := factory.New(ctx, project(w.URL+"/"+path, nil))
	require.ErrorContains(t, err, "set GITHUB_TOKEN")
	for _, bad := range []string{"acme", "acme/..", "../user", "acme/app/../../user", "acme/app?x", "https://other.example/a"} {
		_, err = factory.New(ctx, project(w.URL+"/"+path, map[string]string{"github_repo": bad}, env...))
		require.ErrorContains(t, err, "owner/name", bad)
	}
}
