package extensions

import (
	"context"

	"github.com/snodo-bot/snodo-bot/protocol"
)

// Predicate decides a constraint. It is deterministic and only reads.
// One that returns an error has failed.
type Predicate interface {
	Evaluate(ctx context.Context, q Question) (Answer, error)
}

// PredicatePhase is when a predicate is asked.
type PredicatePhase string

// Governance is before the coder, when there is no change yet.
const (
	Governance   PredicatePhase = "governance"
	PostValidate PredicatePhase = "post_validate"
)

// Question is what a predicate decides on.
type Question struct {
	Phase  PredicatePhase
	Mode   *protocol.Mode
	Params protocol.Options
	// Module is the one that the task names, or nil.
	Module    *protocol.Module
	Change    Change
	Workspace Workspace
}

// Answer is a predicate's decision.
type Answer struct {
	Passed        bool     `json:"passed"`
	Justification string   `json:"justification"`
	Evidence      []string `json:"evidence,omitempty"`
}

// BindsCodersOnly reports whether a predicate declares, with an optional method
// of this name, that its failure on a person's commit is only a note.
func BindsCodersOnly(p Predicate) bool {
	declared, ok := p.(interface{ BindsCodersOnly() bool })
	return ok && declared.BindsCodersOnly()
}
