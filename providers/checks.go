package providers

import "context"

// Checks sets the bot's check on a commit. The latest call wins, and
// repeating one is harmless.
type Checks interface {
	SetCheck(ctx context.Context, check Check) error
}

// Check is the state of the gate on one commit.
type Check struct {
	Head string
	// Branch is the branch that holds Head, if it is known.
	Branch string
	State  CheckState
	// Title is one line of plain text; Summary is Markdown, where the host shows it.
	Title, Summary string
	URL            string
}

// CheckState is the state of a check. Only CheckPassed lets a change merge.
type CheckState string

// The states of a check. CheckWaiting needs a person.
const (
	CheckRunning CheckState = "running"
	CheckWaiting CheckState = "waiting"
	CheckPassed  CheckState = "passed"
	CheckFailed  CheckState = "failed"
)

// CI reads the host's own checks. The bot's check is never among them.
type CI interface {
	// CIJobs returns the latest run of each check on the commit.
	CIJobs(ctx context.Context, commit string) ([]CIJob, error)
	// CILog returns at most the last MaxCILog bytes of a job's log, or what the
	// check says of itself where the host keeps no log.
	CILog(ctx context.Context, job CIJob) (string, error)
}

// MaxCILog bounds a job's log. Failures are at its end.
const MaxCILog = 64 << 10

// CIJob is one of the host's checks. Its State is CheckWaiting when it ended
// with no verdict, having been skipped or cancelled.
type CIJob struct {
	ID    string     `json:"id"`
	Name  string     `json:"name"`
	State CheckState `json:"state"`
	URL   string     `json:"url,omitempty"`
}
