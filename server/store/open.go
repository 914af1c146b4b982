package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	_ "modernc.org/sqlite" // The driver named "sqlite".

	"github.com/snodo-bot/snodo-bot/extensions"
)

// The files in the data folder that a backup holds.
const (
	databaseFile = "snodo.db"
	keyFile      = "secret.key"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Options say where the state is.
type Options struct {
	// Dir is the data folder, which only one process may use.
	Dir string
	// URL is a PostgreSQL database. Empty means SQLite in Dir.
	URL string
	// SecretKey encrypts stored secrets. Empty means a generated key in Dir.
	SecretKey string
	// Spent, if set, hears of each model call that a Meter records.
	Spent func(model string, usage extensions.Usage)
}

// Open opens the database and migrates it.
func Open(ctx context.Context, options Options) (*Store, error) {
	s := &Store{options: options}
	for _, step := range []func(context.Context) error{s.lockFolder, s.connect, s.migrate, s.loadKey} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// Close releases the database and the data folder.
func (s *Store) Close() (err error) {
	if s.db != nil {
		err = errors.Join(s.db.Close(), s.relaxed.Close())
	}
	if s.lock != nil {
		// Closing alone would leave the lock with any child that is between fork and exec.
		err = errors.Join(err, syscall.Flock(int(s.lock.Fd()), syscall.LOCK_UN), s.lock.Close())
	}
	return err
}

// Shared reports whether other nodes may be using the database.
func (s *Store) Shared() bool { return s.options.URL != "" }

// Node names this server. The name lasts across restarts on one data folder.
func (s *Store) Node() string { return s.node }

// Source is what another library needs to keep its tables in the same
// database: a PostgreSQL URL, or else an SQLite handle for the caller to close.
func (s *Store) Source() (postgres string, sqlite *sql.DB) {
	if s.Shared() {
		return s.options.URL, nil
	}
	return "", openSQLite(s.options.Dir, "NORMAL", 2)
}

func (s *Store) lockFolder(context.Context) (err error) {
	if err = os.MkdirAll(s.options.Dir, 0o700); err == nil {
		s.lock, err = os.OpenFile(filepath.Join(s.options.Dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	}
	if err != nil {
		return fmt.Errorf("SNODO_DATA_DIR must be a folder that the server can write to: %w", err)
	}
	if err := syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("another snodo-bot is using %s: stop it, or give each node its own SNODO_DATA_DIR and one SNODO_DATABASE_URL (%w)", s.options.Dir, err)
	}
	return nil
}

func (s *Store) connect(context.Context) error {
	if !s.Shared() {
		// SQLite would let everyone read a file that it made.
		file, err := os.OpenFile(filepath.Join(s.options.Dir, databaseFile), os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		s.db, s.relaxed = openSQLite(s.options.Dir, "FULL", 4), openSQLite(s.options.Dir, "NORMAL", 1)
		s.node, s.writers = "local", make(chan struct{}, 1)
		return file.Close()
	}
	const connections = 12
	settings, err := pgx.ParseConfig(s.options.URL)
	if err != nil {
		return fmt.Errorf("SNODO_DATABASE_URL: %w", err)
	}
	// A node that freezes inside a transaction must not keep its locks.
	s.db = stdlib.OpenDB(*settings, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '10s'`)
		return err
	}))
	s.db.SetMaxOpenConns(connections)
	s.db.SetMaxIdleConns(connections)
	s.relaxed, s.writers = s.db, make(chan struct{}, connections-2)
	// The host's name tells apart machines that were cloned with their data folder.
	hostname, _ := os.Hostname()
	id, err := s.randomFile("node")
	s.node = fmt.Sprintf("%s-%.12s", hostname, id)
	return err
}

func openSQLite(dir, synchronous string, connections int) *sql.DB {
	source := url.URL{Scheme: "file", OmitHost: true, Path: filepath.Join(dir, databaseFile), RawQuery: url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(" + synchronous + ")", "foreign_keys(ON)", "journal_size_limit(67108864)"},
	}.Encode()}
	db, _ := sql.Open("sqlite", source.String()) // Only an unknown driver fails here.
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

func (s *Store) migrate(ctx context.Context) error {
	dialect, serial := goose.DialectSQLite3, "INTEGER PRIMARY KEY AUTOINCREMENT"
	options := []goose.ProviderOption{goose.WithDisableGlobalRegistry(true)}
	if s.Shared() {
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
		if err != nil {
			return err
		}
		dialect, serial, options = goose.DialectPostgres, "BIGSERIAL PRIMARY KEY", append(options, goose.WithSessionLocker(locker))
	}
	files, _ := fs.Glob(migrations, "migrations/*.sql")
	for i, file := range files {
		up := &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			text, _ := migrations.ReadFile(file)
			_, err := tx.ExecContext(ctx, strings.ReplaceAll(string(text), "SERIAL_KEY", serial))
			return err
		}}
		options = append(options, goose.WithGoMigrations(goose.NewGoMigration(int64(i+1), up, nil)))
	}
	provider, err := goose.NewProvider(dialect, s.db, nil, options...)
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return failure(err)
}

// randomFile returns the text of a file in the data folder, and makes it up the first time.
func (s *Store) randomFile(name string) (string, error) {
	path := filepath.Join(s.options.Dir, name)
	text, err := os.ReadFile(path)
	if len(text) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(text)), err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_SYNC, 0o600)
	if err != nil {
		return "", err
	}
	random := rand.Text() + rand.Text()
	_, err = file.WriteString(random + "\n")
	return random, errors.Join(err, file.Close())
}

// Backup copies the SQLite database and the generated key from a data folder,
// which may be in use, to a new folder that can take its place.
func Backup(ctx context.Context, dir, target string) error {
	if _, err := os.Stat(filepath.Join(dir, databaseFile)); err != nil {
		return fmt.Errorf("no SQLite database to back up (for PostgreSQL, use pg_dump): %w", err)
	}
	if err := os.Mkdir(target, 0o700); err != nil {
		return fmt.Errorf("a backup needs a new folder: %w", err)
	}
	db := openSQLite(dir, "FULL", 1)
	defer db.Close()
	if _, err := db.ExecContext(ctx, `VACUUM INTO $1`, filepath.Join(target, databaseFile)); err != nil {
		return failure(err)
	}
	key, err := os.ReadFile(filepath.Join(dir, keyFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(target, keyFile), key, 0o600)
}
