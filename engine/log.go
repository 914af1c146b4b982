package engine

import (
	"encoding/json"
	"time"

	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// Details is the data of an audit event, under Snodo's names. Each kind of
// event fills the fields that concern it.
type Details struct {
	Op   string `json:"op"`
	Task string `json:"task_ref"`

	Mode         string             `json:"mode,omitempty"`
	Phase        string             `json:"phase,omitempty"`
	Outcome      string             `json:"outcome,omitempty"`
	Invoked      []string           `json:"validators_invoked,omitempty"`
	Results      []verdictDetails   `json:"results,omitempty"`
	Constraints  []ConstraintResult `json:"constraints,omitempty"`
	Validator    string             `json:"validator_id,omitempty"`
	Signer       string             `json:"resolved_by,omitempty"`
	Text         string             `json:"justification,omitempty"`
	Coder        string             `json:"coder,omitempty"`
	CoderModel   string             `json:"coder_model,omitempty"`
	JudgingModel string             `json:"judging_model,omitempty"`
	Artifacts    *int               `json:"artifacts_count,omitempty"`
	Depth        int                `json:"depth,omitempty"`
	Paths        []string           `json:"paths,omitempty"`
	Command      string             `json:"command,omitempty"`
	ReturnCode   *int               `json:"returncode,omitempty"`
	OutputTail   string             `json:"output_tail,omitempty"`
	Commit       string             `json:"commit,omitempty"`
	Tree         string             `json:"tree,omitempty"`
	Branch       string             `json:"branch,omitempty"`
	*Halt
}

type verdictDetails struct {
	Validator     string            `json:"validator_id"`
	Severity      protocol.Severity `json:"severity"`
	Original      protocol.Severity `json:"severity_original,omitempty"`
	Justification string            `json:"justification"`
	Model         string            `json:"model,omitempty"`
}

// Log adds an event to the record, for the audit chain.
func (j *Job) Log(event string, details Details) {
	details.Op, details.Task = event, j.Task.ID
	data, _ := json.Marshal(details) // plain types
	j.mu.Lock()
	defer j.mu.Unlock()
	j.Record.Events = append(j.Record.Events, audit.Event{Type: event, At: time.Now(), Data: data})
}

func (j *Job) logVote(b *ballot, round *Round) {
	vote := Details{Phase: string(b.phase), Outcome: string(round.Decision.Action)}
	for _, result := range round.Results {
		verdict := verdictDetails{result.ValidatorID, result.Severity, result.OriginalSeverity, result.Justification, result.Model}
		vote.Invoked, vote.Results = append(vote.Invoked, result.ValidatorID), append(vote.Results, verdict)
		if result.OriginalSeverity != "" {
			j.Log("severity_cap_applied", Details{Validator: result.ValidatorID, Results: []verdictDetails{verdict}})
		}
	}
	for _, result := range round.TestResults() {
		j.logTests(b, result)
	}
	j.Log("validate", vote)
}

func (j *Job) logTests(b *ballot, result protocol.Result) {
	details := Details{Validator: result.ValidatorID, Commit: b.commit, Tree: b.tree, Outcome: testOutcome(result)}
	if len(result.Tests) == 0 {
		j.Log("verification_executed", details)
	}
	for _, test := range result.Tests {
		output := []rune(test.Output)
		details.Command, details.ReturnCode, details.OutputTail = test.Command, &test.ExitCode, string(output[max(0, len(output)-400):])
		j.Log("verification_executed", details)
	}
}
