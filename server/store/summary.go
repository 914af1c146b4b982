package store

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

// Summary is what a list shows of a run. It is stored beside the run, whose
// diffs and transcripts would make lists slow.
type Summary struct {
	ID       string           `json:"id"`
	Host     string           `json:"host"`
	RepoID   string           `json:"repo_id"`
	Repo     string           `json:"repo"`
	Thread   providers.Thread `json:"thread"`
	IssueURL string           `json:"issue_url,omitempty"`
	Kind     string           `json:"kind"`
	Title    string           `json:"title"`
	Actor    string           `json:"actor"`
	State    State            `json:"state"`
	Outcome  string           `json:"outcome,omitempty"`
	Headline string           `json:"headline"`
	Change   string           `json:"change,omitempty"`
	Merged   bool             `json:"merged"`
	Tokens   int64            `json:"tokens"`
	Created  time.Time        `json:"created"`
	Updated  time.Time        `json:"updated"`
}

// Tally is a Summary with what statistics need.
type Tally struct {
	Summary
	// Lineage is shared by the runs of one kind that repeat each other's verdicts and tokens.
	Lineage string `json:"lineage,omitempty"`
	// Opened means that the run opened its change request.
	Opened bool `json:"opened,omitempty"`
	// These list validators by what they did in any round of the run.
	Judged     []string `json:"judged,omitempty"`
	Objected   []string `json:"objected,omitempty"`
	Overridden []string `json:"overridden,omitempty"`
}

// Summary describes the run briefly.
func (r *Run) Summary() Summary { return r.tally().Summary }

func (r *Run) tally() Tally {
	var request struct {
		Lineage string
		Issue   struct{ URL string }
	}
	_ = json.Unmarshal(r.Request, &request) // A run without these stands alone and links nowhere.
	record := &r.Record
	t := Tally{
		Summary: Summary{
			ID: r.ID, Host: r.Host, RepoID: r.Repo.ID, Repo: r.Repo.Path, Thread: r.Thread, IssueURL: request.Issue.URL,
			Kind: r.Kind, Title: r.Title, Actor: r.Actor.Login, State: r.State, Outcome: r.Outcome, Headline: r.headline(),
			Change: r.Change, Merged: r.Merged, Tokens: max(r.Tokens, record.Tokens()), Created: r.Created, Updated: r.Updated,
		},
		Lineage: request.Lineage,
		Opened:  record.Delivery != nil && record.Delivery.Change != nil && !record.Delivery.Added,
	}
	rounds := record.Rounds()
	for i := range len(record.Attempts) - 1 {
		rounds = append(rounds, &record.Attempts[i].Round)
	}
	for _, round := range rounds {
		for _, result := range round.Results {
			judged := !result.Error && !result.Skipped
			noteIf(judged, &t.Judged, result.ValidatorID)
			noteIf(judged && (result.Severity != protocol.Pass || result.OriginalSeverity != ""), &t.Objected, result.ValidatorID)
			noteIf(judged && record.SignatureOn(round.WarningOf(result)) != nil, &t.Overridden, result.ValidatorID)
		}
	}
	return t
}

func noteIf(happened bool, names *[]string, name string) {
	if happened && !slices.Contains(*names, name) {
		*names = append(*names, name)
	}
}

func (r *Run) headline() string {
	switch kind := engine.Kind(r.Kind); {
	case r.Outcome == "continued":
		return "A later run took this one up"
	case r.Record.Passed() && kind != engine.Implementation && kind != engine.TaskVote && kind != engine.Review:
		return "Answered in a comment"
	}
	return report.Headline(&r.Record)
}

// Tallies lists runs briefly, newest first.
func (s *Store) Tallies(ctx context.Context, filter Filter) ([]Tally, error) {
	where, args := filter.clauses()
	if len(filter.RepoIDs) > 0 && filter.Limit > 0 {
		newest, err := s.newestAmong(ctx, filter)
		if len(newest) == 0 || err != nil {
			return nil, err
		}
		args = nil
		where = "seq IN (" + bind(&args, newest...) + ") ORDER BY seq DESC"
	}
	return collect(ctx, s.db, tallyColumns, `SELECT summary, state FROM runs WHERE `+where, args...)
}

// newestAmong asks each repository's index in turn. Asked for all at once,
// SQLite sorts every run that they have.
func (s *Store) newestAmong(ctx context.Context, filter Filter) (newest []int64, err error) {
	one := filter
	for _, id := range filter.RepoIDs {
		one.RepoIDs = []string{id}
		where, args := one.clauses()
		found, err := collect(ctx, s.db, single[int64], `SELECT seq FROM runs WHERE `+where, args...)
		if err != nil {
			return nil, err
		}
		newest = append(newest, found...)
	}
	slices.Sort(newest)
	return newest[max(0, len(newest)-filter.Limit):], nil
}

// LatestRuns returns the latest run of each of a host's repositories, newest first.
func (s *Store) LatestRuns(ctx context.Context, host string) ([]Tally, error) {
	// This hops through the index from one repository to the next, where GROUP BY would read all of it.
	return collect(ctx, s.db, tallyColumns, `WITH RECURSIVE repos (id) AS (
			SELECT MIN(repo) FROM runs WHERE host = $1
			UNION ALL
			SELECT (SELECT MIN(repo) FROM runs WHERE host = $1 AND repo > repos.id) FROM repos WHERE id IS NOT NULL)
		SELECT summary, state FROM runs
		WHERE seq IN (SELECT (SELECT seq FROM runs WHERE host = $1 AND repo = repos.id ORDER BY seq DESC LIMIT 1) FROM repos)
		ORDER BY seq DESC`, host)
}

func tallyColumns(t *Tally) []any { return []any{fromJSON{t}, &t.State} }
