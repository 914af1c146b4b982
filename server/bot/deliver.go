package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/delivery"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

// destination is where a task's commit goes.
type destination struct {
	// source is the change request that the task was given on, if any.
	source providers.ChangeRequest
	// onto is the change request whose branch takes the commit. With none, the bot opens one.
	onto *providers.ChangeRequest
}

// ontoOwnBranch sees to it that an issue has one open change request.
func (x *execution) ontoOwnBranch(ctx context.Context, earlier []*run) (destination, error) {
	last := first(earlier, func(r *run) bool { return r.Change != "" })
	if last == nil {
		return destination{}, nil
	}
	change, err := x.host.ReadChangeRequest(ctx, last.Change)
	switch {
	case err != nil && !providers.Is(err, providers.NotFound):
		return destination{}, err
	case err != nil || change.Closed:
		x.Change, x.Branch, x.Head = "", "", ""
		return destination{}, nil
	case last.Record.Passed() && last.delivered() && x.Lineage != last.Lineage, change.Head != last.Head && x.Start == nil:
		x.Change, x.Branch, x.Head = "", "", ""
		return destination{}, engine.BadRequest.Halt(fmt.Sprintf(
			"change request %s is open for this issue; comment `/snodo run` there to change it, or close it to start again", change.ID))
	}
	// It is a draft of the bot's, still as the bot left it, and the new commit takes the old one's place.
	x.Change, x.Branch, x.Head, x.Target = last.Change, last.Branch, last.Head, cmp.Or(x.Target, last.Target)
	return destination{onto: &change}, nil
}

// ontoChange adds to the change request's own branch, where both the bot and the person may.
func (x *execution) ontoChange(ctx context.Context) (destination, error) {
	change, err := x.host.ReadChangeRequest(ctx, x.Thread.ID)
	if err != nil {
		return destination{}, err
	}
	if change.Closed {
		return destination{}, engine.BadRequest.Halt("the change request is closed")
	}
	x.Target = change.Base
	to := destination{source: change}
	if change.Fork || change.Branch == x.repository.DefaultBranch {
		return to, nil
	}
	// Whoever steers the run chooses what is pushed, as much as whoever began it.
	for _, commander := range slices.CompactFunc(slices.Clone(x.Commanders), providers.User.Is) {
		if permitted, err := x.host.CanPush(ctx, commander, change.Branch); !permitted {
			return to, err
		}
	}
	to.onto = &change
	return to, nil
}

func (x *execution) deliver(ctx context.Context, to destination) error {
	job, record := x.job, &x.job.Record
	order, err := x.order(ctx, to)
	if err != nil {
		return err
	}
	// Warnings on a branch with no draft to hold them back would look like a pass.
	if order.Provider == nil && to.onto == nil && record.Escalated() {
		return nil
	}
	err = delivery.Deliver(ctx, job, order)
	if record.Delivery.Pushed {
		x.Branch, x.Head = record.Delivery.Branch, record.Commit
	}
	if change := record.Delivery.Change; change != nil && order.Provider == x.host {
		x.Change = change.ID
	}
	if err != nil {
		return err
	}
	mode, _ := job.Protocol.Mode(record.Mode)
	x.MergeWhenPassed = !x.Thread.Change && job.Protocol.Delivery(mode) == protocol.LocalMerge && !record.Untested()
	x.afterwards = func(ctx context.Context) error { return x.followUp(ctx, to) }

	if held := to.onto != nil && to.onto.Draft && !x.Thread.Change; held && record.Passed() && !x.Terms.Draft {
		if err := x.host.MarkReady(ctx, x.Change); err != nil {
			record.Delivery.Failure = job.Redact(err.Error())
			return err
		}
		record.Delivery.Change.Draft = false
	}
	return nil
}

func (x *execution) order(ctx context.Context, to destination) (delivery.Order, error) {
	title, _, _ := strings.Cut(x.Start.Task.Text, "\n")
	order := delivery.Order{
		Origin: report.Origin{Requester: x.Commanders[0].Login, Confidential: x.Issue.Confidential, Change: to.source.Reference, URL: x.pageOf(x.run)},
		Title:  title, Labels: x.Issue.Labels, Author: x.self, When: x.Created.Truncate(time.Second),
		Remote: x.repo, Base: x.Target, Provider: x.host, Existing: to.onto,
	}
	if !x.Thread.Change {
		order.Issue = x.Thread.ID
	}
	mode, _ := x.job.Protocol.Mode(x.job.Record.Mode)
	switch {
	case to.onto != nil:
		order.Branch, order.Expected = to.onto.Branch, cmp.Or(x.Head, x.Start.Head)
	case x.job.Protocol.Delivery(mode) == protocol.PushBranch:
		order.Provider = nil
	default:
		resolution := x.provider(ctx, x.job.Protocol)
		if resolution.Error != "" {
			return order, errors.New(resolution.Error)
		}
		order.Provider = resolution.Provider
	}
	var err error
	if order.Signer, err = x.signer(); err != nil {
		return order, err
	}
	rules, err := x.branchRules(ctx, x.Target)
	if signer, ok := x.host.(providers.CommitSigner); ok && rules.SignedCommits {
		order.HostSigner = signer
	} else if rules.SignedCommits && order.Signer == nil {
		x.job.Note("The target branch requires signed commits, and the operator has not set SNODO_COMMIT_SIGNING_KEY.")
	}
	return order, err
}

// signer is the operator's key for commits, or nil.
func (s *site) signer() (workspace.Signer, error) {
	if s.live.Config.CommitSigningKey == "" {
		return nil, nil
	}
	return workspace.SSHSigner([]byte(s.live.Config.CommitSigningKey))
}

// followUp does what a delivered commit calls for.
func (x *execution) followUp(ctx context.Context, to destination) error {
	if x.Record.AwaitsCI {
		return x.lookAtCI(ctx, x.run)
	}
	if to.onto != nil && x.Thread.Change {
		if err := x.answerThreads(ctx); err != nil {
			return err
		}
	}
	if x.Change == "" || !x.Terms.HasReviewMode || !x.Record.Passed() {
		return nil
	}

	// The gate sees what the run's judges saw, so that equal verdicts and test results are reused.
	change := *x.Record.Delivery.Change
	change.Head = x.Head
	event := providers.Event{Key: x.Lineage + x.Head, Actor: x.Commanders[0], Thread: providers.Thread{ID: x.Change, Change: true}, At: time.Now()}
	review := call{x.site, event}.newRun(kindReview, change.Title)
	review.Unasked, review.Lineage, review.MergeWhenPassed = true, x.Lineage, x.MergeWhenPassed
	review.Signatures, review.HostTests = x.Signatures, x.HostTests
	if !x.Issue.Confidential {
		review.Start = &start{Task: x.job.Task, Base: x.Start.Base, Head: x.Head}
	}
	if to.onto == nil {
		review.Opened = &change
	}
	return x.startReview(ctx, review, change)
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
	for _, thread := range threads {
		addressed := slices.Contains(added.Paths(), thread.Path) || slices.Contains(x.Inline, thread.ID)
		if marker := key("answer", x.Lineage); err == nil && addressed && slices.Contains(x.Start.Threads, thread.ID) && x.marked(thread.Comments, marker) == nil {
			err = x.host.Reply(ctx, x.Change, thread, fmt.Sprintf("Addressed in %s.%s", x.Head, report.Marker(marker)))
		}
	}
	return err
}
