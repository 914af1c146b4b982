package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/delivery"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

const heads = "refs/heads/"

// shipment is where a run's work goes, and how far an earlier try got.
type shipment struct {
	Base  string
	Issue providers.Issue
	// Branch and Commit are in the user's repository. Pushed is what the remote has of them.
	Branch, Commit, Pushed string
}

// ship puts the work on a branch of the user's repository, so that nothing that
// goes wrong later can lose it, and then delivers it as the protocol says.
func (pr *project) ship(ctx context.Context, job *engine.Job, to *shipment) {
	record := &job.Record
	title, _, _ := strings.Cut(job.Task.Text, "\n")
	order := delivery.Order{
		Origin: report.Origin{Issue: to.Issue.ID, Confidential: to.Issue.Confidential, Task: job.Task.Text},
		Title:  title, Labels: to.Issue.Labels, Author: author(ctx), When: time.Now(),
		Remote: pr.repo, Branch: to.Branch, Expected: to.Commit, Base: to.Base,
	}
	if delivery.Deliver(ctx, job, order) != nil {
		return
	}
	to.Branch, to.Commit, record.Delivery.Pushed = record.Delivery.Branch, record.Commit, false

	var err error
	mode, _ := job.Protocol.Mode(record.Mode)
	switch how := job.Protocol.Delivery(mode); {
	case how == protocol.ChangeRequest:
		err = pr.propose(ctx, job, to, order)
	case !record.Passed():
	case how == protocol.PushBranch:
		err = push(ctx, job, to)
	case how == protocol.LocalMerge:
		err = pr.merge(ctx, job, to)
	}
	if err != nil {
		record.Delivery.Failure = job.Redact(fmt.Sprintf("%v\nThe work is on branch %s.", err, to.Branch))
		job.Log("task_unmerged", engine.Details{Commit: to.Commit, Branch: to.Branch, Text: record.Delivery.Failure})
	}
}

func push(ctx context.Context, job *engine.Job, to *shipment) error {
	if remote(ctx, job.Protocol) == "" {
		return fmt.Errorf("there is no remote named %s to push to", job.Protocol.Execution.DeliveryRemote)
	}
	ref := heads + to.Branch
	_, err := git(ctx, "push", "--no-follow-tags", "--force-with-lease="+ref+":"+to.Pushed, "--", job.Protocol.Execution.DeliveryRemote, to.Commit+":"+ref)
	if err == nil {
		to.Pushed, job.Record.Delivery.Pushed = to.Commit, true
	}
	return err
}

func (pr *project) propose(ctx context.Context, job *engine.Job, to *shipment, order delivery.Order) error {
	if to.Base == "" {
		return errors.New("HEAD is on no branch, so the change request has no target; name one with --base")
	}
	if remote(ctx, job.Protocol) != "" {
		if err := push(ctx, job, to); err != nil {
			return err
		}
	}
	resolution, err := pr.provider(ctx, job.Protocol)
	if err != nil {
		return err
	}
	order.Provider, order.Base = resolution.Provider, strings.TrimPrefix(to.Base, job.Protocol.Execution.DeliveryRemote+"/")
	if err := delivery.Propose(ctx, job, order); err != nil {
		return err
	}
	change := job.Record.Delivery.Change
	if drafts, ok := order.Provider.(providers.ChangeRequests); ok && change.Draft && job.Record.Passed() && !job.Protocol.Metadata.Bot.Draft {
		change.Draft = false
		return drafts.MarkReady(ctx, change.ID)
	}
	return nil
}

// merge only fast-forwards, so that the base ends up as exactly the tree that
// was judged. Git refuses if that would overwrite the user's uncommitted work.
func (pr *project) merge(ctx context.Context, job *engine.Job, to *shipment) (err error) {
	if _, err := git(ctx, "show-ref", "--verify", heads+to.Base); err != nil {
		return fmt.Errorf("there is no local branch %q to merge into; name one with --base", cmp.Or(to.Base, "HEAD"))
	}
	if current, _ := git(ctx, "symbolic-ref", "--quiet", "HEAD"); current == heads+to.Base {
		_, err = git(ctx, "merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", to.Commit)
	} else {
		_, err = git(ctx, "fetch", ".", heads+to.Branch+":"+heads+to.Base)
	}
	if err != nil {
		return err
	}
	job.Record.Delivery.Merged = true
	job.Log("task_merged", engine.Details{Commit: to.Commit, Branch: to.Base})
	if err := pr.repo.Push(ctx, "", heads+to.Branch, to.Commit); err != nil && !errors.Is(err, workspace.ErrMoved) {
		job.Note("The branch " + to.Branch + " could not be deleted.")
	}
	to.Branch, to.Commit = "", ""
	return nil
}

// author is the user, where git knows them.
func author(ctx context.Context) providers.Identity {
	name, _ := git(ctx, "config", "user.name")
	email, _ := git(ctx, "config", "user.email")
	return providers.Identity{Name: cmp.Or(name, "snodo-bot"), Email: cmp.Or(email, "snodo-bot@localhost")}
}
