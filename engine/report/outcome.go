package report

import (
	"fmt"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine"
)

// outcome is a run in one line, and what the reader can do about it.
type outcome struct{ icon, headline, next string }

// Headline is the outcome in plain words.
func Headline(r *engine.Record) string { return outcomeOf(r, oneLine).headline }

// Line is the outcome in one line of Markdown.
func Line(r *engine.Record) string {
	result := outcomeOf(r, Code)
	return result.icon + " " + result.headline
}

const (
	retry      = "comment `/snodo retry`"
	retryAdded = "comment `/snodo retry` followed by your guidance"
)

// outcomeOf uses name to show the names that a repository chose.
func outcomeOf(r *engine.Record, name func(string) string) outcome {
	switch {
	case r.Halt != nil && r.Kind != engine.Implementation && r.Kind != engine.TaskVote && r.Kind != engine.Review:
		return outcome{"⚠️", "That could not be done", "put that right and ask again."}
	case r.Stage != engine.Done:
		return outcome{"⏳", progress(r), ""}
	case r.Delivery != nil && r.Delivery.Failure != "":
		return undelivered(r, name)
	case r.Halt != nil:
		return halted(r, name)
	case r.Kind == engine.Review && r.AwaitsCI:
		return outcome{"⏳", "Waiting for CI", ""}
	case r.Kind == engine.Review:
		return outcome{"✅", "The review passed" + untested(r), ""}
	case r.Kind == engine.TaskVote:
		return outcome{"✅", "The task passed its vote", "comment `/snodo run` to have it done."}
	case r.AwaitsCI:
		return outcome{"⏳", delivered(r, name) + "; waiting for CI", ""}
	}
	return outcome{"✅", delivered(r, name) + untested(r), ""}
}

func progress(r *engine.Record) string {
	switch r.Stage {
	case "":
		return "Queued"
	case engine.Voting:
		return "The validators are voting on the task"
	case engine.Coding:
		return fmt.Sprintf("The coder is on attempt %d", max(1, len(r.Attempts)))
	case engine.Judging:
		return "The validators are judging the change"
	}
	return "Getting ready"
}

func untested(r *engine.Record) string {
	if r.Untested() {
		return ", but no tests ran"
	}
	return ""
}

func delivered(r *engine.Record, name func(string) string) string {
	d := r.Delivery
	switch {
	case d == nil:
		return "The change passed"
	case d.Merged && d.Change == nil:
		return "Merged the change"
	case d.Change == nil && d.Pushed:
		return "Pushed the change to " + name(d.Branch)
	case d.Change == nil:
		return "The change is on branch " + name(d.Branch)
	case d.Merged:
		return "Merged " + d.Change.Reference
	case d.Added:
		return fmt.Sprintf("Added commit %.8s to %s", r.Commit, d.Change.Reference)
	case d.Change.Draft:
		return "Opened draft " + d.Change.Reference
	}
	return "Opened " + d.Change.Reference
}

func undelivered(r *engine.Record, name func(string) string) outcome {
	headline := "The change could not be delivered"
	switch d := r.Delivery; {
	case d.Change != nil && d.Pushed:
		headline = delivered(r, name) + ", but could not finish"
	case d.Pushed:
		headline = "Pushed " + name(d.Branch) + ", but could not open a change request"
	}
	return outcome{"⚠️", headline, "once the way is clear, " + retry + ". The work is kept, so it will not be coded again."}
}

func halted(r *engine.Record, name func(string) string) outcome {
	names := make([]string, 0, len(r.Halt.By))
	for _, id := range r.Halt.By[:min(len(r.Halt.By), 3)] {
		names = append(names, name(id))
	}
	by := strings.Join(names, ", ")
	if more := len(r.Halt.By) - len(names); more > 0 {
		by += fmt.Sprintf(" and %d more", more)
	}

	switch r.Halt.Cause {
	case engine.Escalated:
		return escalated(r, by, name)
	case engine.Blocked, engine.ConstraintFailed:
		return blocked(r, by)
	case engine.RecoveryExhausted, engine.RecoveryStalled:
		return outcome{"⛔", fmt.Sprintf("Blocked by %s after %s", by, Count(len(r.Attempts), "attempt")),
			"this work was not pushed, and is kept; " + retryAdded + "."}
	case engine.NoChange:
		return outcome{"⛔", "The coder changed nothing", "if there is still something to do, " + retryAdded + "."}
	case engine.BadProtocol, engine.NoVoters:
		return outcome{"⛔", "The protocol needs attention", "mend `.snodo/protocol.yml` on the default branch, then " + retry + "."}
	case engine.BadRequest:
		return outcome{"⛔", "That cannot be done as asked", ""}
	case engine.OverBudget:
		return outcome{"⚠️", "The budget ran out", "once the budget is raised or renewed, " + retry + ". Finished work is kept."}
	case engine.Stopped:
		return outcome{"⏹️", "Stopped", retry + " to go on from the work that was finished."}
	}
	headline := "The run could not finish"
	if by != "" {
		headline = by + " gave no verdict"
	}
	return outcome{"⚠️", headline, "put that right and " + retry + ". Finished work is kept."}
}

func escalated(r *engine.Record, by string, name func(string) string) outcome {
	const proceed = "comment `/snodo proceed` to accept the warnings, or "
	switch {
	case len(r.Halt.Questions) > 0:
		return outcome{"❓", "The task needs more detail", "comment `/snodo retry` followed by your answers."}
	case r.Kind == engine.TaskVote:
		return outcome{"⚠️", "The vote did not carry: " + by + " warned", "revise the task, or comment `/snodo run` and accept the warnings there."}
	case r.Kind == engine.Review:
		return outcome{"✋", "Waiting for a person: " + by + " warned", proceed + "push a fix."}
	case r.Delivery != nil && r.Delivery.Pushed:
		return outcome{"✋", delivered(r, name) + "; waiting for you: " + by + " warned", proceed + "`/snodo retry` followed by your guidance."}
	}
	return outcome{"✋", "Waiting for you: " + by + " warned", proceed + "`/snodo retry` followed by your guidance."}
}

func blocked(r *engine.Record, by string) outcome {
	switch {
	case r.Kind == engine.Review:
		return outcome{"⛔", "Blocked by " + by, "push a fix, or comment `/snodo run` to have the bot try one. A blocker cannot be signed away."}
	case len(r.Attempts) == 0 && r.Halt.Cause == engine.ConstraintFailed:
		return outcome{"⛔", "Blocked before coding by " + by, "see that the constraint holds, then " + retry + "."}
	case len(r.Attempts) == 0:
		return outcome{"⛔", "Blocked before coding by " + by, "revise the task to answer the objection, then " + retry + "."}
	}
	return outcome{"⛔", "Blocked by " + by, "this work was not pushed, and is kept; " + retryAdded + "."}
}
