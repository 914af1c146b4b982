package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/providers"
)

// Run is one request to the bot and what came of it.
type Run struct {
	ID     string            `json:"id"`
	Host   string            `json:"host"`
	Repo   providers.RepoRef `json:"repo"`
	Thread providers.Thread  `json:"thread"`
	Kind   string            `json:"kind"`
	Title  string            `json:"title"`
	Actor  providers.User    `json:"actor"`
	State  State             `json:"state"`
	// Outcome is one word, set by the bot.
	Outcome string `json:"outcome,omitempty"`
	// Change, Branch and Head are what the run produced or reviewed.
	Change    string `json:"change,omitempty"`
	Branch    string `json:"branch,omitempty"`
	Head      string `json:"head,omitempty"`
	CommentID string `json:"comment_id,omitempty"`
	// Request is the bot's own note of what was asked.
	Request json.RawMessage `json:"request,omitempty"`
	Record  engine.Record   `json:"record"`
	Receipt []byte          `json:"receipt,omitempty"`
	Merged  bool            `json:"merged,omitempty"`
	Tokens  int64           `json:"tokens"`
	// Created and Updated are set by the store.
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
}

// State is where a run is in its life.
type State string

// The states. A Waiting run waits for a person or for CI, and holds no worker.
const (
	Queued  State = "queued"
	Running State = "running"
	Waiting State = "waiting"
	Done    State = "done"
)

// Filter picks runs. A field left empty matches all.
type Filter struct {
	Host, RepoID       string
	Thread             providers.Thread
	Change, Head, Kind string
	Outcome            string
	States             []State
	// RepoIDs allows any of several repositories.
	RepoIDs []string
	// Before is the ID of the last run of the previous page.
	Before string
	Limit  int
}

// SaveRun inserts or replaces a run. It fails with ErrNotOwner if the work
// behind ctx has lost its claim, or if other work is executing the run.
func (s *Store) SaveRun(ctx context.Context, run *Run) error {
	return s.write(ctx, s.db, func(t *transaction) {
		t.fence()
		// The update locks the row, so that no claim slips in before the commit.
		for _, claim := range within(t, single[string], `UPDATE jobs SET due = due WHERE run = $1 RETURNING COALESCE(claim, '')`, run.ID) {
			if claim != "" && claim != claimOf(ctx) {
				t.fail(ErrNotOwner)
			}
		}
		t.putRun(run, `UPDATE SET kind = excluded.kind, state = excluded.state, change_id = excluded.change_id,
			head = excluded.head, updated = excluded.updated, trimmed = FALSE,
			outcome = excluded.outcome, summary = excluded.summary, body = excluded.body`)
	})
}

func (t *transaction) putRun(run *Run, onConflict string) bool {
	run.Updated = time.Now().UTC().Truncate(time.Millisecond)
	if run.Created.IsZero() {
		run.Created = run.Updated
	}
	body, err := json.Marshal(run)
	t.fail(err)
	summary, err := json.Marshal(run.tally())
	t.fail(err)
	return t.exec(`INSERT INTO runs (id, host, repo, thread, kind, state, change_id, head, updated, trimmed, outcome, summary, body)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, FALSE, $10, $11, $12) ON CONFLICT (id) DO `+onConflict,
		run.ID, run.Host, run.Repo.ID, threadKey(run.Thread), run.Kind, run.State, run.Change, run.Head, run.Updated.UnixMilli(), run.Outcome, summary, body)
}

// Run returns one run, or ErrNotFound.
func (s *Store) Run(ctx context.Context, id string) (*Run, error) {
	runs, err := s.selectRuns(ctx, `id = $1`, id)
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		return nil, ErrNotFound
	}
	return runs[0], nil
}

// Runs lists runs, newest first.
func (s *Store) Runs(ctx context.Context, filter Filter) ([]*Run, error) {
	where, args := filter.clauses()
	return s.selectRuns(ctx, where, args...)
}

// clauses is what follows WHERE.
func (filter Filter) clauses() (where string, args arguments) {
	where = "TRUE"
	for _, test := range [][2]string{
		{"host = %s", filter.Host}, {"repo = %s", filter.RepoID}, {"thread = %s", threadKey(filter.Thread)},
		{"change_id = %s", filter.Change}, {"head = %s", filter.Head}, {"kind = %s", filter.Kind},
		{"outcome = %s", filter.Outcome}, {"seq < (SELECT seq FROM runs WHERE id = %s)", filter.Before},
	} {
		if test[1] != "" {
			where += " AND " + fmt.Sprintf(test[0], bind(&args, test[1]))
		}
	}
	if len(filter.States) > 0 {
		where += " AND state IN (" + bind(&args, filter.States...) + ")"
	}
	if len(filter.RepoIDs) > 0 {
		where += " AND repo IN (" + bind(&args, filter.RepoIDs...) + ")"
	}
	where += " ORDER BY seq DESC"
	if filter.Limit > 0 {
		where += " LIMIT " + bind(&args, filter.Limit)
	}
	return where, args
}

func (s *Store) selectRuns(ctx context.Context, where string, args ...any) ([]*Run, error) {
	// The queue changes the state's column alone, so that is read last and wins.
	return collect(ctx, s.db, func(run **Run) []any {
		*run = &Run{}
		return []any{fromJSON{*run}, &(*run).State}
	}, `SELECT body, state FROM runs WHERE `+where, args...)
}

func threadKey(thread providers.Thread) string {
	if thread.Change {
		return "!" + thread.ID
	}
	return thread.ID
}

type arguments []any

// bind adds values to a query's arguments and returns their placeholders.
func bind[T any](args *arguments, values ...T) string {
	marks := make([]string, len(values))
	for i, value := range values {
		*args = append(*args, value)
		marks[i] = "$" + strconv.Itoa(len(*args))
	}
	return strings.Join(marks, ", ")
}

// fromJSON scans a column of JSON, which may be NULL, into a value.
type fromJSON struct{ into any }

func (f fromJSON) Scan(column any) error {
	if text, ok := column.([]byte); ok {
		return json.Unmarshal(text, f.into)
	}
	return nil
}
