package bot

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/engine/delivery"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

func (x *execution) deliver(ctx context.Context, to destination) error {
	job, record := x.job, &x.job.Record
	if err := x.checkConfidence(ctx); err != nil {
		return err
	}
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

	if held := to.onto != nil && to.onto.Draft && !to.adds(); held && record.Passed() && !x.Terms.Draft {
		if err := x.host.MarkReady(ctx, x.Change); err != nil {
			record.Delivery.Failure = job.Redact(err.Error())
			return err
		}
		record.Delivery.Change.Draft = false
	}
	return nil
}

// checkConfidence notices an issue that was made confidential after it was labelled.
func (x *execution) checkConfidence(ctx context.Context) (err error) {
	if host, ok := x.host.(providers.Confidentiality); ok && !x.Thread.Change && !x.Issue.Confidential {
		x.Issue.Confidential, err = host.IsConfidential(ctx, x.Thread.ID)
	}
	return err
}

func (x *execution) order(ctx context.Context, to destination) (delivery.Order, error) {
	title, _, _ := strings.Cut(x.Start.Task.Text, "\n")
	order := delivery.Order{
		Origin: report.Origin{Requester: x.Commanders[0].Login, Confidential: x.Issue.Confidential, Change: to.source.Reference, URL: x.pageOf(x.run)},
		Title:  title, Labels: x.Issue.Labels, Author: x.self, When: x.Created.Truncate(time.Second),
		Remote: x.repo, Base: x.Target, Provider: x.host, Existing: to.onto, Adds: to.adds(),
	}
	if !x.Thread.Change {
		order.Issue = x.Thread.ID
	}
	mode, _ := x.job.Protocol.Mode(x.job.Record.Mode)
	switch {
	case to.onto != nil:
		order.Branch, order.Expected = to.onto.Branch, cmp.Or(to.replaces, x.Start.Head)
	case x.job.Protocol.Delivery(mode) == protocol.PushBranch:
		if order.Provider = nil; x.Head != "" && !x.Retry {
			order.Branch, order.Expected = x.Branch, x.Head
		}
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
