// Package storetest gives tests an empty database of each kind.
package storetest

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/server/store"
)

// Each runs a test on SQLite and on PostgreSQL, in parallel with others.
func Each(t *testing.T, test func(*testing.T, store.Options)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { test(t, store.Options{Dir: t.TempDir()}) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// Postgres makes a database for one test on the server at SNODO_TEST_POSTGRES_URL.
// Another node is the same options with another Dir.
func Postgres(t testing.TB) store.Options {
	server := testenv.Variable(t, "SNODO_TEST_POSTGRES_URL")
	address, err := url.Parse(server)
	require.NoError(t, err)
	name := "snodo_" + strings.ToLower(rand.Text())
	admin := func(statement string) {
		conn, err := pgx.Connect(context.Background(), server)
		require.NoError(t, err)
		defer conn.Close(context.Background())
		_, err = conn.Exec(context.Background(), statement)
		require.NoError(t, err)
	}
	admin("CREATE DATABASE " + name)
	t.Cleanup(func() { admin("DROP DATABASE " + name + " WITH (FORCE)") })
	address.Path = "/" + name
	return store.Options{Dir: t.TempDir(), URL: address.String(), SecretKey: "the key that test nodes share"}
}

// Open opens a store until the test ends.
func Open(t testing.TB, options store.Options) *store.Store {
	s, err := store.Open(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}
