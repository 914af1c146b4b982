package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/snodo-bot/snodo-bot/engine/audit"
)

// AppendAudit adds a run's events, from its first, to the project's chain. An
// event already there with the same position, type and data is not added again.
// The head is the hash of the run's last entry, so a replay gets the same one.
func (s *Store) AppendAudit(ctx context.Context, project, runID string, events []audit.Event) (head string, err error) {
	err = s.write(ctx, s.db, func(t *transaction) {
		t.fence()
		if s.Shared() {
			t.exec(`SELECT pg_advisory_xact_lock(hashtext($1))`, project)
		}
		known := within(t, single[string], `SELECT digest FROM audit WHERE run = $1 AND project = $2`, runID, project)
		var last *audit.Entry
		for _, entry := range within(t, entryColumn, `SELECT entry FROM audit WHERE project = $1 ORDER BY sequence DESC LIMIT 1`, project) {
			last, head = &entry, entry.EventHash
		}
		for position, event := range events {
			digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%d %q %s", position, event.Type, event.Data)))
			if slices.Contains(known, digest) {
				continue
			}
			entry, err := audit.Append(last, project, event)
			t.fail(err)
			line, err := json.Marshal(entry)
			t.fail(err)
			t.exec(`INSERT INTO audit (project, sequence, run, digest, entry) VALUES ($1, $2, $3, $4, $5)`, project, entry.Sequence, runID, digest, line)
			last = &entry
		}
		for _, entry := range within(t, entryColumn, `SELECT entry FROM audit WHERE run = $1 AND project = $2 ORDER BY sequence DESC LIMIT 1`, runID, project) {
			head = entry.EventHash
		}
	})
	return head, err
}

// Audit returns a run's entries in order.
func (s *Store) Audit(ctx context.Context, runID string) ([]audit.Entry, error) {
	return collect(ctx, s.db, entryColumn, `SELECT entry FROM audit WHERE run = $1 ORDER BY project, sequence`, runID)
}

// AuditProject names the chain that holds a run's entries, if it has any.
func (s *Store) AuditProject(ctx context.Context, runID string) (string, error) {
	projects, err := collect(ctx, s.db, single[string], `SELECT project FROM audit WHERE run = $1 LIMIT 1`, runID)
	return cmp.Or(projects...), err
}

// AuditIsShared reports whether a chain also holds the runs of another
// repository than the run's, as it does once a name has changed hands.
func (s *Store) AuditIsShared(ctx context.Context, project string, run *Run) (bool, error) {
	others, err := collect(ctx, s.db, single[string], `SELECT run FROM audit JOIN runs ON id = run
		WHERE project = $1 AND (host <> $2 OR repo <> $3) LIMIT 1`, project, run.Host, run.Repo.ID)
	return len(others) > 0, err
}

// ExportAudit writes a project's whole chain in the form that audit.Verify reads.
func (s *Store) ExportAudit(ctx context.Context, project string, w io.Writer) error {
	// It reads a page at a time, so that a slow reader holds no connection.
	for after := int64(-1); ; {
		page, err := collect(ctx, s.db, entryColumn, `SELECT entry FROM audit WHERE project = $1 AND sequence > $2 ORDER BY sequence LIMIT 500`, project, after)
		if len(page) == 0 || err != nil {
			return err
		}
		for _, entry := range page {
			if err := json.NewEncoder(w).Encode(entry); err != nil {
				return err
			}
			after = entry.Sequence
		}
	}
}

func entryColumn(entry *audit.Entry) []any { return []any{fromJSON{entry}} }
