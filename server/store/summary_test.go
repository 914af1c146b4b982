package store_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/store"
	"github.com/snodo-bot/snodo-bot/server/store/storetest"
)

func TestSummariesKeepRepositoriesApart(t *testing.T) {
	storetest.Each(t, func(t *testing.T, options store.Options) {
		s, ctx := storetest.Open(t, options), t.Context()
		var run *store.Run
		for i, repo := range []string{"a", "b", "c", "a", "c", "b"} {
			run = &store.Run{ID: fmt.Sprint(repo, i), Host: "host", Repo: providers.RepoRef{ID: repo}, State: store.Done}
			require.NoError(t, s.SaveRun(ctx, run))
		}
		ids := func(runs []store.Tally, err error) (ids []string) {
			require.NoError(t, err)
			for _, run := range runs {
				ids = append(ids, run.ID)
			}
			return ids
		}
		require.Equal(t, []string{"b5", "c4", "a3"}, ids(s.LatestRuns(ctx, "host")))
		require.Empty(t, ids(s.LatestRuns(ctx, "another")))
		filter := store.Filter{Host: "host", RepoIDs: []string{"a", "b"}, Limit: 3}
		require.Equal(t, []string{"b5", "a3", "b1"}, ids(s.Tallies(ctx, filter)))
		filter.Before = "b1"
		require.Equal(t, []string{"a0"}, ids(s.Tallies(ctx, filter)))

		for _, id := range []string{"b5", "a0"} {
			_, err := s.AppendAudit(ctx, "one name", id, []audit.Event{{Type: "done"}})
			require.NoError(t, err)
			shared, err := s.AuditIsShared(ctx, "one name", run)
			require.NoError(t, err)
			require.Equal(t, id == "a0", shared)
		}
	})
}
