package engine

// Halt is why a run stopped short.
type Halt struct {
	Type   HaltType `json:"halt_type"`
	Cause  Cause    `json:"raw_halt_type"`
	Reason string   `json:"reason"`
	// By names the validators or constraints that stopped it.
	By []string `json:"blocker_validators,omitempty"`
	// Questions are for the author of a task that is too vague to do.
	Questions []string `json:"questions,omitempty"`
}

func (h *Halt) Error() string { return h.Reason }

// HaltType groups causes by their way out.
type HaltType string

// The halt types.
const (
	// Escalate waits for a person to sign the warnings or revise the task.
	Escalate HaltType = "escalate"
	// Blocker needs other code, another task or another protocol.
	Blocker HaltType = "blocker"
	// The errors need a repair and a retry.
	ValidatorError   HaltType = "validator_error"
	EnvironmentError HaltType = "environment_error"
	InternalError    HaltType = "internal_error"
	// Cancelled was stopped by a person or overtaken by a newer commit.
	Cancelled HaltType = "cancelled"
)

// Cause is the exact reason for a halt.
type Cause string

// The causes of a halt.
const (
	Escalated         Cause = "escalated"
	Blocked           Cause = "blocked"
	ConstraintFailed  Cause = "constraint"
	NoVoters          Cause = "wf3"
	BadProtocol       Cause = "protocol_error"
	BadRequest        Cause = "request_error"
	RecoveryExhausted Cause = "recovery_exhausted"
	RecoveryStalled   Cause = "recovery_stalled"
	NoChange          Cause = "no_file_operations"
	NoVerdict         Cause = "validator_error"
	BadEnvironment    Cause = "environment_error"
	CoderFailed       Cause = "execution_error"
	OutOfTurns        Cause = "turn_budget_exhausted"
	OverBudget        Cause = "budget_exhausted"
	Internal          Cause = "internal_error"
	Stopped           Cause = "cancelled"
)

// Halt makes the halt of this cause.
func (c Cause) Halt(reason string, by ...string) *Halt {
	halt := &Halt{Type: Blocker, Cause: c, Reason: reason, By: by}
	switch c {
	case Escalated:
		halt.Type = Escalate
	case NoVerdict:
		halt.Type = ValidatorError
	case BadEnvironment, CoderFailed, OutOfTurns, OverBudget:
		halt.Type = EnvironmentError
	case Internal:
		halt.Type = InternalError
	case Stopped:
		halt.Type = Cancelled
	}
	return halt
}
