package store_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/store"
	"github.com/snodo-bot/snodo-bot/server/store/storetest"
)

func stored(name string) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(filepath.Join("testdata", name))))))))
}

// The files are an SQLite database and the output of pg_dump --inserts, both of
// the first schema. They are never made again: every later build must read them.
func TestTheFirstSchemaStillOpens(t *testing.T) {
	storetest.Each(t, func(t *testing.T, options store.Options) {
		ctx := t.Context()
		if options.SecretKey = "the key that test nodes share"; options.URL == "" {
			require.NoError(t, os.WriteFile(filepath.Join(options.Dir, "snodo.db"), stored("v1.sqlite.gz"), 0o600))
		} else {
			conn := must(pgx.Connect(ctx, options.URL))
			must(conn.Exec(ctx, string(stored("v1.postgres.gz"))))
			require.NoError(t, conn.Close(ctx))
		}
		s := storetest.Open(t, options)
		assert.Equal(t, "Add a greeting", must(s.Run(ctx, "old")).Title)
		assert.Equal(t, "acme/*", must(s.Settings(ctx))["SNODO_ALLOW"])
		assert.Equal(t, "pass", string(must(s.Steps("forge/1").Load(ctx, "verdict"))))
		assert.False(t, must(s.AddEvent(ctx, providers.Event{Host: "forge", Key: "old"})))
		assert.Equal(t, "old", must(s.Claim(ctx, must(s.Candidates(ctx, store.Workers))[0].Seq, "workflow", time.Minute)).RunID)
		assert.Equal(t, providers.Labeled, must(s.Claim(ctx, must(s.Candidates(ctx, store.Quick))[0].Seq, "", time.Minute)).Event.Kind)

		head := must(s.AppendAudit(ctx, "forge/1", "new", []audit.Event{{Type: "started", At: time.Now(), Data: []byte(`{}`)}}))
		var chain bytes.Buffer
		require.NoError(t, s.ExportAudit(ctx, "forge/1", &chain))
		assert.Equal(t, head, must(audit.Verify(&chain)).EventHash)
	})
}

func BenchmarkRunsAmong100000(b *testing.B) {
	s := storetest.Open(b, store.Options{Dir: b.TempDir()})
	_, db := s.Source()
	defer db.Close()
	must(db.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
		INSERT INTO runs (id, host, repo, thread, kind, state, change_id, head, updated, trimmed, body)
		SELECT i, 'h', i % 2, i, 'run', IIF(i < 50, 'waiting', 'done'), i, i, 0, FALSE, CAST('{}' AS BLOB) FROM n`))
	unfinished := []store.State{store.Queued, store.Running, store.Waiting}
	for name, filter := range map[string]store.Filter{
		"newest": {}, "page": {Before: "500"}, "host": {Host: "h"}, "repo": {Host: "h", RepoID: "1"},
		"unfinished": {States: unfinished}, "ended": {States: []store.State{store.Waiting, store.Done}},
		"unfinished in repo": {Host: "h", RepoID: "1", States: unfinished},
		"thread":             {Host: "h", RepoID: "1", Thread: providers.Thread{ID: "7"}, States: unfinished},
		"done in thread":     {Host: "h", RepoID: "1", Thread: providers.Thread{ID: "77"}, States: []store.State{store.Done}},
		"change":             {Host: "h", RepoID: "1", Change: "7"}, "head": {Host: "h", RepoID: "1", Head: "7"},
	} {
		b.Run(name, func(b *testing.B) {
			for filter.Limit = 50; b.Loop(); {
				require.NotEmpty(b, must(s.Runs(b.Context(), filter)))
			}
		})
	}
}
