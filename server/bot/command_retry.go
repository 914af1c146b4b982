package bot

import (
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
	if err != nil || first(runs, o.started) != nil {
		return err
	}
	// A push sets off a review, which is not what the person wants retried unless it failed to run.
	last := first(runs, func(r *run) bool { return r.Kind != kindReview || !r.Unasked || r.failedToRun() && r == runs[0] })
	switch {
	case len(runs) == 0:
		return o.reply(ctx, "There is nothing to retry here. `/snodo run` starts a run.")
	case last != nil && last.active():
		return o.reply(ctx, "A run is under way. `/snodo halt` stops it.")
	case last == nil, last.Kind == kindReview, o.Thread.Change && last.Record.Passed() && last.delivered():
		return validate(ctx, o) // whatever the text: coding on a change request is /snodo run
	}

	next := o.continuation(last)
	next.Marker, next.CommentID, next.Retry, next.Unasked, next.At = next.ID, "", true, false, o.At
	// With the very same steps, the same commit results and only its delivery is left.
	if d := last.Record.Delivery; d != nil && d.Pushed && d.Failure != "" && o.text == "" {
		return o.resume(ctx, next)
	}
	if o.Thread.Change {
		change, err := o.host.ReadChangeRequest(ctx, o.Thread.ID)
		if err != nil {
			return err
		}
		if !last.Thread.Change && change.Head != last.Head {
			return validate(ctx, o) // a person has taken the bot's draft over
		}
		if next.Seen = change.Head; last.Thread == o.Thread && last.Change == o.Thread.ID {
			next.Head = "" // the new commit goes on top of whatever is there
		}
	} else if o.Issue != nil {
		next.Issue, next.Title = *o.Issue, o.Issue.Title
	}
	next.startOver(last, o.text)
	return o.resume(ctx, next)
}

// startOver makes a continuation new work, which begins from what the last run left.
func (r *run) startOver(last *run, guidance string) {
	if guidance != "" {
		r.Guidance = slices.Concat(last.Guidance, questionsOf(last), []string{guidance})
	}
	r.Lineage, r.Start, r.HostTests = r.ID, nil, nil
	r.Kept = last.Record.Keep(last.Kept, guidance != "" || r.Issue.Body != last.Issue.Body)
	if last.Head != "" && r.Head == "" {
		r.Kept.Work = "" // it is on the branch already
	}
	if log := last.HostTests[last.Record.Tree].Log; log != "" {
		r.Kept.Feedback = append(r.Kept.Feedback, extensions.Document{Label: "log of the failing check", Text: log})
	}
	if halt := last.Record.Halt; halt != nil && halt.Type == engine.Blocker && len(last.Record.Attempts) > 0 {
		r.Failures++
	}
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
