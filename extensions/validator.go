// Package extensions holds the contracts of everything that a protocol can
// name, and the registry that finds them. What ships, a custom build and a
// plugin all go through the same interfaces.
package extensions

import (
	"context"

	"github.com/snodo-bot/snodo-bot/protocol"
)

// Validator gives one verdict. An error means that it has none, which halts
// the run. The engine fills in the id and applies the severity cap.
type Validator interface {
	Validate(ctx context.Context, e Evaluation) (protocol.Result, error)
}

// Evaluation is what a validator judges.
type Evaluation struct {
	// Validator is the declaration being run.
	Validator *protocol.Validator
	// Phase is PostExecute whenever there is a change to judge, reviews included.
	Phase    protocol.Phase
	Protocol *protocol.Protocol
	Mode     *protocol.Mode
	// Modules are the one that the task names and those that the change touches.
	Modules []*protocol.Module
	Task    Task
	Change  Change

	// Workspace is the code under judgement, and Base the code before the change.
	Workspace, Base Workspace
	// Trusted is the default branch. Whatever decides how a change is judged,
	// such as the test command, is detected there.
	Trusted Workspace

	Model Model
	// Tools are the installed ones among those that the validator lists.
	Tools map[string]Tool
	// Tests holds the test results, for a validator with the AfterTests trait.
	Tests []protocol.Result
}

// Traits tell the engine how to treat a validator, so that it knows none by name.
type Traits struct {
	// RunsTests makes it the test gate: its blocker always goes to recovery, and
	// the host's CI can stand in for it.
	RunsTests bool
	// AfterTests makes it wait for the test gate's results.
	AfterTests bool
	// RunsCode means that it needs the dependencies prepared.
	RunsCode bool
	// AsksModel means that it costs tokens, and that the same input may reuse its verdict.
	AsksModel bool
	// JudgesTask leaves it out of reviews, as judges_spec does.
	JudgesTask bool
}

// TraitsOf returns what a validator declares with an optional Traits method.
func TraitsOf(v Validator) Traits {
	if declared, ok := v.(interface{ Traits() Traits }); ok {
		return declared.Traits()
	}
	return Traits{}
}
