package faults_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// story takes a repository through most of what the bot does. Each act is a
// person's command, and play returns when the bot has done with it.
func story(w *world, play func(act string, command func())) (issues []providers.Thread) {
	issue := w.OpenIssue(stage.Writer, "Mend the app", "It is RISKY.\nWRITE app.txt: BROKEN\nFIX app.txt: mended")
	play("label", func() { w.Label(stage.Writer, issue, providers.Name) })
	play("proceed", func() { w.Comment(stage.Colleague, issue, "/snodo proceed") })
	require.Len(w.t, w.Changes(), 1, "the bot said %q", w.Said(issue))
	_, own := w.Change()
	play("merge", func() { w.Comment(stage.Maintainer, own, "/snodo merge") })

	w.Clone(stage.Writer).Push("feature", map[string]string{"notes.txt": "BUGGY\n"})
	var theirs providers.Thread
	play("review", func() {
		theirs = w.OpenChange(stage.Writer, providers.Proposal{Branch: "feature", Base: "trunk", Title: "Add notes"})
	})
	play("run", func() { w.Comment(stage.Writer, theirs, "/snodo run WRITE notes.txt: fine") })
	play("status", func() { w.Comment(stage.Writer, theirs, "/snodo status") })

	doubtful := w.OpenIssue(stage.Writer, "Think again", "It is RISKY too.")
	play("ask", func() { w.Comment(stage.Writer, doubtful, "/snodo run") })
	play("halt", func() { w.Comment(stage.Writer, doubtful, "/snodo halt") })
	return []providers.Thread{issue, doubtful}
}

var hashes = regexp.MustCompile(`\b[0-9a-f]{8,}\b|http://[^)]+`)

// picture is all that people can see of the bot's work, a line for each thing.
func picture(w *world, threads []providers.Thread) (lines []string) {
	note := func(format string, args ...any) {
		line, _, _ := strings.Cut(fmt.Sprintf(format, args...), "\n")
		lines = append(lines, hashes.ReplaceAllString(line, "…"))
	}
	api := w.API()
	for _, change := range w.Changes() {
		threads = append(threads, providers.Thread{ID: change.ID, Change: true})
		note("change %s from %s: draft %t, merged %t, labels %v", change.ID, change.Branch, change.Draft, change.Merged, change.Labels)
		discussion, err := api.ReadDiscussion(w.t.Context(), change.ID)
		require.NoError(w.t, err)
		for _, review := range discussion.Reviews {
			note("review on %s: %s", change.ID, review.State)
		}
		inline, err := api.InlineThreads(w.t.Context(), change.ID)
		require.NoError(w.t, err)
		for _, thread := range inline {
			for _, comment := range thread.Comments {
				note("inline on %s, resolved %t: %s", change.ID, thread.Resolved, comment.Body)
			}
		}
	}
	for _, thread := range threads {
		for _, comment := range w.Said(thread) {
			note("comment on %v: %s", thread, comment)
		}
	}
	clone := w.Clone(stage.Writer)
	for _, branch := range w.branches() {
		for commit := range strings.Lines(clone.Git("log", "--topo-order", "--format=%H %s", "origin/"+branch)) {
			id, subject, _ := strings.Cut(strings.TrimSpace(commit), " ")
			check := w.Check(id)
			note("commit on %s: %s; check %s %s", branch, subject, check.State, check.Title)
		}
	}
	note("audit entries of each run: %v", slices.Sorted(maps.Values(verifyAudit(w.t, w.Server))))
	return lines
}
