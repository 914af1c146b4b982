package web_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/server/store"
	"github.com/snodo-bot/snodo-bot/server/store/storetest"
)

func TestAContinuedRunCountsOnce(t *testing.T) {
	server := rig.NewServer(t)
	db := storetest.Open(t, store.Options{Dir: filepath.Join(server.Dir, "data")})
	vote := &engine.Round{Results: []protocol.Result{{ValidatorID: "style", Severity: protocol.Warn}}}
	opened := &engine.Delivery{Change: &providers.ChangeRequest{}}
	signed := []engine.Signature{{Warning: vote.Warnings()[0]}}
	for _, run := range []store.Run{
		{ID: "first", Change: "1", Outcome: "continued", Tokens: 100, Merged: true, Record: engine.Record{Vote: vote, Delivery: opened}},
		{ID: "second", Change: "1", Outcome: "passed", Tokens: 150, Merged: true, Record: engine.Record{Vote: vote, Delivery: opened, Signatures: signed}},
		{ID: "other", Change: "2", Outcome: "escalated", Tokens: 200, Record: engine.Record{Vote: vote, Delivery: opened}},
	} {
		run.Host, run.Repo, run.Kind, run.State = "github", providers.RepoRef{ID: "7", Path: "acme/app"}, "run", store.Done
		run.Request = fmt.Appendf(nil, `{"lineage": %q}`, run.Change)
		require.NoError(t, db.SaveRun(t.Context(), &run))
	}
	require.NoError(t, db.Close())
	server.Env = append(append(server.Env, githubtest.New(t).ServerEnv()...), "SNODO_ADMIN_TOKEN="+rig.AdminToken)
	server.Start()

	_, page := server.Get("/repos/github/7")
	for _, figure := range []string{"From 2 finished runs", "1 of the 2 that", "<strong>350</strong>", ">2 of 2<", ">1 of 2<"} {
		assert.Contains(t, page, figure)
	}
}
