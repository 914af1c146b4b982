package engine

import (
	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// Receipt is the record's part of a receipt: what was judged, by whom and how.
func (r *Record) Receipt() audit.Receipt {
	receipt := audit.Receipt{Commit: r.Commit, Tree: r.Tree, Base: r.Base, Protocol: r.Protocol, Passed: r.Passed()}
	for _, round := range r.Rounds() {
		phase := string(round.Phase)
		for _, constraint := range round.Constraints {
			verdict := audit.Verdict{Validator: constraint.ID, Phase: phase, Severity: constraint.Severity}
			if constraint.Passed {
				verdict.Severity = protocol.Pass
			}
			receipt.Verdicts = append(receipt.Verdicts, verdict)
		}
		for _, result := range round.Results {
			receipt.Verdicts = append(receipt.Verdicts, audit.Verdict{
				Validator: result.ValidatorID, Phase: phase, Severity: result.Severity, Skipped: result.Skipped, Model: result.Model,
			})
		}
		for _, result := range round.TestResults() {
			for _, test := range result.Tests {
				receipt.Tests = append(receipt.Tests, audit.Test{Validator: result.ValidatorID, Command: audit.Digest(test.Command), Outcome: testOutcome(result)})
			}
		}
	}
	for _, signature := range r.Signatures {
		receipt.Proceeds = append(receipt.Proceeds, audit.Proceed{Validator: signature.Validator, Signer: signature.Signer})
	}
	return receipt
}

// testOutcome is Snodo's word for a result of the test gate.
func testOutcome(result protocol.Result) string {
	switch {
	case result.Error:
		return "error"
	case result.Skipped:
		return "no_tests"
	case objects(result):
		return "fail"
	}
	return "pass"
}

// TaskReceipt is what a review of the run's commit does not decide again: the votes on its task.
func (r *Record) TaskReceipt() audit.Receipt {
	votes := Record{Transition: r.Transition, Vote: r.Vote}
	for _, round := range votes.Rounds() {
		for _, warning := range round.Warnings() {
			if signature := r.SignatureOn(warning); signature != nil {
				votes.Signatures = append(votes.Signatures, *signature)
			}
		}
	}
	return votes.Receipt()
}
