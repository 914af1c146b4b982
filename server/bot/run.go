package bot

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/store"
)

// The kinds of run.
const (
	kindTask   = string(engine.Implementation)
	kindVote   = string(engine.TaskVote)
	kindReview = string(engine.Review)
	kindMerge  = "merge"
	kindInit   = "init"
	kindReady  = "ready"
)

// clockSkew allows for hosts that give times in whole seconds, by their own clocks.
const clockSkew = 2 * time.Second

// run is a stored run with its request decoded.
type run struct {
	*store.Run
	request
}

// request is what a run was asked, and what it fixed when it began.
type request struct {
	// Lineage is the engine's job id. A run that continues another shares it.
	Lineage string `json:"lineage"`
	// Marker names the run's comment, which a continuation takes over too.
	Marker string    `json:"marker"`
	At     time.Time `json:"at"`
	// Unasked runs were started by a push or by CI, and speak only when they must.
	Unasked bool   `json:"unasked,omitempty"`
	Label   string `json:"label,omitempty"`

	Issue    providers.Issue `json:"issue,omitzero"`
	Guidance []string        `json:"guidance,omitempty"`
	Mode     string          `json:"mode,omitempty"`
	LastMode string          `json:"last_mode,omitempty"`
	Module   string          `json:"module,omitempty"`
	// Target is the branch that the change is for.
	Target     string `json:"target,omitempty"`
	FromChange string `json:"from_change,omitempty"`
	Template   string `json:"template,omitempty"`
	// Seen is the change request's head when the command was given.
	Seen string `json:"seen,omitempty"`
	// Inline lists the threads in which the command was given.
	Inline []string `json:"inline,omitempty"`
	// Commanders are whoever asked for the work, and then all who steered it.
	Commanders []providers.User `json:"commanders,omitempty"`

	Kept       engine.Kept                `json:"kept,omitzero"`
	Signatures []engine.Signature         `json:"signatures,omitempty"`
	HostTests  map[string]engine.HostTest `json:"host_tests,omitempty"`
	Failures   int                        `json:"failures,omitempty"`
	Retry      bool                       `json:"retry,omitempty"`
	Repair     bool                       `json:"repair,omitempty"`
	// MergeWhenPassed marks a tested change that the protocol wants merged.
	MergeWhenPassed bool `json:"merge_when_passed,omitempty"`
	// MergeQueue marks the review of a merge queue's commit, not of a change request's head.
	MergeQueue bool `json:"merge_queue,omitempty"`
	// NoCI marks a run that ended because the CI that it waited for gave no result.
	NoCI bool `json:"no_ci,omitempty"`
	// Before is what was decided about the task whose commit is under review.
	Before audit.Receipt `json:"before,omitzero"`
	// Opened is the change request that the bot has just opened, which nobody has discussed yet.
	Opened *providers.ChangeRequest `json:"opened,omitempty"`

	// Start is fixed at the first execution, so that later ones find the same steps.
	Start *start `json:"start,omitempty"`
	// Terms are the protocol's at the latest execution, for events that read no protocol.
	Terms terms `json:"terms,omitzero"`
	// Undelivered counts the deliveries that failed.
	Undelivered int `json:"undelivered,omitempty"`
	// Swept means that the run's branch is gone, or no longer the bot's.
	Swept bool `json:"swept,omitempty"`
	// Spent is the time that executions before a restart took.
	Spent time.Duration `json:"spent,omitempty"`
}

// start is the task and the commits that a run works on.
type start struct {
	Task extensions.Task `json:"task"`
	Base string          `json:"base"`
	Head string          `json:"head"`
	// Threads are the inline threads that the task includes.
	Threads []string `json:"threads,omitempty"`
}

type terms struct {
	protocol.BotSettings
	HasReviewMode bool `json:"has_review_mode"`
	BranchTTLDays int  `json:"branch_ttl_days"`
}

func decode(stored *store.Run) (*run, error) {
	r := &run{Run: stored}
	return r, json.Unmarshal(stored.Request, &r.request)
}

func (r *run) encode() (stored *store.Run, err error) {
	r.Request, err = json.Marshal(r.request)
	return r.Run, err
}

func (b *Bot) save(ctx context.Context, r *run) error {
	stored, err := r.encode()
	if err != nil {
		return err
	}
	return b.Store.SaveRun(ctx, stored)
}

// decided reports whether the outcome is known, though it may not be published yet.
func (r *run) decided() bool { return r.Record.Stage == engine.Done }

func (r *run) active() bool {
	return r.State == store.Queued || r.State == store.Running && !r.decided()
}

// decidedBy reports whether a person who wrote at that time could have seen the outcome.
func (r *run) decidedBy(written time.Time) bool {
	return r.decided() && !r.Record.Started.Add(r.Record.Elapsed).After(written.Add(clockSkew))
}

// runs finds this repository's runs of the given kinds, newest first.
func (s *site) runs(ctx context.Context, filter store.Filter, kinds ...string) (runs []*run, err error) {
	filter.Host, filter.RepoID, filter.Limit = s.hostName, s.ref.ID, cmp.Or(filter.Limit, 200)
	stored, err := s.Store.Runs(ctx, filter)
	for i := 0; i < len(stored) && err == nil; i++ {
		if len(kinds) == 0 || slices.Contains(kinds, stored[i].Kind) {
			var r *run
			r, err = decode(stored[i])
			runs = append(runs, r)
		}
	}
	return runs, err
}

// runsOn finds a thread's runs. Those of a change request include the issue's run that opened it.
func (s *site) runsOn(ctx context.Context, thread providers.Thread, kinds ...string) ([]*run, error) {
	runs, err := s.runs(ctx, store.Filter{Thread: thread}, kinds...)
	if err != nil || !thread.Change {
		return runs, err
	}
	openers, err := s.runs(ctx, store.Filter{Change: thread.ID, Kind: kindTask}, kinds...)
	runs = append(runs, slices.DeleteFunc(openers, func(r *run) bool { return r.Thread == thread })...)
	slices.SortStableFunc(runs, func(a, b *run) int { return b.Created.Compare(a.Created) })
	return runs, err
}

// first returns the first run that matches, or nil.
func first(runs []*run, matches func(*run) bool) *run {
	if i := slices.IndexFunc(runs, matches); i >= 0 {
		return runs[i]
	}
	return nil
}

// newRun is a run of the event's own. Handling the event again gives the same id.
func (c call) newRun(kind, title string) *run {
	id := key(c.hostName, c.ref.ID, c.Key, kind)
	r := &run{
		Run:     &store.Run{ID: id, Host: c.hostName, Repo: c.ref, Thread: c.Thread, Kind: kind, Title: title, Actor: c.Actor},
		request: request{Lineage: id, Marker: id, At: c.At, Commanders: []providers.User{c.Actor}},
	}
	if c.Thread.Change {
		r.Change = c.Thread.ID
	}
	return r
}

// started reports whether the run is the event's own, from an earlier try at handling it.
func (c call) started(r *run) bool { return r.ID == c.newRun(r.Kind, "").ID }

// continuation takes a run up where it waits, with its steps and its comment.
func (c call) continuation(waiting *run) *run {
	next := c.newRun(waiting.Kind, waiting.Title)
	next.request, next.Thread, next.CommentID = waiting.request, waiting.Thread, waiting.CommentID
	next.Change, next.Branch, next.Head = waiting.Change, waiting.Branch, waiting.Head
	next.Commanders = append(slices.Clone(waiting.Commanders), c.Actor)
	next.Retry, next.NoCI, next.Spent, next.Undelivered, next.Opened = false, false, 0, 0, nil
	return next
}

// resume starts a continuation, whose comment may be in another thread than the command.
func (c call) resume(ctx context.Context, next *run) error {
	if err := c.start(ctx, next); err != nil || next.Thread == c.Thread {
		return err
	}
	return c.reply(ctx, "Continuing; the report is on #%s.", next.Thread.ID)
}

// start queues a run, and says so if it has to wait.
func (s *site) start(ctx context.Context, r *run) error {
	stored, err := r.encode()
	if err != nil {
		return err
	}
	waits, err := s.Queue.Start(ctx, stored)
	if allowance, limited := s.host.(providers.Allowance); err != nil || !waits || r.Unasked || limited && allowance.Low() {
		return err
	}
	// The run's own comment takes this one's place, and must not be overwritten by it.
	unlock := s.lock(r.Marker)
	defer unlock()
	if now, err := s.Store.Run(ctx, r.ID); err == nil && now.State == store.Queued {
		optional(ctx, "say that the run is queued", s.show(ctx, r, report.Status(&engine.Record{}, s.pageOf(r))))
	}
	return nil
}

// waits reports whether the run has stopped for a person or for CI.
func (r *run) waits() bool {
	return r.State != store.Done && r.decided() && (r.Record.Escalated() || r.Record.AwaitsCI)
}

// succeededBy reports whether the other run takes this one's place. A new task
// does so only once it has pushed, so that a mistyped command costs nothing.
func (r *run) succeededBy(other *run) bool {
	later := other.ID != r.ID && other.Kind == r.Kind && other.Thread == r.Thread && !other.Created.Before(r.Created)
	pushed := other.Record.Delivery != nil && other.Record.Delivery.Pushed
	return later && (r.Kind != kindTask || other.Lineage == r.Lineage || other.Retry || pushed)
}

// current leaves out the runs whose place another has taken.
func current(runs []*run) []*run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return first(runs, r.succeededBy) != nil })
}
