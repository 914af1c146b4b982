package github_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func kinds(events []providers.Event) (kinds []providers.EventKind) {
	for _, event := range events {
		kinds = append(kinds, event.Kind)
	}
	return kinds
}

func TestEveryHappeningIsOneEvent(t *testing.T) {
	t.Parallel()
	everyHappening(t, newWorld(t))
}

func everyHappening(t *testing.T, w *world) {
	ctx, repo := t.Context(), w.repo
	w.receive(http.StatusOK)
	issue := repo.OpenIssue(stage.Reader, "Title", "Text")
	var change providers.Thread
	var head string
	var want []providers.EventKind
	step := func(kind providers.EventKind) {
		t.Helper()
		if kind != "" {
			want = append(want, kind)
		}
		require.Equal(t, want, kinds(w.events()))
	}
	last := func() providers.Event { events := w.events(); return events[len(events)-1] }

	repo.Label(stage.Writer, issue, "bug")
	repo.Label(stage.Writer, issue, "snodo")
	step(providers.Labeled)
	require.Equal(t, []string{"writer", "reader", "Text"}, []string{last().Actor.Login, last().Issue.Author.Login, last().Issue.Body})
	repo.Unlabel(stage.Writer, issue, "snodo")
	step(providers.Unlabeled)
	repo.Label(stage.Writer, issue, "snodo")
	step(providers.Labeled)
	repo.EditIssue(stage.Reader, issue, "/snodo run")
	repo.Comment(stage.Writer, issue, "Hello")
	repo.EditComment(stage.Writer, issue, repo.Comments(issue)[0].ID, "/snodo run")
	_, err := w.host.PostComment(ctx, issue, "/snodo run")
	require.NoError(t, err)
	step("")
	repo.Close(stage.Writer, issue)
	step(providers.Closed)

	change, _ = w.propose()
	step(providers.Proposed)
	repo.Label(stage.Writer, change, "snodo")
	repo.EditIssue(stage.Writer, change, "Other words")
	step("")
	repo.Comment(stage.Writer, change, "/snodo validate")
	step(providers.Commented)
	require.Equal(t, change, last().Thread)
	w.push("release")
	repo.Retarget(stage.Writer, change, "release")
	step(providers.Proposed)
	head = w.push("feature")
	step(providers.Proposed)
	require.Equal(t, head, last().Head)

	repo.Review(stage.Colleague, change, providers.Remarked, "Hm.", providers.InlineNote{Path: "new.txt", Line: 1, Body: "Why?"})
	step("")
	require.NoError(t, w.host.Approve(ctx, change.ID, head, ""))
	step(providers.Reviewed)
	require.NoError(t, w.host.WithdrawReview(ctx, change.ID))
	step(providers.Reviewed)

	require.NoError(t, w.host.SetCheck(ctx, providers.Check{Head: head, State: providers.CheckFailed}))
	repo.ReportCI(head, "test", providers.CheckRunning, "")
	repo.ReportStatus(head, "jenkins", "pending", "")
	step("")
	repo.ReportCI(head, "test", providers.CheckPassed, "")
	step(providers.CIFinished)
	repo.ReportStatus(head, "jenkins", "success", "")
	step(providers.CIFinished)
	require.Equal(t, head, last().Head)
	for range 2 {
		repo.Rerun(stage.Writer, head)
		step(providers.Rerun)
	}
	group := repo.QueueMerge(stage.Writer, change)
	step(providers.MergeQueued)
	require.Equal(t, []string{group, "release"}, []string{last().Head, last().Base})
	_, err = w.host.Merge(ctx, change.ID, head)
	require.NoError(t, err)
	step(providers.Closed)
	require.True(t, last().Merged)

	for _, delivery := range w.Deliveries() {
		w.Redeliver(delivery)
	}
	seen := map[string]int{}
	for _, event := range w.events() {
		seen[event.Key]++
		require.Equal(t, repo.Ref(), event.Repo)
	}
	require.Len(t, seen, len(want))
	for key, count := range seen {
		require.Equal(t, 2, count, key)
	}
}

func TestAReviewIsOneCommand(t *testing.T) {
	t.Parallel()
	oneReview(t, newWorld(t))
}

func oneReview(t *testing.T, w *world) {
	change, head := w.propose()
	w.receive(http.StatusOK)
	w.repo.Review(stage.Colleague, change, providers.Approved, "/snodo run",
		providers.InlineNote{Path: "new.txt", Line: 1, Body: "Rename this."}, providers.InlineNote{Path: "new.txt", Line: 2, Body: "/snodo run and this"})
	parts := w.events()
	require.Len(t, parts, 2)
	require.Equal(t, parts[0].Key, parts[1].Key)
	threads, err := w.host.InlineThreads(t.Context(), change.ID)
	require.NoError(t, err)

	for _, part := range parts {
		events, err := w.host.Resolve(t.Context(), part)
		require.NoError(t, err)
		require.Equal(t, []providers.EventKind{providers.Reviewed, providers.Commented}, kinds(events))
		command := events[1]
		require.NotContains(t, []string{part.Key, events[0].Key}, command.Key)
		require.Equal(t, []any{false, false, head, "colleague", 3}, []any{command.Partial, command.Edited, command.Head, command.Actor.Login, len(command.Comments)})
		require.Equal(t, []string{"", threads[0].ID, threads[1].ID}, []string{command.Comments[0].Inline, command.Comments[1].Inline, command.Comments[2].Inline})
		require.NoError(t, w.host.React(t.Context(), command))
	}
	require.Equal(t, 1, w.repo.Reactions(change))

	parts[1].Comments[1].Body = "/snodo status"
	events, err := w.host.Resolve(t.Context(), parts[1])
	require.NoError(t, err)
	require.True(t, events[1].Edited, "the comment no longer says what was delivered")
}

func TestMissedMarksWhatWasEdited(t *testing.T) {
	t.Parallel()
	w, start := newWorld(t), time.Now()
	w.receive(http.StatusOK)
	kept, rewritten := w.repo.OpenIssue(stage.Reader, "Kept", "Text"), w.repo.OpenIssue(stage.Reader, "Rewritten", "Text")
	change, _ := w.propose()
	w.repo.Comment(stage.Writer, kept, "/snodo help")

	w.receive(http.StatusBadGateway)
	w.repo.Label(stage.Writer, kept, "snodo")
	w.repo.Label(stage.Writer, rewritten, "snodo")
	w.repo.EditIssue(stage.Reader, rewritten, "Something else")
	w.repo.Comment(stage.Writer, change, "/snodo status")
	w.repo.EditComment(stage.Writer, change, w.repo.Comments(change)[0].ID, "/snodo merge")
	w.repo.Review(stage.Colleague, change, providers.Remarked, "/snodo run")
	w.receive(http.StatusOK)
	for i := range 100 { // They push the rest to the log's second page.
		w.repo.Comment(stage.Writer, kept, strconv.Itoa(i))
	}
	w.Deliveries()

	events, err := w.connection.Missed(t.Context(), start, func(string) bool { return true })
	require.NoError(t, err)
	require.Equal(t, []providers.EventKind{providers.Labeled, providers.Labeled, providers.Commented, providers.Commented}, kinds(events))
	for i, edited := range []bool{false, true, true, false} {
		require.Equal(t, []bool{true, false, edited}, []bool{events[i].Missed, events[i].Partial, events[i].Edited}, i)
	}
	require.Equal(t, w.events()[2].Key, events[0].Key, "it is keyed as its webhook would be")

	w.repo.Uninstall()
	events, err = w.connection.Missed(t.Context(), start, func(string) bool { return true })
	require.NoError(t, err)
	require.Empty(t, events)
}
