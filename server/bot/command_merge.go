package bot

import (
	"context"
	"fmt"
	"slices"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/store"
)

func mergeCommand() Command {
	return Command{Name: "merge", urgent: true, OnChange: "Merge the commit that passed, under the host's own rules.", do: requestMerge}
}

func requestMerge(ctx context.Context, o order) error {
	change, err := o.host.ReadChangeRequest(ctx, o.Thread.ID)
	if err != nil {
		return err
	}
	gate, err := o.gateOf(ctx, change)
	switch {
	case err != nil:
		return err
	case gate == nil:
		return o.reply(ctx, "Not merged: commit %.8s has not been reviewed. `/snodo validate` reviews it.", change.Head)
	case !gate.decidedBy(o.At):
		return o.reply(ctx, "Not merged: the review of commit %.8s had not finished when you asked. Ask again once it has passed.", change.Head)
	}
	r := o.newRun(kindMerge, change.Title)
	r.Seen, r.Target = change.Head, change.Base
	return o.start(ctx, r)
}

func (x *execution) merge(ctx context.Context) error {
	change, err := x.host.ReadChangeRequest(ctx, x.Change)
	if err != nil {
		return err
	}
	refusal, merged := "", change.Merged
	if merged {
		x.repository, err = x.host.Describe(ctx) // it names the audit chain
	} else if refusal, err = x.mergeRefusal(ctx, change); refusal == "" && err == nil {
		merged, err = x.host.Merge(ctx, change.ID, x.Seen)
	}
	switch {
	case providers.Is(err, providers.Conflict):
		refusal = headMoved
	case providers.Is(err, providers.Refused), providers.Is(err, providers.Forbidden):
		refusal = "the host refused. " + report.Sentence(err.Error())
	case err != nil:
		return err
	}
	switch {
	case refusal != "":
		x.answer = "Not merged: " + refusal
	case !merged:
		x.answer = fmt.Sprintf("The host has queued commit %.8s for merging.", x.Seen)
	default:
		x.answer = fmt.Sprintf("Merged commit %.8s.", change.Head)
		x.job.Log("task_merged", engine.Details{Commit: change.Head, Signer: x.Actor.Login})
		return x.markMerged(ctx, change.ID)
	}
	return nil
}

const headMoved = "the change request has moved on since you asked."

// mergeRefusal says why not, or nothing.
func (x *execution) mergeRefusal(ctx context.Context, change providers.ChangeRequest) (string, error) {
	if change.Head != x.Seen || change.Base != x.Target || change.Closed {
		return headMoved, nil
	}
	if refused, err := x.refusedCommander(ctx, x.host.CanMerge, change.Base); refused != nil {
		return fmt.Sprintf("the host would not let %s merge into %s.", report.Text(refused.Login), report.Code(change.Base)), err
	}
	if err := x.equip(ctx); err != nil {
		return "", err
	}
	rules := x.job.Protocol
	if !x.Unasked && !slices.ContainsFunc(rules.Modes, func(mode protocol.Mode) bool { return mode.Holds(protocol.GrantMerge) }) {
		return "no mode of the protocol holds the `merge` tool.", nil
	}
	check, gate, err := x.checkOf(ctx, change)
	if err != nil || check.State != providers.CheckPassed {
		return "the check has not passed. " + report.Sentence(check.Title), err
	}
	base, err := x.mergeBase(ctx, change.Base, change.Head)
	if base != gate.Record.Base || rules.Digest != gate.Record.Protocol {
		return "the protocol or the merge base has changed since the review. `/snodo validate` reviews it again.", err
	}
	return "", err
}

// markMerged notes which of the bot's work was wanted.
func (s *site) markMerged(ctx context.Context, change string) error {
	tasks, err := s.runs(ctx, store.Filter{Change: change, States: []store.State{store.Done}}, kindTask)
	for _, r := range tasks {
		if err == nil && !r.Merged {
			r.Merged = true
			err = s.save(ctx, r)
		}
	}
	return err
}
