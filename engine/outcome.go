package engine

import (
	"slices"

	"github.com/snodo-bot/snodo-bot/protocol"
)

// Passed reports whether the run ended with nothing against it.
func (r *Record) Passed() bool { return r.Stage == Done && r.Halt == nil && !r.AwaitsCI }

// Escalated reports whether the run waits for a person.
func (r *Record) Escalated() bool { return r.Halt != nil && r.Halt.Type == Escalate }

// Deliverable reports whether the run made a change that may leave the machine:
// one that passed, or a draft with nothing but warnings or CI in its way.
func (r *Record) Deliverable() bool {
	return r.Kind == Implementation && r.Stage == Done && r.Tree != "" && (r.Halt == nil || r.Escalated())
}

// Untested reports whether there is a change on which no tests ran.
func (r *Record) Untested() bool {
	last := r.Last()
	return last != nil && !slices.ContainsFunc(last.TestResults(), func(t protocol.Result) bool { return !t.Skipped })
}

// Last is the latest attempt, or nil.
func (r *Record) Last() *Attempt {
	if len(r.Attempts) == 0 {
		return nil
	}
	return &r.Attempts[len(r.Attempts)-1]
}

// Rounds are the rounds that stand: those on the task, then the last on the change.
func (r *Record) Rounds() []*Round {
	rounds := []*Round{r.Transition, r.Vote}
	if last := r.Last(); last != nil {
		rounds = append(rounds, &last.Round)
	}
	return slices.DeleteFunc(rounds, func(round *Round) bool { return round == nil })
}

// Unsigned lists the warnings that an escalated run waits on.
func (r *Record) Unsigned() []Warning {
	rounds := r.Rounds()
	if !r.Escalated() || len(rounds) == 0 {
		return nil
	}
	return slices.DeleteFunc(rounds[len(rounds)-1].Warnings(), func(w Warning) bool { return r.SignatureOn(w) != nil })
}

// SignatureOn returns a person's acceptance of the warning, or nil.
func (r *Record) SignatureOn(warning Warning) *Signature {
	if i := slices.IndexFunc(r.Signatures, func(s Signature) bool { return s.Warning == warning }); i >= 0 {
		return &r.Signatures[i]
	}
	return nil
}

// Tokens is what the run cost.
func (r *Record) Tokens() (tokens int64) {
	for _, usage := range r.Usage {
		tokens += usage.Total()
	}
	return tokens
}

// Warnings lists what a person could sign.
func (r *Round) Warnings() (warnings []Warning) {
	for _, result := range r.Results {
		if result.Severity == protocol.Warn && !result.Error {
			warnings = append(warnings, r.WarningOf(result))
		}
	}
	return warnings
}

// WarningOf identifies a result of this round.
func (r *Round) WarningOf(result protocol.Result) Warning {
	return Warning{result.ValidatorID, Key(r.Subject, result.Justification)}
}

// TestResults are the test gate's.
func (r *Round) TestResults() []protocol.Result {
	return slices.DeleteFunc(slices.Clone(r.Results), func(result protocol.Result) bool {
		return !slices.Contains(r.TestGate, result.ValidatorID)
	})
}

// Outcome is the one word by which runs are listed and counted.
func (r *Record) Outcome() string {
	switch {
	case r.Delivery != nil && r.Delivery.Failure != "":
		return "undelivered"
	case r.Halt == nil && r.AwaitsCI:
		return "awaiting_ci"
	case r.Halt == nil:
		return "passed"
	}
	switch r.Halt.Type {
	case Escalate:
		return "escalated"
	case Blocker:
		return "blocked"
	case Cancelled:
		return "stopped"
	}
	return "error"
}
