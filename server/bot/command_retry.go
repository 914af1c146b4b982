package bot

import (
	"cmp"
	"context"
	"slices"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/extensions"
)

func retryCommand() Command {
	const does = "Go on from the kept work. The text is added guidance, or the answers to any questions."
	return Command{Name: "retry", Rest: "[text]", OnIssue: does, OnChange: does, do: retry, takesHead: true}
}

func retry(ctx context.Context, o order) error {
	runs, err := o.runsOn(ctx, o.Thread, kindTask, kindVote, kindReview)
	// A push sets off a review, which is not what the person wants retried unless it failed to run.
	last := cmp.Or(first(runs, func(r *run) bool {
		return r.Kind != kindReview || !r.Unasked || r.failedToRun() && r.Head == runs[0].Head
	}), first(runs, anyRun))
	if last != nil && last.Kind == kindTask && last.Record.Passed() && last.delivered() {
		last = runs[0]
	}
	switch {
	case err != nil || first(runs, o.started) != nil:
		return err
	case last == nil:
		return o.reply(ctx, "There is nothing to retry here. `/snodo run` starts a run.")
	case last.active():
		return o.reply(ctx, "A run is under way. `/snodo halt` stops it.")
	case last.Kind == kindReview && o.text == "":
		return validate(ctx, o)
	case last.Kind == kindReview, last.Record.Passed() && last.delivered() && o.Thread.Change:
		return startTask(ctx, o)
	}

	next := o.continuation(last)
	next.Marker, next.CommentID, next.Retry, next.Unasked, next.At = next.ID, "", true, false, o.At
	if d := last.Record.Delivery; d != nil && d.Pushed && d.Failure != "" && o.text == "" {
		// The very same steps lead to the same commit, and only its delivery is left.
		return o.start(ctx, next)
	}
	if o.Issue != nil && !o.Thread.Change {
		next.Issue, next.Title = *o.Issue, o.Issue.Title
	}
	if last.Thread.Change {
		change, err := o.host.ReadChangeRequest(ctx, last.Thread.ID)
		if err != nil {
			return err
		}
		next.Seen, next.Head = change.Head, ""
	}
	if o.text != "" {
		next.Guidance = slices.Concat(last.Guidance, questionsOf(last), []string{o.text})
	}
	next.Lineage, next.Start, next.HostTests = next.ID, nil, nil
	next.Kept = last.Record.Keep(last.Kept, o.text != "" || next.Issue.Body != last.Issue.Body)
	if d := last.Record.Delivery; d != nil && d.Added && d.Pushed {
		next.Kept.Work = "" // it is on the branch already
	}
	if log := last.HostTests[last.Record.Tree].Log; log != "" {
		next.Kept.Feedback = append(next.Kept.Feedback, extensions.Document{Label: "log of the failing check", Text: log})
	}
	if halt := last.Record.Halt; halt != nil && halt.Type == engine.Blocker && len(last.Record.Attempts) > 0 {
		next.Failures++
	}
	return o.start(ctx, next)
}

// questionsOf gives the person's answers their context.
func questionsOf(r *run) (questions []string) {
	if r.Record.Halt != nil {
		for _, question := range r.Record.Halt.Questions {
			questions = append(questions, "The author was asked: "+question)
		}
	}
	return questions
}

// delivered reports whether the run's work got all the way.
func (r *run) delivered() bool { return r.Record.Delivery != nil && r.Record.Delivery.Failure == "" }
