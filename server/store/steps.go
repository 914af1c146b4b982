package store

import (
	"context"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
)

// Steps keeps the finished steps of one scope, which is a repository.
func (s *Store) Steps(scope string) engine.Steps { return steps{s, scope} }

type steps struct {
	store *Store
	scope string
}

func (s steps) Load(ctx context.Context, key string) ([]byte, error) {
	results, err := collect(ctx, s.store.db, single[[]byte], `SELECT result FROM steps WHERE scope = $1 AND name = $2`, s.scope, key)
	if len(results) == 0 {
		return nil, err
	}
	return notNil(results[0]), err
}

func (s steps) Save(ctx context.Context, key string, result []byte) error {
	return s.store.write(ctx, s.store.db, func(t *transaction) {
		t.fence()
		// A run that finishes a new step is not stuck, whatever befell it before.
		t.exec(`UPDATE jobs SET crashes = 0, failures = 0 WHERE claim = $1
			AND NOT EXISTS (SELECT 1 FROM steps WHERE scope = $2 AND name = $3)`, claimOf(ctx), s.scope, key)
		t.exec(`INSERT INTO steps (scope, name, created, result) VALUES ($1, $2, $3, $4)
			ON CONFLICT (scope, name) DO UPDATE SET created = excluded.created, result = excluded.result`,
			s.scope, key, time.Now().UnixMilli(), notNil(result))
	})
}

// notNil keeps an empty value apart from a missing one.
func notNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// Once reports whether the key is new, on any node. Keys age out with old runs.
func (s *Store) Once(ctx context.Context, key string) (first bool, err error) {
	err = s.write(ctx, s.db, func(t *transaction) { first = t.mark("once/" + key) })
	return first && err == nil, err
}

func (t *transaction) mark(name string) bool {
	return t.exec(`INSERT INTO marks (name, created) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, time.Now().UnixMilli())
}

// Cursor is how far something has been read.
type Cursor struct{ Began, Reached time.Time }

// Cursor returns the named cursor. A new one begins now.
func (s *Store) Cursor(ctx context.Context, name string) (cursor Cursor, err error) {
	err = s.write(ctx, s.db, func(t *transaction) {
		t.exec(`INSERT INTO cursors (name, began, reached) VALUES ($1, $2, $2) ON CONFLICT DO NOTHING`, name, time.Now().UnixMilli())
		for _, row := range within(t, pair, `SELECT began, reached FROM cursors WHERE name = $1`, name) {
			cursor = Cursor{time.UnixMilli(row[0]), time.UnixMilli(row[1])}
		}
	})
	return cursor, err
}

// Advance moves a cursor forward, and never back.
func (s *Store) Advance(ctx context.Context, name string, to time.Time) error {
	return s.exec(ctx, s.relaxed, `UPDATE cursors SET reached = $2 WHERE name = $1 AND reached < $2`, name, to.UnixMilli())
}

func pair(row *[2]int64) []any { return []any{&row[0], &row[1]} }
