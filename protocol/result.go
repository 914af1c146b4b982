package protocol

// Severity is how strongly a validator or constraint objects.
type Severity string

// The severities, mildest first.
const (
	Pass    Severity = "pass"
	Warn    Severity = "warn"
	Blocker Severity = "blocker"
)

// Valid reports whether s is one of the three.
func (s Severity) Valid() bool { return s == Pass || s == Warn || s == Blocker }

// Compare is negative when s is milder than other, and positive when it is worse.
func (s Severity) Compare(other Severity) int { return s.rank() - other.rank() }

// rank orders severities. As a cap, none at all lets a blocker through.
func (s Severity) rank() int {
	switch s {
	case Pass:
		return 0
	case Warn:
		return 1
	default:
		return 2
	}
}

// Result is one validator's verdict.
type Result struct {
	ValidatorID   string    `json:"validator_id"`
	Severity      Severity  `json:"severity"`
	Justification string    `json:"justification"`
	Findings      []Finding `json:"findings,omitempty"`

	// Error marks a validator that produced no verdict. It counts as a blocker.
	Error bool `json:"error,omitempty"`
	// Skipped marks a pass for which nothing was checked.
	Skipped bool `json:"skipped,omitempty"`
	// Reused marks a verdict that came from the cache.
	Reused bool `json:"reused,omitempty"`
	// OriginalSeverity is the severity before an adjustment lowered it.
	OriginalSeverity  Severity       `json:"severity_original,omitempty"`
	ToolAccessMissing *MissingAccess `json:"tool_access_missing,omitempty"`

	Model string `json:"model,omitempty"`
	// Tokens is what the verdict cost when it was first given.
	Tokens int64 `json:"tokens,omitempty"`
	// Unread names the changed files that the judge could not read, and why.
	Unread []string  `json:"unread,omitempty"`
	Tests  []TestRun `json:"tests,omitempty"`
}

// Finding is an objection tied to a line of the new code.
type Finding struct {
	Path    string `json:"path"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	// Suggestion replaces the line.
	Suggestion string `json:"suggestion,omitempty"`
}

// MissingAccess is a criterion that a judge could not check with its tools.
type MissingAccess struct {
	Criterion  string `json:"criterion"`
	Capability string `json:"capability"`
}

// TestRun is one execution of a test command.
type TestRun struct {
	Command  string `json:"command"`
	ExitCode int    `json:"exit_code"`
	// Output is an excerpt, failure lines first.
	Output string `json:"output"`
	// Flaky marks a command that failed and then passed on the same tree.
	Flaky bool `json:"flaky,omitempty"`
}
