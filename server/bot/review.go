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
	"github.com/snodo-bot/snodo-bot/server/store"
)

// review runs the gate on a head.
func (x *execution) review(ctx context.Context) error {
	if err := x.equip(ctx); err != nil {
		return err
	}
	if err := x.loop(ctx, x.startOfReview, x.job.Review); err != nil || !x.MergeQueue || !x.job.Record.Escalated() {
		return err
	}
	// Each change's warnings were settled before it could join the queue, where nobody could sign them again.
	for _, warning := range x.job.Record.Unsigned() {
		x.job.Signatures = append(x.job.Signatures, engine.Signature{Warning: warning, Signer: "merge-queue"})
	}
	x.job.Record = engine.Record{}
	return x.loop(ctx, x.startOfReview, x.job.Review)
}

var linkedIssue = regexp.MustCompile(`(?i)\b(?:clos|fix|resolv|implement)\w*:? +#(\d+)`)

func (x *execution) startOfReview(ctx context.Context) (*start, error) {
	base, err := x.mergeBase(ctx, x.Target, x.Head)
	begun := &start{Base: base, Head: x.Head, Task: extensions.Task{ID: "pr-" + x.Change, Text: "Merge changes that have each been reviewed."}}
	if err != nil || x.MergeQueue {
		return begun, err
	}
	change, err := x.host.ReadChangeRequest(ctx, x.Change)
	if err == nil {
		begun.Task.Text, err = x.purposeOf(ctx, change)
	}
	return begun, err
}

// purposeOf is what a change request is for: its description and the issue that it closes.
func (x *execution) purposeOf(ctx context.Context, change providers.ChangeRequest) (string, error) {
	// The bot's own description holds its verdicts, and its issue may have been reworded since a writer read it.
	if change.Author.Is(x.self.User) {
		tasks, err := x.runs(ctx, store.Filter{Change: change.ID}, kindTask)
		if opener := first(tasks, func(r *run) bool { return !r.Thread.Change && r.Start != nil }); opener != nil && !opener.Issue.Confidential {
			return opener.Start.Task.Text, err
		}
		return briefing.Text(change.Title, ""), err
	}
	purpose := briefing.Text(change.Title, change.Body)
	if link := linkedIssue.FindStringSubmatch(change.Body); link != nil {
		switch issue, err := x.host.ReadIssue(ctx, link[1]); {
		case err == nil && !issue.Confidential:
			purpose += "\n\nIt is meant to resolve this issue:\n\n" + briefing.Text(issue.Title, issue.Body)
		case err != nil && !providers.Is(err, providers.NotFound) && !providers.Is(err, providers.Refused):
			return "", err
		}
	}
	return purpose, nil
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
