package protocol

import (
	"fmt"
	"slices"
)

// Policy says how many passes carry a vote.
type Policy string

// The disagreement policies.
const (
	Unanimous Policy = "unanimous"
	Majority  Policy = "majority"
	Quorum    Policy = "quorum"
	Any       Policy = "any"
)

// PassesNeeded is the threshold for a vote among the given number of voters.
func (p Policy) PassesNeeded(voters int) int {
	switch p {
	case Majority:
		return voters/2 + 1
	case Quorum:
		return (67*voters + 99) / 100
	case Any:
		return 1
	default:
		return voters
	}
}

// Action is what a vote decided.
type Action string

// The results of a vote. Log proceeds and records the warnings that remain.
const (
	Proceed  Action = "proceed"
	Log      Action = "log"
	Escalate Action = "escalate"
	Halt     Action = "halt"
)

// Decision is the record of one vote.
type Decision struct {
	Action        Action `json:"action"`
	Consensus     bool   `json:"consensus_achieved"`
	Passes        int    `json:"pass_count"`
	Warnings      int    `json:"warn_count"`
	Blockers      int    `json:"blocker_count"`
	Total         int    `json:"total_count"`
	Justification string `json:"justification"`
}

// Decide counts a phase's results. The warning of a validator in signed counts
// as a pass; nothing outvotes or signs away a blocker or an error.
func (p Policy) Decide(results []Result, signed []string) Decision {
	d := Decision{Total: len(results)}
	for _, result := range results {
		switch {
		case result.Error || (result.Severity != Pass && result.Severity != Warn):
			d.Blockers++
		case result.Severity == Warn && !slices.Contains(signed, result.ValidatorID):
			d.Warnings++
		default:
			d.Passes++
		}
	}
	needed := p.PassesNeeded(d.Total)
	switch {
	case d.Total == 0 || d.Blockers > 0:
		d.Action = Halt
	case d.Passes < needed:
		d.Action = Escalate
	case d.Warnings > 0:
		d.Action, d.Consensus = Log, true
	default:
		d.Action, d.Consensus = Proceed, true
	}
	d.Justification = fmt.Sprintf("%d of %d passed; %s needs %d and no blocker", d.Passes, d.Total, p, needed)
	return d
}

// Adjust applies the validator's cap to its result.
func (v *Validator) Adjust(result Result) Result {
	switch {
	case result.Error, v.CheckToolAccess && result.ToolAccessMissing != nil:
		result.Severity = Blocker
	case result.Severity.Valid() && result.Severity.Compare(v.SeverityCap) > 0:
		result.OriginalSeverity, result.Severity = result.Severity, v.SeverityCap
	}
	return result
}
