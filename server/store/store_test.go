package store_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/store"
	"github.com/snodo-bot/snodo-bot/server/store/storetest"
)

// must returns a call's value, or ends the test binary with its error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestStore(t *testing.T) {
	storetest.Each(t, func(t *testing.T, options store.Options) {
		s := storetest.Open(t, options)
		// They share a database, and pruning empties it.
		for _, part := range []struct {
			name string
			test func(*testing.T, *store.Store)
		}{
			{"runs", testRuns}, {"steps", testSteps}, {"audit", testAudit}, {"budgets", testBudgets}, {"events", testEvents},
			{"claims", testClaims}, {"secrets", testSecrets}, {"prune", testPrune},
		} {
			t.Run(part.name, func(t *testing.T) { part.test(t, s) })
		}

		_, err := store.Open(t.Context(), options)
		require.ErrorContains(t, err, "another snodo-bot is using")
		require.NoError(t, s.Close())
		require.ErrorIs(t, s.Ping(t.Context()), store.ErrUnavailable)
		options.SecretKey = "another key altogether"
		_, err = store.Open(t.Context(), options)
		require.ErrorIs(t, err, store.ErrWrongKey)
	})
}

func testRuns(t *testing.T, s *store.Store) {
	ctx := t.Context()
	issue, change := providers.Thread{ID: "1"}, providers.Thread{ID: "1", Change: true}
	runs := []*store.Run{
		{ID: "a", Host: "h", Repo: providers.RepoRef{ID: "1"}, Thread: issue, Kind: "run", State: store.Done, Title: "nul \x00 '", Receipt: []byte{0xff}},
		{ID: "b", Host: "h", Repo: providers.RepoRef{ID: "1"}, Thread: change, Kind: "review", State: store.Waiting, Change: "1", Head: "abc"},
		{ID: "c", Host: "g", Repo: providers.RepoRef{ID: "2"}, Thread: issue, Kind: "run", State: store.Queued, Request: json.RawMessage(`{"a":1}`)},
	}
	for _, run := range runs {
		require.NoError(t, s.SaveRun(ctx, run))
	}
	runs[0].Change = "1"
	require.NoError(t, s.SaveRun(ctx, runs[0]))
	for _, run := range runs {
		assert.Equal(t, run, must(s.Run(ctx, run.ID)))
	}
	_, err := s.Run(ctx, "z")
	require.ErrorIs(t, err, store.ErrNotFound)

	for _, test := range []struct {
		filter store.Filter
		want   string
	}{
		{store.Filter{}, "cba"}, {store.Filter{Host: "h"}, "ba"}, {store.Filter{RepoID: "2"}, "c"},
		{store.Filter{Thread: issue}, "ca"}, {store.Filter{Thread: change}, "b"}, {store.Filter{Change: "1"}, "ba"},
		{store.Filter{Head: "abc"}, "b"}, {store.Filter{Kind: "run", Host: "h"}, "a"},
		{store.Filter{States: []store.State{store.Done, store.Queued}}, "ca"},
		{store.Filter{Limit: 2}, "cb"}, {store.Filter{Before: "c", Limit: 1}, "b"}, {store.Filter{Host: "' OR ''='"}, ""},
	} {
		got := ""
		for _, run := range must(s.Runs(ctx, test.filter)) {
			got += run.ID
		}
		assert.Equal(t, test.want, got, "%+v", test.filter)
	}
}

func testSteps(t *testing.T, s *store.Store) {
	ctx := t.Context()
	require.NoError(t, s.Steps("one").Save(ctx, "key", []byte("\x00\xff")))
	require.NoError(t, s.Steps("one").Save(ctx, "empty", nil))
	assert.Equal(t, []byte("\x00\xff"), must(s.Steps("one").Load(ctx, "key")))
	assert.NotNil(t, must(s.Steps("one").Load(ctx, "empty")))
	assert.Nil(t, must(s.Steps("other").Load(ctx, "key")))

	assert.True(t, must(s.Once(ctx, "key")))
	assert.False(t, must(s.Once(ctx, "key")))

	began := must(s.Cursor(ctx, "host")).Began
	require.NoError(t, s.Advance(ctx, "host", began.Add(time.Hour)))
	require.NoError(t, s.Advance(ctx, "host", began.Add(time.Minute)))
	assert.Equal(t, store.Cursor{Began: began, Reached: began.Add(time.Hour)}, must(s.Cursor(ctx, "host")))
}

func testAudit(t *testing.T, s *store.Store) {
	ctx := t.Context()
	events := func(data ...string) (events []audit.Event) {
		for _, text := range data {
			events = append(events, audit.Event{Type: "step", At: time.Now(), Data: must(json.Marshal(map[string]string{"text": text}))})
		}
		return events
	}
	must(s.AppendAudit(ctx, "p", "run", events("<é>")))
	head := must(s.AppendAudit(ctx, "p", "run", events("<é>", "<é>")))
	var others sync.WaitGroup
	for i := range 8 {
		others.Go(func() { must(s.AppendAudit(ctx, "p", fmt.Sprint(i), events("a", "b"))) })
	}
	others.Wait()
	assert.Equal(t, head, must(s.AppendAudit(ctx, "p", "run", events("<é>", "<é>"))), "a replay gets the same head")
	assert.Len(t, must(s.Audit(ctx, "run")), 2)
	head = must(s.AppendAudit(ctx, "p", "run", events("<é>", "another way")))

	var chain bytes.Buffer
	require.NoError(t, s.ExportAudit(ctx, "p", &chain))
	assert.Equal(t, 19, bytes.Count(chain.Bytes(), []byte("\n")))
	assert.Equal(t, head, must(audit.Verify(&chain)).EventHash)
}

func testBudgets(t *testing.T, s *store.Store) {
	meter := func(run, repo string, review bool) extensions.Meter {
		return s.Meter(store.Budget{Run: run, Repo: repo, Review: review, RunTokens: 500, RepoDailyTokens: 1000, DailyTokens: 2000})
	}
	spend := func(m extensions.Meter, tokens int64) {
		require.NoError(t, m.Allow(t.Context()))
		require.NoError(t, m.Spend(t.Context(), "model", extensions.Usage{Input: tokens - 1, Output: 1}))
	}
	refused := func(m extensions.Meter, why string) {
		err := m.Allow(t.Context())
		require.ErrorIs(t, err, extensions.ErrOverBudget)
		require.Regexp(t, why, err.Error())
	}
	spend(meter("1", "a", false), 499)
	spend(meter("1", "a", false), 1)
	refused(meter("1", "a", false), "SNODO_RUN_TOKENS")
	spend(meter("2", "a", false), 300)
	refused(meter("3", "a", false), "SNODO_REPO_DAILY_TOKENS.*kept for reviews")
	spend(meter("3", "a", true), 200)
	refused(meter("4", "a", true), "has used .*SNODO_REPO_DAILY_TOKENS")
	spend(meter("5", "b", false), 800)
	refused(meter("6", "c", false), "SNODO_DAILY_TOKENS.*kept for reviews")
	spend(meter("6", "c", true), 200)
	refused(meter("7", "d", true), "has used .*SNODO_DAILY_TOKENS")
}

func testEvents(t *testing.T, s *store.Store) {
	var fresh atomic.Int64
	var senders sync.WaitGroup
	for i := range 60 {
		senders.Go(func() {
			if must(s.AddEvent(t.Context(), providers.Event{Host: fmt.Sprint(i % 2), Key: fmt.Sprint(i % 5)})) {
				fresh.Add(1)
			}
		})
	}
	senders.Wait()
	assert.EqualValues(t, 10, fresh.Load())
	assert.EqualValues(t, 10, must(s.Backlog(t.Context(), store.Quick)).Jobs)
}

func testClaims(t *testing.T, s *store.Store) {
	ctx, run := t.Context(), &store.Run{ID: "claimed"}
	must(s.AddRun(ctx, run, 1))
	seq := must(s.Candidates(ctx, store.Workers))[0].Seq
	first := must(s.Claim(ctx, seq, "workflow", -time.Second))
	assert.Nil(t, must(s.Claim(ctx, seq, "workflow", time.Minute)))
	owner := store.WithClaim(ctx, first.Claim)
	require.NoError(t, s.SaveRun(owner, run))
	require.ErrorIs(t, s.SaveRun(ctx, run), store.ErrNotOwner)

	assert.Equal(t, []string{"workflow"}, must(s.Expire(ctx, -time.Second)))
	require.ErrorIs(t, s.SaveRun(owner, run), store.ErrNotOwner)
	require.ErrorIs(t, s.Steps("one").Save(owner, "late", nil), store.ErrNotOwner)
	_, err := s.AppendAudit(owner, "p", run.ID, nil)
	require.ErrorIs(t, err, store.ErrNotOwner)
	require.NoError(t, s.Finish(ctx, first), "the old owner finishes nothing")
	assert.Nil(t, must(s.Claim(ctx, seq, "another", time.Minute)))

	assert.Empty(t, must(s.Expire(ctx, time.Minute)), "a job whose workflow never came is freed")
	second := must(s.Claim(ctx, seq, "another", time.Minute))
	assert.Equal(t, 1, second.Crashes)

	require.NoError(t, s.Steps("one").Save(store.WithClaim(ctx, second.Claim), "progress", nil))
	require.NoError(t, s.Release(ctx, second, store.Setback{}))
	require.NoError(t, s.StopRun(ctx, run.ID, ""))
	third := must(s.Claim(ctx, seq, "third", time.Minute))
	assert.Zero(t, third.Crashes, "a new step starts the count again")
	assert.NotNil(t, third.Stop)
}

func testSecrets(t *testing.T, s *store.Store) {
	ctx := t.Context()
	require.NoError(t, s.SaveSettings(ctx, map[string]string{"A": "1", "B": "2", "C": "3"}))
	require.NoError(t, s.SaveSettings(ctx, map[string]string{"A": "", "B": "two"}))
	assert.Equal(t, map[string]string{"B": "two", "C": "3"}, must(s.Settings(ctx)))

	before := must(s.SigningKeys(ctx))
	require.NoError(t, s.RotateSigningKey(ctx))
	after := must(s.SigningKeys(ctx))
	assert.Equal(t, before, after[1:])
	assert.NotEqual(t, after[0], after[1])
}

func testPrune(t *testing.T, s *store.Store) {
	ctx := t.Context()
	run := &store.Run{ID: "old", State: store.Done, Record: engine.Record{Attempts: []engine.Attempt{{Summary: "kept", Steps: []string{"read"}, Diff: "+"}}}}
	require.NoError(t, s.SaveRun(ctx, run))
	require.NoError(t, s.Prune(ctx, time.Now().Add(-time.Hour)))
	assert.Equal(t, run, must(s.Run(ctx, "old")))
	assert.NotNil(t, must(s.Steps("one").Load(ctx, "key")))
	assert.False(t, must(s.Once(ctx, "key")))
	meter := s.Meter(store.Budget{Run: "1", RunTokens: 1, RepoDailyTokens: 1, DailyTokens: 1})
	require.Error(t, meter.Allow(ctx))

	require.NoError(t, s.Prune(ctx, time.Now().Add(48*time.Hour)))
	assert.Equal(t, []engine.Attempt{{Summary: "kept"}}, must(s.Run(ctx, "old")).Record.Attempts)
	assert.Nil(t, must(s.Steps("one").Load(ctx, "key")))
	assert.True(t, must(s.Once(ctx, "key")))
	require.NoError(t, meter.Allow(ctx))
	assert.Len(t, must(s.Audit(ctx, "run")), 3)
}

func TestBackupOfALiveFolderRestores(t *testing.T) {
	t.Parallel()
	dir, backup := filepath.Join(t.TempDir(), "odd ?#% name"), filepath.Join(t.TempDir(), "backup")
	s := storetest.Open(t, store.Options{Dir: dir})
	require.NoError(t, s.SaveSettings(t.Context(), map[string]string{"TOKEN": "a plain secret"}))
	require.NoError(t, store.Backup(t.Context(), dir, backup))
	require.ErrorContains(t, store.Backup(t.Context(), dir, backup), "new folder")
	require.ErrorContains(t, store.Backup(t.Context(), t.TempDir(), backup), "no SQLite database")

	assert.NotContains(t, string(must(os.ReadFile(filepath.Join(backup, "snodo.db")))), "a plain secret")
	restored := storetest.Open(t, store.Options{Dir: backup})
	assert.Equal(t, "a plain secret", must(restored.Settings(t.Context()))["TOKEN"])
	assert.Equal(t, must(s.SigningKeys(t.Context())), must(restored.SigningKeys(t.Context())))
}
