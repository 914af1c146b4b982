package bot

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/providers"
)

func (c call) onLabeled(ctx context.Context) error {
	if admitted, err := c.admit(ctx); !admitted {
		return err
	}
	// Events come out of order, so the label may already be off again.
	now, err := c.host.ReadIssue(ctx, c.Thread.ID)
	if err != nil || now.Closed || !slices.ContainsFunc(now.Labels, func(label string) bool { return strings.EqualFold(label, c.Label) }) {
		return err
	}
	r := c.newRun(kindTask, "")
	r.Issue, r.Label, r.Mode = *cmp.Or(c.Issue, &now), c.Label, providers.LabelMode(c.Label)
	r.Title, r.Issue.Confidential = r.Issue.Title, r.Issue.Confidential || now.Confidential
	for _, label := range now.Labels {
		if providers.IsBotLabel(label) {
			r.Mode = cmp.Or(r.Mode, providers.LabelMode(label))
		}
	}

	// snodo and snodo:docs, put on together, are one request.
	runs, err := c.runsOn(ctx, c.Thread, kindTask)
	twin := first(runs, func(other *run) bool {
		together := other.active() || c.At.Sub(other.At).Abs() <= clockSkew
		return together && other.Label != "" && other.Label != r.Label && other.Mode == r.Mode
	})
	if err != nil || twin != nil {
		return err
	}
	return c.start(ctx, r)
}

func (c call) onUnlabeled(ctx context.Context) error {
	_, err := c.stop(ctx, "the label was removed", func(r *run) bool {
		// One label may be swapped for another, and a removal may arrive after the next labelling.
		return r.Kind == kindTask && !r.At.After(c.At) && (r.Label == "" || strings.EqualFold(r.Label, c.Label))
	})
	return err
}

func (c call) onClosed(ctx context.Context) error {
	reason := "the issue was closed"
	if c.Thread.Change {
		reason = "the change request was closed"
	}
	if _, err := c.stop(ctx, reason, func(r *run) bool { return r.Kind != kindMerge && !r.At.After(c.At) }); err != nil || !c.Thread.Change {
		return err
	}
	if c.Merged {
		return c.markMerged(ctx, c.Thread.ID)
	}
	// Another change request with the same head no longer shares this one's result.
	reviews, err := c.runsOn(ctx, c.Thread, kindReview)
	if err != nil || len(reviews) == 0 {
		return err
	}
	others, err := c.host.OpenChangeRequests(ctx, reviews[0].Head)
	if err != nil || len(others) == 0 {
		return err
	}
	return c.publishCheck(ctx, others[0])
}

// stop ends the thread's unfinished runs that match, and returns them.
func (c call) stop(ctx context.Context, reason string, matches func(*run) bool) (stopped []*run, err error) {
	runs, err := c.runsOn(ctx, c.Thread)
	standing := current(runs)
	for _, r := range runs {
		switch {
		case err != nil || !matches(r):
		case r.active():
			stopped, err = append(stopped, r), c.Queue.Stop(ctx, r.ID, reason)
		case r.waits() && slices.Contains(standing, r):
			stopped, err = append(stopped, r), c.conclude(ctx, r, engine.Stopped.Halt(reason))
		case r.Record.Halt != nil && r.Record.Halt.Reason == reason && !r.Updated.Before(c.At):
			// An earlier try at this event stopped it, and may have got no further.
			if stopped = append(stopped, r); r.Head != "" {
				err = c.publishCheck(ctx, subjectOf(r))
			}
		}
	}
	return stopped, err
}
