package bot

import (
	"cmp"
	"context"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/server/store"
)

// finish stores the outcome, publishes it, and only then lets go of the run, so
// that a crash anywhere in between is made good by the next execution.
func (x *execution) finish(ctx context.Context, halt *engine.Halt) error {
	record := &x.Record
	// A failed delivery has its own place in the record.
	if halt != nil && halt.Type == engine.Cancelled && record.Delivery != nil && !record.Delivery.Pushed {
		record.Delivery = nil
	}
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
	if x.Head == "" || x.Kind == kindTask && x.Terms.HasReviewMode && x.Record.Passed() {
		return nil
	}
	if err := x.publishCheck(ctx, subjectOf(x.run)); err != nil {
		return err
	}
	if x.Record.AwaitsCI {
		return x.lookAtCI(ctx, x.run)
	}
	return x.mergeUnattended(ctx, x.run)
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
	if r.CommentID != "" || halt.Type != engine.Cancelled {
		if err := s.show(ctx, r, report.Status(&r.Record, s.pageOf(r))); err != nil {
			return err
		}
	}
	if err := s.save(ctx, r); err != nil || r.Head == "" {
		return err
	}
	return s.publishCheck(ctx, subjectOf(r))
}

const replaced = "a newer commit or target replaced it"

// retirePredecessors ends the wait of the runs whose place this one took.
func (x *execution) retirePredecessors(ctx context.Context) error {
	if x.Thread.ID == "" {
		return nil
	}
	waiting, err := x.runs(ctx, store.Filter{Thread: x.Thread, States: []store.State{store.Waiting}}, x.Kind)
	for _, r := range waiting {
		switch {
		case err != nil || !r.succeededBy(x.run):
		case r.Record.AwaitsCI && r.Marker != x.Marker:
			err = x.conclude(ctx, r, engine.Stopped.Halt(replaced))
		default:
			r.State, r.Outcome = store.Done, "continued"
			err = x.save(ctx, r)
		}
	}
	return err
}
