package bot

import (
	"cmp"
	"context"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/store"
)

// finish stores the outcome, publishes it, and only then lets go of the run, so
// that a crash anywhere in between is made good by the next execution.
func (x *execution) finish(ctx context.Context, halt *engine.Halt) error {
	record := &x.Record
	// A failed delivery has its own place in the record.
	if halt != nil && (record.Delivery == nil || record.Delivery.Failure == "") {
		halt.Reason = x.Redactor.String(halt.Reason)
		record.Halt, record.AwaitsCI, x.answer, x.afterwards = halt, false, "", nil
	}
	record.Kind, record.Stage, record.Elapsed = engine.Kind(x.Kind), engine.Done, time.Since(cmp.Or(record.Started, time.Now()))
	x.Outcome, x.Tokens = record.Outcome(), record.Tokens()

	var auditHead string
	var err error
	if len(record.Events) > 0 {
		if auditHead, err = x.Store.AppendAudit(ctx, x.project(), x.ID, record.Events); err != nil {
			return err
		}
	}
	if err := x.sign(ctx, auditHead); err != nil {
		return err
	}
	if err := x.save(ctx, x.run); err != nil {
		return err
	}
	if err := x.publish(ctx); err != nil {
		return err
	}
	optional(ctx, "store the receipt in the repository", x.storeReceipt(ctx))
	if err := x.retirePredecessors(ctx); err != nil {
		return err
	}
	if x.State = store.Done; x.Kind != kindVote && (record.Escalated() || record.AwaitsCI) {
		x.State = store.Waiting
	}
	return x.save(ctx, x.run)
}

func (x *execution) publish(ctx context.Context) error {
	var unplaced []protocol.Finding
	var err error
	if x.Kind == kindReview && x.repo != nil && !x.MergeQueue {
		if unplaced, err = x.publishReview(ctx); err != nil {
			return err
		}
	}
	if x.hasNews(unplaced) {
		body := cmp.Or(x.answer, report.Status(&x.Record, x.pageOf(x.run), unplaced...))
		// A locked conversation must not keep the check from being set.
		if err := tolerate(ctx, "post the outcome", x.show(ctx, x.run, body)); err != nil {
			return err
		}
	}
	if x.afterwards != nil {
		if err := x.afterwards(ctx); err != nil {
			return err
		}
	}
	// A commit that passed is left to the review that follows, where there is one.
	if x.Head == "" || x.Kind == kindTask && x.Terms.HasReviewMode && x.Record.Passed() {
		return nil
	}
	if err := x.publishCheck(ctx, subjectOf(x.run)); err != nil {
		return err
	}
	return x.mergeUnattended(ctx)
}

// hasNews is false for an unasked review that is clean or was overtaken: its check says it all.
func (x *execution) hasNews(unplaced []protocol.Finding) bool {
	record := &x.Record
	switch {
	case !x.Unasked || x.Kind != kindReview:
		return true
	case record.Halt != nil:
		return record.Halt.Type != engine.Cancelled
	}
	return x.CommentID != "" || len(unplaced) > 0 || len(record.Last().Loosened) > 0
}

// conclude ends a waiting run that will not be continued.
func (s *site) conclude(ctx context.Context, r *run, halt *engine.Halt) error {
	r.Record.Halt, r.Record.AwaitsCI, r.State = halt, false, store.Done
	r.Outcome = r.Record.Outcome()
	if r.CommentID != "" && r.Kind != kindReview {
		if err := s.show(ctx, r, report.Status(&r.Record, s.pageOf(r))); err != nil {
			return err
		}
	}
	if err := s.save(ctx, r); err != nil || r.Head == "" {
		return err
	}
	return s.publishCheck(ctx, subjectOf(r))
}

// retirePredecessors ends the wait of the runs whose place this one took.
func (x *execution) retirePredecessors(ctx context.Context) error {
	waiting, err := x.runs(ctx, store.Filter{Thread: x.Thread, States: []store.State{store.Waiting}}, x.Kind)
	for _, r := range waiting {
		if err == nil && x.Thread.ID != "" && r.succeededBy(x.run) && r.MergeQueue == x.MergeQueue {
			r.State, r.Outcome = store.Done, "continued"
			err = x.save(ctx, r)
		}
	}
	return err
}

// mergeUnattended carries out local_merge where the operator allows it. The
// merge run applies every rule that a person's /snodo merge would meet.
func (x *execution) mergeUnattended(ctx context.Context) error {
	if !x.MergeWhenPassed || !x.Record.Passed() || x.Change == "" || !x.settings.Unattended.Merge {
		return nil
	}
	event := providers.Event{Key: x.ID, Actor: x.Commanders[0], Thread: providers.Thread{ID: x.Change, Change: true}, At: time.Now()}
	r := call{x.site, event}.newRun(kindMerge, x.Title)
	r.Seen, r.Target, r.Unasked = x.Head, x.Target, true
	return x.start(ctx, r)
}
