package bot

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/providers"
)

// followUp does what a delivered commit calls for.
func (x *execution) followUp(ctx context.Context, to destination) error {
	if to.adds() && !x.Record.AwaitsCI {
		if err := x.answerThreads(ctx); err != nil {
			return err
		}
	}
	if !x.reviewFollows() {
		return nil
	}
	change := *x.Record.Delivery.Change
	change.Head = x.Head
	review := x.onChange(x.run, x.Lineage+x.Head).newRun(kindReview, change.Title)
	review.Unasked, review.Lineage, review.Commanders, review.MergeWhenPassed = true, x.Lineage, x.Commanders, x.MergeWhenPassed
	review.Signatures, review.HostTests, review.Before = x.Signatures, x.HostTests, x.Record.TaskReceipt()
	// Where the gate sees just what the run's judges saw, their verdicts are reused.
	if !x.Thread.Change && !x.Issue.Confidential && change.Base == x.Target {
		review.Start = &start{Task: x.job.Task, Base: x.Start.Base, Head: x.Head}
	}
	if to.onto == nil {
		review.Opened = &change
	}
	return x.startReview(ctx, review, change)
}

// reviewFollows reports whether the run's commit is left to the gate, which alone can turn its check green.
func (r *run) reviewFollows() bool {
	return r.Kind == kindTask && r.Terms.HasReviewMode && r.Record.Passed() && r.Change != "" && r.delivered()
}

// onChange is a call on a run's change request, in the name of whoever asked for the run.
func (s *site) onChange(r *run, key string) call {
	return call{s, providers.Event{Key: key, Actor: r.Commanders[0], Thread: providers.Thread{ID: r.Change, Change: true}, At: time.Now()}}
}

// mergeUnattended carries out local_merge where the operator allows it. The
// merge run applies every rule that a person's /snodo merge would meet.
func (s *site) mergeUnattended(ctx context.Context, gate *run) error {
	if !gate.MergeWhenPassed || !gate.Record.Passed() || gate.Change == "" || !s.live.Config.For(s.hostName, s.ref.Path).Unattended.Merge {
		return nil
	}
	if check, _, err := s.checkOf(ctx, subjectOf(gate)); err != nil || check.State != providers.CheckPassed {
		return err
	}
	r := s.onChange(gate, gate.ID).newRun(kindMerge, gate.Title)
	r.Seen, r.Target, r.Commanders, r.Unasked = gate.Head, gate.Target, gate.Commanders, true
	return s.start(ctx, r)
}

// answerThreads replies where the command was given, and where the commit touches a thread's file.
func (x *execution) answerThreads(ctx context.Context) error {
	if len(x.Start.Threads) == 0 {
		return nil
	}
	added, err := x.repo.Diff(ctx, x.Start.Head, x.Record.Tree)
	if err != nil {
		return err
	}
	threads, err := x.host.InlineThreads(ctx, x.Change)
	marker := key("answer", x.Lineage)
	for _, thread := range threads {
		var answer string
		switch {
		case err != nil || !slices.Contains(x.Start.Threads, thread.ID) || x.marked(thread.Comments, marker) != nil:
			continue
		case slices.Contains(x.Inline, thread.ID):
			answer = "Addressed in %s.%s"
		case slices.Contains(added.Paths(), thread.Path):
			answer = "The coder read this, and %s changes the file. Please check that it is addressed.%s"
		default:
			continue
		}
		err = x.host.Reply(ctx, x.Change, thread, fmt.Sprintf(answer, x.Head, report.Marker(marker)))
	}
	return err
}
