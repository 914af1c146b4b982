package engine

import (
	"time"

	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

// Record is all that is known of a run. Reports, pages and receipts are made from it.
type Record struct {
	Kind  Kind  `json:"kind"`
	Stage Stage `json:"stage"`
	// Halt is why the run stopped short, or nil.
	Halt *Halt `json:"halt,omitempty"`

	Protocol string `json:"protocol_digest,omitempty"`
	Mode     string `json:"mode,omitempty"`
	// Base is the commit that the change is measured from.
	Base string `json:"base,omitempty"`
	// Commit and Tree are the work that was last judged.
	Commit string `json:"commit,omitempty"`
	Tree   string `json:"tree,omitempty"`

	// Refined is the re-authored task, if it needed that.
	Refined string `json:"refined,omitempty"`
	// Vote is the latest vote on the task.
	Vote *Round `json:"vote,omitempty"`
	// Attempts are the coder's tries. A review has one, with no coder.
	Attempts []Attempt `json:"attempts,omitempty"`
	// Signatures are the warnings that people accepted.
	Signatures []Signature `json:"signatures,omitempty"`
	// Notes are things that a reader should know and that stopped nothing.
	Notes    []string  `json:"notes,omitempty"`
	Delivery *Delivery `json:"delivery,omitempty"`

	// Usage is by model.
	Usage   map[string]extensions.Usage `json:"usage,omitempty"`
	Started time.Time                   `json:"started,omitzero"`
	Elapsed time.Duration               `json:"elapsed_ns,omitempty"`

	// Events are for the caller to append to the project's audit chain.
	Events []audit.Event `json:"-"`
}

// Kind is what a run is for.
type Kind string

// The kinds of run.
const (
	Implementation Kind = "run"
	TaskVote       Kind = "validate"
	Review         Kind = "review"
)

// Stage is where a run is.
type Stage string

// The stages, in order.
const (
	Preparing  Stage = "preparing"
	Voting     Stage = "voting"
	Coding     Stage = "coding"
	Judging    Stage = "judging"
	Delivering Stage = "delivering"
	Done       Stage = "done"
)

// Round is one phase's constraints, verdicts and vote.
type Round struct {
	Constraints []ConstraintResult `json:"constraints,omitempty"`
	Results     []protocol.Result  `json:"results,omitempty"`
	// Decision is empty if a constraint stopped the round, or nobody votes in it.
	Decision protocol.Decision `json:"decision,omitzero"`
	// Subject identifies what was judged: the task's text or the change.
	Subject string        `json:"subject"`
	Elapsed time.Duration `json:"elapsed_ns,omitempty"`
}

// ConstraintResult is a predicate's answer for one constraint.
type ConstraintResult struct {
	ID string `json:"constraint_id"`
	// Severity is what a failure costs.
	Severity protocol.Severity `json:"severity"`
	extensions.Answer
}

// Attempt is one turn of the coder and the judgement of the whole change after it.
type Attempt struct {
	Coder   string `json:"coder,omitempty"`
	Summary string `json:"summary,omitempty"`
	// Steps is what the coder did, a line each.
	Steps []string `json:"steps,omitempty"`
	// Work is the key of the finished step that holds the attempt's patch.
	Work  string   `json:"work,omitempty"`
	Tree  string   `json:"tree,omitempty"`
	Files []string `json:"files,omitempty"`
	// Diff is the start of the change, for people to read.
	Diff   string        `json:"diff,omitempty"`
	Coding time.Duration `json:"coding_ns,omitempty"`
	Round
}

// Signature is a person's acceptance of one validator's warning. It covers
// that warning on that subject and nothing else.
type Signature struct {
	Validator string `json:"validator_id"`
	Subject   string `json:"subject"`
	Warning   string `json:"warning"`
	Signer    string `json:"signer"`
	Reason    string `json:"reason,omitempty"`
}

// Delivery is how far the work got.
type Delivery struct {
	Branch string                   `json:"branch,omitempty"`
	Pushed bool                     `json:"pushed"`
	Change *providers.ChangeRequest `json:"change_request,omitempty"`
	Merged bool                     `json:"merged"`
	// Failure is why it got no further.
	Failure string `json:"failure,omitempty"`
}
