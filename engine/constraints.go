package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// protectedPaths is the constraint that every protocol has.
const protectedPaths = "protected_paths"

// govern runs the deterministic checks. They come before the judges, which
// cost tokens and cannot overrule them.
func (j *Job) govern(ctx context.Context, b *ballot, round *Round) error {
	phase := extensions.Governance
	if b.phase == protocol.PostExecute {
		phase = extensions.PostValidate
		round.Constraints = append(j.checkProtection(b), j.checkAmendment(b)...)
	}
	for _, constraint := range b.constraints {
		if constraint.Predicate != "" {
			round.Constraints = append(round.Constraints, j.check(ctx, b, phase, constraint))
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	j.redact(&round.Constraints)
	j.Log("governance_check", Details{Mode: j.mode.ID, Phase: string(phase), Constraints: round.Constraints})

	var halt *Halt
	for _, result := range round.Constraints {
		if result.Passed {
			continue
		}
		j.Log(violation(result), Details{Constraints: []ConstraintResult{result}, Paths: result.Evidence})
		switch {
		case result.Severity != protocol.Blocker:
		case halt != nil:
			halt.By = append(halt.By, result.ID)
		case result.ID == protectedPaths:
			halt = Blocked.Halt(result.Justification, result.ID)
		default:
			halt = ConstraintFailed.Halt(result.Justification, result.ID)
		}
	}
	if halt != nil {
		return halt
	}
	return nil
}

func violation(result ConstraintResult) string {
	switch {
	case result.ID != protectedPaths || result.Severity != protocol.Blocker:
		return "constraint_violation"
	case slices.ContainsFunc(result.Evidence, func(path string) bool { return strings.HasPrefix(path, ".snodo/") }):
		return "snodo_mutation_blocked"
	default:
		return "protected_path_blocked"
	}
}

// bound is what a rule for coders applies to. On people's commits it is only a note.
func (j *Job) bound(b *ballot, severity protocol.Severity) (extensions.Change, protocol.Severity) {
	if j.Record.Kind == Review {
		return b.change, protocol.Pass
	}
	return b.byCoder, severity
}

func (j *Job) checkProtection(b *ballot) []ConstraintResult {
	change, severity := j.bound(b, protocol.Blocker)
	touched := slices.DeleteFunc(change.Paths(), func(path string) bool { return !j.Protocol.Protects(path) })
	if len(touched) == 0 {
		return nil
	}
	answer := extensions.Answer{Justification: "The change touches protected paths: " + strings.Join(touched, ", "), Evidence: touched}
	return []ConstraintResult{{protectedPaths, severity, answer}}
}

func (j *Job) check(ctx context.Context, b *ballot, phase extensions.PredicatePhase, constraint protocol.Constraint) ConstraintResult {
	result := ConstraintResult{ID: constraint.ID, Severity: constraint.Severity}
	question := extensions.Question{
		Phase: phase, Mode: j.mode, Params: constraint.Params, Module: j.module, Change: b.change, Workspace: j.at(b.commit),
	}
	predicate, err := j.Registry.Predicates.Get("predicate", constraint.Predicate)
	if err == nil {
		if extensions.BindsCodersOnly(predicate) {
			question.Change, result.Severity = j.bound(b, constraint.Severity)
		}
		result.Answer, err = contain(func() (extensions.Answer, error) { return predicate.Evaluate(ctx, question) })
	}
	if err != nil {
		result.Answer = extensions.Answer{Justification: "The predicate could not run: " + err.Error()}
	}
	return result
}
