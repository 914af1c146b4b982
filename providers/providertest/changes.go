package providertest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func testChangeRequests(t *testing.T, s *scene) {
	ctx, remote := t.Context(), s.botURL()
	for i, branch := range []string{"snodo/7-fix", "fix/é+ü#1&a=b%2F"} {
		head := s.push(remote, branch, "added for "+branch+"\n")
		proposal := providers.Proposal{Branch: branch, Base: trunk, Title: "Fix it", Body: "Because.", Draft: i == 0, Labels: []string{providers.Name}}
		created := must(s.host.CreateChangeRequest(ctx, proposal)).in(t)
		require.Equal(t, created.ID, must(s.host.CreateChangeRequest(ctx, proposal)).in(t).ID)
		require.Len(t, s.repo.Changes(), i+1)
		s.awaitHead(created.ID, head)

		change := must(s.host.ReadChangeRequest(ctx, created.ID)).in(t)
		require.Equal(t, proposal.Draft, change.Draft)
		require.Equal(t, []string{branch, trunk, "Because.", s.bot().ID, created.URL}, []string{change.Branch, change.Base, change.Body, change.Author.ID, change.URL})
		require.Equal(t, proposal.Labels, change.Labels)
		require.False(t, change.Fork || change.Closed || change.Merged)
		require.True(t, strings.HasSuffix(change.Reference, change.ID))
		require.Contains(t, must(s.host.ReadDiff(ctx, change.ID)).in(t), "\n+added for "+branch+"\n")
		require.Zero(t, must(s.host.BranchRules(ctx, branch)).in(t))

		for range 2 {
			require.NoError(t, s.host.MarkReady(ctx, change.ID))
		}
		open := must(s.host.OpenChangeRequests(ctx, head)).in(t)
		require.Len(t, open, 1)
		require.Equal(t, []any{change.ID, "Fix it", false}, []any{open[0].ID, open[0].Title, open[0].Draft})

		// A closed one is not reused.
		s.repo.Close(stage.Writer, providers.Thread{ID: change.ID, Change: true})
		require.True(t, must(s.host.ReadChangeRequest(ctx, change.ID)).in(t).Closed)
		require.Empty(t, must(s.host.OpenChangeRequests(ctx, head)).in(t))
		if i == 1 {
			require.NotEqual(t, change.ID, must(s.host.CreateChangeRequest(ctx, proposal)).in(t).ID)
		}
	}
	_, err := s.host.ReadChangeRequest(ctx, "987654")
	requireCause(t, err, providers.NotFound)
}

func testFork(t *testing.T, s *scene) {
	ctx := t.Context()
	proposal := providers.Proposal{Branch: "patch", Base: trunk, Title: "From afar"}
	head := s.push(s.repo.Fork(stage.Reader), proposal.Branch, "four\n")
	thread := s.repo.OpenForkChange(stage.Reader, proposal)
	s.awaitHead(thread.ID, head)
	change := must(s.host.ReadChangeRequest(ctx, thread.ID)).in(t)
	require.True(t, change.Fork)
	require.Contains(t, s.git("ls-remote", s.botURL(), change.Ref), head)
	require.Len(t, must(s.host.OpenChangeRequests(ctx, head)).in(t), 1)
	require.Subset(t, must(s.host.OpenChangeRequests(ctx, providers.AnyHead)).in(t), must(s.host.OpenChangeRequests(ctx, head)).in(t))

	// A stranger's branch of the same name is never taken for the bot's.
	s.push(s.botURL(), proposal.Branch, "five\n")
	for range 2 {
		require.NotEqual(t, thread.ID, must(s.host.CreateChangeRequest(ctx, proposal)).in(t).ID)
	}
}

func testReviews(t *testing.T, s *scene) {
	ctx := t.Context()
	change, head := s.propose()
	standing := func(login string) (state providers.ReviewState) {
		for _, review := range must(s.host.ReadDiscussion(ctx, change.ID)).in(t).Reviews {
			if review.Author.Login == login && review.State != providers.Remarked {
				state = review.State
			}
		}
		return state
	}
	bot, withdrawn := s.bot().Login, []providers.ReviewState{"", providers.Dismissed}

	require.NoError(t, s.host.Comment(ctx, change.ID, "A remark."))
	discussion := must(s.host.ReadDiscussion(ctx, change.ID)).in(t)
	require.Equal(t, "Count on", discussion.Title)
	require.Equal(t, []string{"A remark."}, bodies(discussion.Comments))
	s.repo.Review(stage.Colleague, change, providers.Approved, "Fine by me.")

	require.NoError(t, s.host.WithdrawReview(ctx, change.ID), "with nothing to withdraw")
	require.NoError(t, s.host.RequestChanges(ctx, change.ID, head, "Not yet."))
	require.Equal(t, providers.ChangesRequested, standing(bot))
	require.NoError(t, s.host.WithdrawReview(ctx, change.ID))
	require.Contains(t, withdrawn, standing(bot))
	for range 2 {
		require.NoError(t, settled(t, func() error { return s.host.Approve(ctx, change.ID, head, "Passed.") }))
	}
	require.Equal(t, providers.Approved, standing(bot))
	require.NoError(t, s.host.WithdrawReview(ctx, change.ID))
	require.Contains(t, withdrawn, standing(bot))
	require.Equal(t, providers.Approved, standing(string(stage.Colleague)))

	s.awaitHead(change.ID, s.push("origin", "feature", "six\n"))
	requireCause(t, settled(t, func() error { return s.host.Approve(ctx, change.ID, head, "Stale.") }), providers.Conflict)
	require.Contains(t, withdrawn, standing(bot))
}

func testMerge(t *testing.T, s *scene) {
	change, stale := s.propose()
	head := s.push("origin", "feature", "six\n")
	s.awaitHead(change.ID, head)
	var merged bool
	merge := func(head string) error {
		return settled(t, func() (err error) { merged, err = s.host.Merge(t.Context(), change.ID, head); return err })
	}
	requireCause(t, merge(stale), providers.Conflict)
	require.False(t, merged || s.repo.Changes()[0].Merged)
	for range 2 {
		require.NoError(t, merge(head))
		require.True(t, merged)
	}
	require.True(t, must(s.host.ReadChangeRequest(t.Context(), change.ID)).in(t).Merged)
	s.git("fetch", "--quiet")
	require.Equal(t, s.git("rev-parse", head+"^{tree}"), s.git("rev-parse", "origin/"+trunk+"^{tree}"))
}

func testInline(t *testing.T, s *scene) {
	ctx := t.Context()
	change, head := s.propose()
	require.Empty(t, must(s.host.InlineThreads(ctx, change.ID)).in(t))
	s.repo.Review(stage.Colleague, change, providers.Remarked, "One thing.", providers.InlineNote{Path: "README.md", OldPath: "README.md", Line: 4, Body: "Why?"})
	require.NoError(t, s.host.PostFindings(ctx, change.ID, head, "Two findings.", []providers.InlineNote{
		{Path: "README.md", OldPath: "README.md", Line: 5, Body: "On an added line."},
		{Path: "README.md", OldPath: "README.md", Line: 3, OldLine: 3, Body: "On an unchanged line."},
	}))
	at := func(line int) providers.InlineThread {
		threads := must(s.host.InlineThreads(ctx, change.ID)).in(t)
		require.Len(t, threads, 3)
		i := slices.IndexFunc(threads, func(thread providers.InlineThread) bool { return thread.Line == line && thread.Path == "README.md" })
		require.NotEqual(t, -1, i, "no thread on line %d in %+v", line, threads)
		return threads[i]
	}
	require.Equal(t, []string{"On an unchanged line."}, bodies(at(3).Comments))

	require.NoError(t, s.host.Reply(ctx, change.ID, at(4), "Because."))
	asked := at(4)
	require.Equal(t, []string{"Why?", "Because."}, bodies(asked.Comments))
	require.Equal(t, []string{string(stage.Colleague), s.bot().ID, asked.ID}, []string{asked.Comments[0].Author.Login, asked.Comments[1].Author.ID, asked.Comments[1].Inline})
	require.NoError(t, s.host.React(ctx, providers.Event{Kind: providers.Commented, Thread: change, Comments: asked.Comments[:1]}))
	require.NotContains(t, bodies(must(s.host.ListComments(ctx, change)).in(t)), "Why?")

	for range 2 {
		if err := s.host.ResolveThread(ctx, change.ID, at(5)); !providers.Is(err, providers.Unsupported) {
			require.NoError(t, err)
			require.True(t, at(5).Resolved)
		}
	}
	require.False(t, at(4).Resolved)
}

func testChecks(t *testing.T, s *scene) {
	ctx := t.Context()
	_, head := s.propose()
	require.Empty(t, must(s.host.CIJobs(ctx, head)).in(t))
	s.repo.ReportCI(head, "lint", providers.CheckFailed, "a first try")
	s.repo.ReportCI(head, "lint", providers.CheckPassed, "clean")
	s.repo.ReportCI(head, "test", providers.CheckFailed, "FAIL: TestSum")

	require.Empty(t, s.repo.Check(head).State)
	for _, state := range []providers.CheckState{
		providers.CheckRunning, providers.CheckRunning, providers.CheckFailed, providers.CheckRunning,
		providers.CheckPassed, providers.CheckPassed, providers.CheckWaiting, providers.CheckPassed,
	} {
		check := providers.Check{Head: head, Branch: "feature", State: state, Title: "It is " + string(state), Summary: strings.Repeat("é", 40_000), URL: "https://bot.example/runs/1"}
		require.NoError(t, s.host.SetCheck(ctx, check))
		shown := s.repo.Check(head)
		if state != providers.CheckWaiting || shown.State != providers.CheckRunning {
			require.Equal(t, state, shown.State)
		}
		require.Equal(t, check.URL, shown.URL)
	}

	states := map[string]providers.CheckState{}
	jobs := must(s.host.CIJobs(ctx, head)).in(t)
	for _, job := range jobs {
		if states[job.Name] = job.State; job.Name == "test" {
			require.Contains(t, must(s.host.CILog(ctx, job)).in(t), "FAIL: TestSum")
		}
	}
	require.Len(t, jobs, 2)
	require.Equal(t, map[string]providers.CheckState{"lint": providers.CheckPassed, "test": providers.CheckFailed}, states)
}

func testSignedCommit(t *testing.T, s *scene) {
	signer, ok := s.host.(providers.CommitSigner)
	if !ok {
		t.Skip("not a CommitSigner")
	}
	head := s.push(s.botURL(), "unsigned", "four\n")
	tree, parent := s.git("rev-parse", head+"^{tree}"), s.git("rev-parse", head+"^")
	signed := must(signer.SignedCommit(t.Context(), tree, parent, "Sign it")).in(t)
	s.git("fetch", "--quiet", s.botURL(), signed)
	require.Equal(t, tree+" "+parent+" Sign it", s.git("log", "-1", "--format=%T %P %s", signed))
}
