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
	// AwaitsCI means that all else passed and the host's CI has the last word.
	AwaitsCI bool `json:"awaits_ci,omitempty"`

	Protocol string `json:"protocol_digest,omitempty"`
	Mode     string `json:"mode,omitempty"`
	// Base is the commit that the change is measured from.
	Base string `json:"base,omitempty"`
	// Commit and Tree are the work that was last judged.
	Commit string `json:"commit,omitempty"`
	Tree   string `json:"tree,omitempty"`

	// Refined is the re-authored task, if it needed that.
	Refined string `json:"refined,omitempty"`
	// Transition is the vote on taking the task up in another mode.
	Transition *Round `json:"transition,omitempty"`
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
	Preparing Stage = "preparing"
	Voting    Stage = "voting"
	Coding    Stage = "coding"
	Judging   Stage = "judging"
	Done      Stage = "done"
)

// Round is one phase's constraints, verdicts and vote.
type Round struct {
	Phase       protocol.Phase     `json:"phase,omitempty"`
	Constraints []ConstraintResult `json:"constraints,omitempty"`
	Results     []protocol.Result  `json:"results,omitempty"`
	// Decision is empty if a constraint stopped the round, or nobody votes in it.
	Decision protocol.Decision `json:"decision,omitzero"`
	// TestGate names the validators among the voters that run the tests.
	TestGate []string `json:"test_gate,omitempty"`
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
	Read  []string `json:"read,omitempty"`
	// Work is the key of the finished step that holds the attempt's patch.
	Work  string   `json:"work,omitempty"`
	Tree  string   `json:"tree,omitempty"`
	Files []string `json:"files,omitempty"`
	// Concerns call out a change to the tests that judge it.
	Concerns []string `json:"concerns,omitempty"`
	// Loosened is what a change to the protocol gives up.
	Loosened []string `json:"loosened,omitempty"`
	// Diff is the start of the change, for people to read.
	Diff   string        `json:"diff,omitempty"`
	Coding time.Duration `json:"coding_ns,omitempty"`
	Round
}

// Warning identifies what one validator said of one subject.
type Warning struct {
	Validator string `json:"validator_id"`
	Digest    string `json:"digest"`
}

// Signature is a person's acceptance of that warning, and of no other.
type Signature struct {
	Warning
	Signer string `json:"signer"`
	Reason string `json:"reason,omitempty"`
}

// Delivery is how far the work got.
type Delivery struct {
	Title  string                   `json:"title,omitempty"`
	Branch string                   `json:"branch,omitempty"`
	Pushed bool                     `json:"pushed"`
	Change *providers.ChangeRequest `json:"change_request,omitempty"`
	// Added means that the commit went on top of someone's branch.
	Added  bool `json:"added,omitempty"`
	Merged bool `json:"merged"`
	// Failure is why it got no further.
	Failure string `json:"failure,omitempty"`
}
