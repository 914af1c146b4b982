package engine

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// stallAfter is how many attempts in a row may fail in the very same way.
const stallAfter = 3

// recover decides whether the last attempt goes back to the coder. If it does
// not, the error is the run's outcome.
func (j *Job) recover(ctx context.Context, b *ballot, depth int) (again bool, err error) {
	round := &j.Record.Last().Round
	for i, result := range round.Results {
		// A cap of any value is what sends a judge's blocker to recovery.
		final := b.voters[i].SeverityCap == "" || result.ToolAccessMissing != nil
		if result.Severity == protocol.Blocker && final && !slices.Contains(round.TestGate, result.ValidatorID) {
			return false, j.conclude(b, round)
		}
	}
	testsFail := slices.ContainsFunc(round.TestResults(), objects)
	if carried := round.Decision.Consensus || len(b.voters) == 0; carried && !testsFail {
		if depth > 0 {
			j.Log("recovery_resolved", Details{Depth: depth})
		}
		return false, j.conclude(b, round)
	}

	cause, why := RecoveryExhausted, fmt.Sprintf("no attempts are left after %d", depth+1)
	switch {
	case depth >= j.Protocol.RecoveryDepth(j.mode):
	case round.Decision.Blockers == 0 && !testsFail && j.premiseIsGone(ctx, b):
		j.Note("The task quotes code that is no longer there, so the coder was not sent back to it.")
	case stalled(j.Record.Attempts):
		cause, why = RecoveryStalled, "the coder is making no progress"
	default:
		j.Log("subtask_spawned", Details{Depth: depth + 1})
		return true, nil
	}
	if round.Decision.Blockers == 0 {
		return false, j.conclude(b, round)
	}
	halt := round.halt(cause, protocol.Blocker)
	halt.Reason = why + ": " + halt.Reason
	return false, halt
}

// stalled means a tree that was tried before, or the same failures again and again.
func stalled(attempts []Attempt) bool {
	earlier, last := attempts[:len(attempts)-1], attempts[len(attempts)-1]
	if slices.ContainsFunc(earlier, func(a Attempt) bool { return a.Tree == last.Tree }) {
		return true
	}
	sameVerdict := func(a, b protocol.Result) bool {
		return a.ValidatorID == b.ValidatorID && a.Severity == b.Severity && (!objects(a) || a.Justification == b.Justification)
	}
	return len(attempts) >= stallAfter && !slices.ContainsFunc(attempts[len(attempts)-stallAfter:], func(a Attempt) bool {
		return !slices.EqualFunc(a.Results, last.Results, sameVerdict)
	})
}

var premise = regexp.MustCompile("(?i)`([^`\n]{4,})` (?:already |still )?(?:exists|is present|appears)|(?:currently (?:has|reads|contains)|existing) `([^`\n]{4,})`")

// premiseIsGone reports whether the task says that some code exists, and the
// change has removed the last of it. Another attempt would be sent to look for it.
func (j *Job) premiseIsGone(ctx context.Context, b *ballot) bool {
	for _, match := range premise.FindAllStringSubmatch(j.Task.Text, 10) {
		literal := match[1] + match[2]
		if !strings.Contains(b.change.String(), literal) {
			continue
		}
		checkout, err := j.at(b.commit).Checkout(ctx)
		if err != nil {
			return false
		}
		found, err := checkout.Search(ctx, regexp.QuoteMeta(literal), "", 1)
		_ = checkout.Close()
		if err == nil && len(found) == 0 && !slices.Contains(b.change.Paths(), literal) {
			return true
		}
	}
	return false
}

// feedback is what the coder should know besides the task.
func (j *Job) feedback(vote *Round) (feedback []extensions.Document) {
	if warnings := vote.objections(); warnings != "" {
		feedback = append(feedback, extensions.Document{Label: "warnings about the task", Text: warnings})
	}
	feedback = append(feedback, j.Kept.Feedback...)
	for i, attempt := range j.Record.Attempts {
		label := fmt.Sprintf("what was wrong after attempt %d", i+1)
		feedback = append(feedback, extensions.Document{Label: label, Text: attempt.Diagnosis() + j.HostTests[attempt.Tree].Log})
	}
	return feedback
}

// Diagnosis tells a later coder what this attempt did and what was said of it.
func (a *Attempt) Diagnosis() string {
	var passed []string
	for _, result := range a.Results {
		if !objects(result) && !result.Skipped {
			passed = append(passed, result.ValidatorID)
		}
	}
	diagnosis := a.objections()
	for _, list := range []struct {
		what  string
		names []string
	}{
		{"These passed, and will judge again", passed},
		{"That work is in the checkout; it changed", a.Files},
		{"It read", a.Read},
	} {
		if len(list.names) > 0 {
			diagnosis += list.what + ": " + strings.Join(list.names[:min(len(list.names), 100)], ", ") + "\n"
		}
	}
	return diagnosis
}

// objections is everything that was held against the round's subject, verbatim.
func (r *Round) objections() string {
	var text strings.Builder
	for _, constraint := range r.Constraints {
		if !constraint.Passed {
			fmt.Fprintf(&text, "%s (%s): %s\n", constraint.ID, constraint.Severity, constraint.Justification)
		}
	}
	for _, result := range r.Results {
		if !objects(result) {
			continue
		}
		fmt.Fprintf(&text, "%s (%s): %s\n", result.ValidatorID, result.Severity, result.Justification)
		for _, finding := range result.Findings {
			fmt.Fprintf(&text, "  %s:%d: %s\n", finding.Path, finding.Line, finding.Message)
		}
		for _, test := range result.Tests {
			fmt.Fprintf(&text, "$ %s\n%s\n", test.Command, test.Output)
		}
	}
	return text.String()
}

// Keep is what a retry of this run starts from, given what the run itself did.
// The work goes back to the coder if it was found wanting or the task has
// changed, and otherwise only needs judging.
func (r *Record) Keep(kept Kept, taskChanged bool) Kept {
	wanting := r.Halt != nil && (r.Halt.Type == Blocker || r.Halt.Type == Escalate) && (r.Delivery == nil || r.Delivery.Failure == "")
	diagnosis := "It is in the checkout."
	for _, attempt := range r.Attempts {
		if attempt.Work != "" {
			kept, diagnosis = Kept{Work: attempt.Work}, attempt.Diagnosis()
		}
	}
	if kept.Work != "" && len(kept.Feedback) == 0 && (wanting || taskChanged) {
		kept.Feedback = []extensions.Document{{Label: "the work of an earlier run", Text: diagnosis}}
	}
	return kept
}
