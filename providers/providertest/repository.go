package providertest

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func testRepository(t *testing.T, s *scene) {
	ctx, ref := t.Context(), s.repo.Ref()
	repository := must(s.host.Describe(ctx)).in(t)
	require.Equal(t, ref, repository.RepoRef)
	require.Equal(t, trunk, repository.DefaultBranch)
	require.True(t, strings.HasSuffix(repository.WebURL, "/"+ref.Path), repository.WebURL)
	require.NotContains(t, repository.CloneURL, "@")

	bot := s.bot()
	require.NotContains(t, []string{bot.ID, bot.Login, bot.Name}, "")
	require.Contains(t, bot.Email, "@")

	require.Equal(t, "é: 1\n", string(must(s.host.ReadFile(ctx, ".snodo/a b.yml")).in(t)))
	_, err := s.host.ReadFile(ctx, ".snodo/absent.yml")
	requireCause(t, err, providers.NotFound)

	_, err = s.connection.Open(providers.RepoRef{ID: "987654321", Path: ref.Path + "-absent", Installation: ref.Installation}).Describe(ctx)
	requireCause(t, err, providers.NotFound)

	s.push(s.botURL(), "release/1.0", "four\n")
	require.Zero(t, must(s.host.BranchRules(ctx, "release/1.0")).in(t))
	rules := providers.BranchRules{SignedCommits: true, Approval: true}
	s.repo.Protect("release/1.0", rules)
	require.Equal(t, rules, must(s.host.BranchRules(ctx, "release/1.0")).in(t))
}

func testPermissions(t *testing.T, s *scene) {
	ctx := t.Context()
	maintainer, writer, reader := s.user(stage.Maintainer), s.user(stage.Writer), s.user(stage.Reader)
	nobody := providers.User{ID: "987654321", Login: "nobody"}
	s.push("origin", "feature", "four\n")
	for user, want := range map[providers.User]bool{maintainer: true, writer: true, reader: false, nobody: false} {
		require.Equal(t, want, must(s.host.CanWrite(ctx, user)).in(t), user.Login)
		require.Equal(t, want, must(s.host.CanPush(ctx, user, "feature")).in(t), user.Login)
		require.Equal(t, want, must(s.host.CanMerge(ctx, user, "feature")).in(t), user.Login)
	}
	s.repo.Protect(trunk, providers.BranchRules{Approval: true})
	require.False(t, must(s.host.CanPush(ctx, writer, trunk)).in(t))
	require.False(t, must(s.host.CanMerge(ctx, reader, trunk)).in(t))
	require.True(t, must(s.host.CanMerge(ctx, maintainer, trunk)).in(t))
}

func testIssues(t *testing.T, s *scene) {
	ctx := t.Context()
	thread := s.repo.OpenIssue(stage.Reader, `Crash on "é" & <b>`, "It fails.\n\nAlways.")
	s.repo.Label(stage.Writer, thread, providers.Name)
	issue := must(s.host.ReadIssue(ctx, thread.ID)).in(t)
	require.Equal(t, providers.Issue{
		ID: thread.ID, Title: `Crash on "é" & <b>`, Body: "It fails.\n\nAlways.", Labels: []string{providers.Name},
		Author: providers.User{ID: issue.Author.ID, Login: string(stage.Reader)}, URL: issue.URL,
	}, issue)
	require.NotEmpty(t, issue.URL)
	_, err := s.host.ReadIssue(ctx, "987654")
	requireCause(t, err, providers.NotFound)

	s.repo.Comment(stage.Writer, thread, "/snodo status")
	posted := must(s.host.PostComment(ctx, thread, "Working.")).in(t)
	for range 2 {
		require.NoError(t, s.host.EditComment(ctx, thread, posted.ID, "Done ✅\n\n<!-- mark -->"))
	}
	comments := must(s.host.ListComments(ctx, thread)).in(t)
	require.Equal(t, []string{"/snodo status", "Done ✅\n\n<!-- mark -->"}, bodies(comments))
	require.Equal(t, bodies(comments), bodies(s.repo.Comments(thread)))
	require.Equal(t, []string{posted.ID, s.bot().ID}, []string{comments[1].ID, comments[1].Author.ID})
	require.WithinDuration(t, time.Now(), comments[0].Created, 10*time.Minute)
	requireCause(t, s.host.EditComment(ctx, thread, "987654321", "Lost"), providers.NotFound)

	for range 2 {
		require.NoError(t, s.host.React(ctx, providers.Event{Kind: providers.Labeled, Thread: thread}))
		require.NoError(t, s.host.React(ctx, providers.Event{Kind: providers.Commented, Thread: thread, Comments: comments[:1]}))
	}
	require.Equal(t, 2, s.repo.Reactions(thread), "one on the issue and one on the comment")

	s.repo.Close(stage.Writer, thread)
	require.True(t, must(s.host.ReadIssue(ctx, thread.ID)).in(t).Closed)
}

func testManyComments(t *testing.T, s *scene) {
	change, _ := s.propose()
	var want []string
	for i := range 120 {
		want = append(want, "Comment "+strconv.Itoa(i))
		s.repo.Comment(stage.Colleague, change, want[i])
	}
	require.Equal(t, want, bodies(must(s.host.ListComments(t.Context(), change)).in(t)))
	require.Equal(t, want, bodies(must(s.host.ReadDiscussion(t.Context(), change.ID)).in(t).Comments))
}

func testMissed(t *testing.T, s *scene) {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer down.Close()
	s.repo.SendWebhooks(down.URL)
	start := time.Now().Add(-2 * time.Second)
	issue := s.repo.OpenIssue(stage.Writer, "Missed", "As written.")
	s.repo.Label(stage.Writer, issue, providers.Name)
	s.repo.Comment(stage.Colleague, issue, "/snodo status")

	missed := func(since time.Time, served string) []providers.Event {
		events := must(s.connection.Missed(t.Context(), since, func(path string) bool { return path == served })).in(t)
		return slices.DeleteFunc(events, func(e providers.Event) bool { return e.Kind != providers.Labeled && e.Kind != providers.Commented })
	}
	var events []providers.Event
	eventually(t, "both events", func() bool { events = missed(start, s.repo.Ref().Path); return len(events) >= 2 })
	require.Len(t, events, 2)
	require.False(t, events[1].At.Before(events[0].At), "oldest first")
	require.NotEqual(t, events[0].Key, events[1].Key)
	for i, again := range missed(start, s.repo.Ref().Path) {
		event := events[i]
		require.Equal(t, event.Key, again.Key)
		require.Equal(t, []any{true, false, issue, s.repo.Ref().ID}, []any{event.Missed, event.Partial, event.Thread, event.Repo.ID})
		if event.Kind == providers.Labeled {
			require.Equal(t, []string{providers.Name, string(stage.Writer)}, []string{event.Label, event.Actor.Login})
		} else {
			require.Equal(t, []string{"/snodo status", string(stage.Colleague)}, append(bodies(event.Comments), event.Actor.Login))
		}
	}
	require.Empty(t, missed(start, "not/served"))
	require.Empty(t, missed(time.Now().Add(time.Hour), s.repo.Ref().Path))
}

func testInstall(t *testing.T, s *scene) {
	installer, ok := s.connection.(providers.Installer)
	if !ok {
		t.Skip("not an Installer")
	}
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	require.Contains(t, must(installer.ListRepositories(t.Context())).in(t), must(s.host.Describe(t.Context())).in(t))
	for range 2 {
		require.NoError(t, installer.Install(t.Context(), s.repo.Ref(), receiver.URL, "a secret for the webhook"))
	}
}

func bodies(comments []providers.Comment) (texts []string) {
	for _, comment := range comments {
		texts = append(texts, comment.Body)
	}
	return texts
}
