package bot

import (
	"context"
	"regexp"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/briefing"
)

// review runs the gate on a head.
func (x *execution) review(ctx context.Context) error {
	if err := x.equip(ctx); err != nil {
		return err
	}
	x.afterwards = func(ctx context.Context) error {
		if x.Record.AwaitsCI {
			return x.lookAtCI(ctx, x.run)
		}
		return nil
	}
	return x.loop(ctx, x.startOfReview, x.job.Review)
}

var linkedIssue = regexp.MustCompile(`(?i)\b(?:clos|fix|resolv|implement)\w*:? +#(\d+)`)

// startOfReview takes the description and the linked issue for the task.
func (x *execution) startOfReview(ctx context.Context) (*start, error) {
	base, err := x.mergeBase(ctx, x.Target, x.Head)
	begun := &start{Base: base, Head: x.Head, Task: extensions.Task{ID: "pr-" + x.Change, Text: "Merge changes that have each been reviewed."}}
	if err != nil || x.Change == "" {
		return begun, err
	}
	change, err := x.host.ReadChangeRequest(ctx, x.Change)
	if err != nil {
		return nil, err
	}
	// The bot's own description holds its verdicts, which no judge should be shown.
	if begun.Task.Text = briefing.Text(change.Title, change.Body); change.Author.Is(x.self.User) {
		begun.Task.Text = briefing.Text(change.Title, "")
	}
	if link := linkedIssue.FindStringSubmatch(change.Body); link != nil {
		switch issue, err := x.host.ReadIssue(ctx, link[1]); {
		case err == nil && !issue.Confidential:
			begun.Task.Text += "\n\nIt is meant to resolve this issue:\n\n" + briefing.Text(issue.Title, issue.Body)
		case err != nil && !providers.Is(err, providers.NotFound) && !providers.Is(err, providers.Refused):
			return nil, err
		}
	}
	return begun, nil
}

// publishReview puts the findings on their lines and the verdict among the
// reviews. It returns the findings that have no line to go on.
func (x *execution) publishReview(ctx context.Context) ([]protocol.Finding, error) {
	if x.Record.Last() == nil || x.Record.Tree == "" || x.failedToRun() {
		return nil, x.takeStand(ctx, "")
	}
	unplaced, err := x.publishFindings(ctx)
	if err != nil {
		return nil, err
	}
	mode, _ := x.job.Protocol.Mode(x.Record.Mode)
	var stand providers.ReviewState
	switch halt := x.Record.Halt; {
	case x.Record.Passed() && mode.Holds(protocol.GrantApprove) && x.settings.Unattended.Approve:
		stand = providers.Approved
	case halt != nil && halt.Type == engine.Blocker && mode.Holds(protocol.GrantPR):
		stand = providers.ChangesRequested
	}
	return unplaced, x.takeStand(ctx, stand)
}

// takeStand makes the bot's standing review the given one, or none.
func (x *execution) takeStand(ctx context.Context, stand providers.ReviewState) error {
	if x.Opened != nil {
		return nil
	}
	runs, err := x.runsOn(ctx, x.Thread)
	if err != nil {
		return err
	}
	if stand == providers.Approved && first(runs, func(r *run) bool { return r.Kind == kindTask && r.Head != "" }) != nil {
		stand = "" // the bot wrote some of it
	}
	if stand == "" && len(runs) < 2 {
		return nil
	}
	discussion, err := x.host.ReadDiscussion(ctx, x.Change)
	if err != nil {
		return err
	}
	var own providers.Review
	for _, review := range standing(discussion.Reviews) {
		if review.Author.Is(x.self.User) && review.State != providers.Dismissed {
			own = review
		}
	}
	// A request for changes stands until the change passes; an approval covers one commit.
	if own.State == providers.ChangesRequested && !x.Record.Passed() || own.State == stand && (stand == "" || own.Head == x.Head) {
		return nil
	}
	if own.State != "" {
		err = x.host.WithdrawReview(ctx, x.Change)
	}
	switch body := report.Line(&x.Record); {
	case err != nil:
	case stand == providers.Approved:
		err = x.host.Approve(ctx, x.Change, x.Head, body)
	case stand == providers.ChangesRequested:
		err = x.host.RequestChanges(ctx, x.Change, x.Head, body)
	}
	// The check carries the verdict, so a host that will not take a review loses nothing.
	return tolerate(ctx, "set the bot's review", err)
}
