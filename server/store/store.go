// Package store keeps the server's state in SQLite or, for several nodes, in
// PostgreSQL. Both run the same SQL.
package store

import (
	"context"
	"crypto/cipher"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"time"
)

// Errors that callers tell apart.
var (
	// ErrUnavailable is wrapped by every failure of the database. Trying again can help.
	ErrUnavailable = errors.New("the database is unavailable")
	// ErrNotFound is a run that does not exist.
	ErrNotFound = errors.New("no such run")
	// ErrNotOwner is a write for work that another worker holds.
	ErrNotOwner = errors.New("another worker holds this work")
)

// Store is an open database.
type Store struct {
	// A commit on db is on disk when it returns. A commit on relaxed survives
	// the death of the process, and reaches the disk with the next one on db; it
	// is for bookkeeping whose loss only makes work happen again.
	db, relaxed *sql.DB
	// writers admits SQLite's one writer in turn, where its own lock would make them sleep.
	writers chan struct{}
	inbox   inbox
	options Options
	node    string
	lock    *os.File
	cipher  cipher.AEAD
}

// Ping reports whether the database takes writes, which a full disk prevents.
func (s *Store) Ping(ctx context.Context) error {
	return s.exec(ctx, s.relaxed, `INSERT INTO marks (name, created) VALUES ('ping', $1)
		ON CONFLICT (name) DO UPDATE SET created = excluded.created`, time.Now().UnixMilli())
}

// transaction runs statements under one context. After the first failure the
// rest do nothing, and write reports it.
type transaction struct {
	ctx context.Context
	tx  *sql.Tx
	err error
}

// exec reports whether the statement changed a row.
func (t *transaction) exec(query string, args ...any) bool {
	if t.err != nil {
		return false
	}
	result, err := t.tx.ExecContext(t.ctx, query, args...)
	if t.err = failure(err); err != nil {
		return false
	}
	changed, _ := result.RowsAffected() // Neither driver fails here.
	return changed > 0
}

func (t *transaction) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (s *Store) write(ctx context.Context, db *sql.DB, statements func(*transaction)) error {
	select {
	case s.writers <- struct{}{}:
		defer func() { <-s.writers }()
	case <-ctx.Done():
		return failure(ctx.Err())
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return failure(err)
	}
	defer func() { _ = tx.Rollback() }()
	t := &transaction{ctx: ctx, tx: tx}
	if statements(t); t.err != nil {
		return t.err
	}
	return failure(tx.Commit())
}

func (s *Store) exec(ctx context.Context, db *sql.DB, query string, args ...any) error {
	return s.write(ctx, db, func(t *transaction) { t.exec(query, args...) })
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// collect returns a value for each row. columns says where in it the row goes.
func collect[T any](ctx context.Context, db querier, columns func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, failure(err)
	}
	defer rows.Close()
	var values []T
	for rows.Next() {
		var value T
		if err := rows.Scan(columns(&value)...); err != nil {
			return nil, failure(err)
		}
		values = append(values, value)
	}
	return values, failure(rows.Err())
}

// within is collect inside a transaction.
func within[T any](t *transaction, columns func(*T) []any, query string, args ...any) (values []T) {
	if t.err == nil {
		values, t.err = collect(t.ctx, t.tx, columns, query, args...)
	}
	return values
}

func single[T any](value *T) []any { return []any{value} }

func failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
