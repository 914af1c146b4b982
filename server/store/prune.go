package store

import (
	"context"
	"encoding/json"
	"time"
)

// Prune clears what is older than a time: finished steps, spent keys, token
// counts, and the transcripts in runs. The runs and the audit chain stay.
// It works in small transactions, so that webhooks do not wait for it.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	for _, statement := range []string{
		`DELETE FROM steps WHERE (scope, name) IN (SELECT scope, name FROM steps WHERE created < $1 LIMIT 100)`,
		`DELETE FROM marks WHERE name IN (SELECT name FROM marks WHERE created < $1 LIMIT 1000)`,
		`DELETE FROM spend WHERE day = (SELECT MIN(day) FROM spend) AND day < CAST($1 AS BIGINT) / 86400000`,
	} {
		for more := true; more; {
			if err := s.write(ctx, s.relaxed, func(t *transaction) { more = t.exec(statement, before.UnixMilli()) }); err != nil {
				return err
			}
		}
	}
	for {
		runs, err := s.selectRuns(ctx, `trimmed = FALSE AND updated < $1 LIMIT 50`, before.UnixMilli())
		if len(runs) == 0 || err != nil {
			return err
		}
		if err := s.write(ctx, s.relaxed, func(t *transaction) { t.trim(runs, before) }); err != nil {
			return err
		}
	}
}

func (t *transaction) trim(runs []*Run, before time.Time) {
	for _, run := range runs {
		for i, attempt := range run.Record.Attempts {
			run.Record.Attempts[i].Steps, run.Record.Attempts[i].Diff = nil, ""
			for _, result := range attempt.Results {
				for j := range result.Tests {
					result.Tests[j].Output = ""
				}
			}
		}
		body, err := json.Marshal(run)
		t.fail(err)
		t.exec(`UPDATE runs SET trimmed = TRUE, body = $2 WHERE id = $1 AND updated < $3`, run.ID, body, before.UnixMilli())
	}
}
