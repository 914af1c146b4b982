package bot

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/briefing"
)

// task takes an issue, or a request on a change request, through the loop.
func (x *execution) task(ctx context.Context) error {
	if err := x.equip(ctx); err != nil {
		return err
	}
	if allowed := x.job.Protocol.Execution.MaxRetries; x.Retry && x.Failures >= allowed {
		return engine.BadRequest.Halt(fmt.Sprintf("the task has failed %s and max_retries is %d; revise it, and comment `/snodo run` to start afresh",
			report.Count(x.Failures, "time"), allowed))
	}
	if x.Kind == kindVote {
		return x.loop(ctx, x.startOnIssue, x.job.Vote)
	}

	earlier, err := x.runsOn(ctx, x.Thread, kindTask)
	if err != nil {
		return err
	}
	earlier = slices.DeleteFunc(earlier, func(r *run) bool { return r.ID == x.ID || r.Created.After(x.Created) })
	if last := first(earlier, func(r *run) bool { return r.Record.Vote != nil }); last != nil && x.Start == nil {
		x.LastMode = last.Record.Mode
	}
	x.job.LastMode = x.LastMode

	var to destination
	fix := x.startOnIssue
	if x.Thread.Change {
		to, err = x.ontoChange(ctx)
		fix = func(ctx context.Context) (*start, error) { return x.startOnChange(ctx, to.source) }
	} else {
		to, err = x.ontoOwnBranch(ctx, earlier)
	}
	if err != nil {
		return err
	}
	if err := x.loop(ctx, fix, x.job.Implement); err != nil || !x.job.Record.Deliverable() {
		return err
	}
	return x.deliver(ctx, to)
}

func (x *execution) startOnIssue(ctx context.Context) (*start, error) {
	x.Target = cmp.Or(x.Target, x.repository.DefaultBranch)
	base, err := x.fetchBranch(ctx, x.Target)
	if err != nil {
		return nil, err
	}
	task := extensions.Task{ID: x.Thread.ID, Text: briefing.Text(x.Issue.Title, x.Issue.Body, x.Guidance...)}
	comments, err := x.host.ListComments(ctx, x.Thread)
	if err != nil {
		return nil, err
	}
	if task.Context, err = x.reader().Comments(ctx, comments); err != nil {
		return nil, err
	}
	begun := &start{Task: task, Base: base, Head: base}
	return begun, x.addReference(ctx, &begun.Task)
}

// addReference adds the change request that --from-pr names.
func (x *execution) addReference(ctx context.Context, task *extensions.Task) error {
	if x.FromChange == "" {
		return nil
	}
	documents, err := x.reader().Reference(ctx, x.FromChange)
	if providers.Is(err, providers.NotFound) || providers.Is(err, providers.Refused) {
		return engine.BadRequest.Halt(fmt.Sprintf("--from-pr: change request %q cannot be read: %v", x.FromChange, err))
	}
	task.Context = append(task.Context, documents...)
	return err
}

func (x *execution) startOnChange(ctx context.Context, change providers.ChangeRequest) (*start, error) {
	// A fork's code is taken as the writer saw it; a repair only applies to the commit that failed.
	head := change.Head
	if (change.Fork || x.Repair) && head != x.Seen {
		return nil, engine.Stopped.Halt("someone pushed to the change request in the meantime")
	}
	base, err := x.mergeBase(ctx, change.Base, head)
	if err != nil {
		return nil, err
	}
	diff, err := x.repo.Diff(ctx, base, head)
	if err != nil {
		return nil, err
	}
	// A branch of this repository runs its CI with the repository's secrets, and a fork's does not.
	if i := slices.IndexFunc(diff.Paths(), x.job.Protocol.Protects); change.Fork && i >= 0 {
		return nil, engine.BadRequest.Halt(fmt.Sprintf("the fork changes `%s`, which is protected, so the bot will not copy it to a branch here", diff.Paths()[i]))
	}
	told, err := x.reader().Change(ctx, change.ID, x.Inline)
	if err != nil {
		return nil, err
	}
	begun := &start{Base: base, Head: head, Task: extensions.Task{ID: "pr-" + change.ID, Text: briefing.Text("", "", x.Guidance...), Context: told.Discussion}}
	for _, thread := range told.Threads {
		begun.Threads = append(begun.Threads, thread.ID)
	}

	gate, err := x.gateOf(ctx, change)
	if err != nil {
		return nil, err
	}
	if gate != nil && gate.Record.Last() != nil && gate.Record.Halt != nil && !gate.Issue.Confidential {
		told.HasFeedback = true
		begun.Task.Context = append(begun.Task.Context, extensions.Document{Label: "the latest review", Text: gate.Record.Last().Diagnosis()})
	}
	if begun.Task.Text == "" && !told.HasFeedback {
		return nil, engine.BadRequest.Halt("there is no open feedback to address; say what to do after `/snodo run`")
	}
	begun.Task.Text = cmp.Or(begun.Task.Text, "Address the review feedback")
	purpose, err := x.purposeOf(ctx, change)
	if err != nil {
		return nil, err
	}
	aim := extensions.Document{Label: "what the change request is for; its diff so far serves this, is in scope and stays", Text: purpose}
	begun.Task.Context = slices.Concat([]extensions.Document{aim}, begun.Task.Context, []extensions.Document{briefing.Diff(diff.String())})
	return begun, x.addReference(ctx, &begun.Task)
}
