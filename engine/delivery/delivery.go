// Package delivery turns a run's judged work into one commit in the
// repository's own style, pushes it and opens its change request.
package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/providers"
)

// Order says where a run's work goes, and in whose name.
type Order struct {
	report.Origin
	// Title and Labels are the issue's.
	Title  string
	Labels []string

	Author providers.Identity
	// When dates the commit. The same order must give the same commit.
	When time.Time
	// HostSigner, if there is one, is preferred to Signer.
	HostSigner providers.CommitSigner
	Signer     workspace.Signer

	Remote Remote
	// Branch is one to push to, and Expected the commit that it must still be at.
	// With no Branch, the work gets a new one.
	Branch, Expected string
	// Existing is the change request of Branch, if it has one.
	Existing *providers.ChangeRequest
	// Adds means that the branch is someone else's.
	Adds bool
	// Provider opens a change request to Base. With none, the branch is only pushed.
	Provider providers.CodeHostProvider
	Base     string
}

// Remote takes branches, as a workspace.Repo does.
type Remote interface {
	Refs(ctx context.Context, patterns ...string) (map[string]string, error)
	Push(ctx context.Context, commit, ref, expected string) error
}

// Deliver carries out the order as far as it can, and records how far that was.
// Running it again repeats nothing.
func Deliver(ctx context.Context, job *engine.Job, order Order) error {
	record := &job.Record
	if !record.Deliverable() {
		job.Log("unverified_merge_blocked", engine.Details{Tree: record.Tree})
		return errors.New("the work has not been cleared for delivery")
	}
	record.Delivery = &engine.Delivery{Change: order.Existing, Added: order.Adds}
	err := deliver(ctx, job, order)
	details := engine.Details{Commit: record.Commit, Tree: record.Tree, Branch: record.Delivery.Branch}
	if err != nil {
		record.Delivery.Failure = job.Redact(err.Error())
		details.Text = record.Delivery.Failure
		job.Log("task_unmerged", details)
		return err
	}
	job.Log("task_delivered", details)
	return nil
}

func deliver(ctx context.Context, job *engine.Job, order Order) error {
	record := &job.Record
	key := engine.Key("delivery", job.ID, job.Head, record.Tree)
	order.Title = job.Redact(order.Title)
	var err error
	if record.Delivery.Title, err = title(ctx, job, order); err != nil {
		return err
	}
	type pushed struct{ Commit, Branch string }
	done, _, err := engine.Step(ctx, job, key, func(extensions.Meter) (p pushed, err error) {
		if p.Commit, err = commit(ctx, job, order); err == nil {
			p.Branch, err = push(ctx, job, order, p.Commit)
		}
		return p, err
	})
	if err != nil {
		return err
	}
	record.Commit, record.Delivery.Branch, record.Delivery.Pushed = done.Commit, done.Branch, true
	if order.Provider == nil || order.Existing != nil {
		return nil
	}
	return Propose(ctx, job, order)
}

// Propose opens the change request of work that is on its branch. A change that
// has not passed yet is a draft.
func Propose(ctx context.Context, job *engine.Job, order Order) error {
	record := &job.Record
	// A host knows only of an open one, and a person may have closed it before the run resumes.
	key := engine.Key("proposal", job.ID, record.Commit, record.Delivery.Branch, order.When)
	change, _, err := engine.Step(ctx, job, key, func(extensions.Meter) (providers.ChangeRequest, error) {
		return order.Provider.CreateChangeRequest(ctx, providers.Proposal{
			Branch: record.Delivery.Branch, Base: order.Base, Title: record.Delivery.Title, Labels: []string{providers.Name},
			Body:  report.Description(record, order.Origin, template(job.Repo.At(job.Environment.Trusted, nil))),
			Draft: !record.Passed() || job.Protocol.Metadata.Bot.Draft,
		})
	})
	if err == nil {
		record.Delivery.Change = &change
	}
	return err
}

// commit makes the run's one commit, of exactly the tree that was judged.
func commit(ctx context.Context, job *engine.Job, order Order) (string, error) {
	tree, text := job.Record.Tree, message(&job.Record, order)
	own, err := job.Repo.Commit(ctx, workspace.NewCommit{
		Tree: tree, Parent: job.Head, Message: text,
		Name: order.Author.Name, Email: order.Author.Email, When: order.When, Signer: order.Signer,
	})
	if err != nil || order.HostSigner == nil {
		return own, err
	}

	// The host signs only what it holds, so the tree goes there first, under a ref that starts no CI.
	staging := "refs/snodo/staging/" + own
	if err := order.Remote.Push(ctx, own, staging, ""); err != nil {
		return "", err
	}
	defer func() { _ = order.Remote.Push(ctx, "", staging, own) }() // a ref left behind does no harm
	signed, _, err := engine.Step(ctx, job, engine.Key("signed", own), func(extensions.Meter) (string, error) {
		return order.HostSigner.SignedCommit(ctx, tree, job.Head, text)
	})
	if err != nil {
		return "", err
	}
	if err := job.Repo.EnsurePushable(ctx, signed); err != nil {
		return "", err
	}
	if signedTree, err := job.Repo.Tree(signed); err != nil || signedTree != tree {
		return "", errors.Join(fmt.Errorf("the commit that the host signed, %.8s, is not the tree that was judged", signed), err)
	}
	return signed, nil
}
