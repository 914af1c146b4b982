package web_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
	"github.com/snodo-bot/snodo-bot/server/store"
	"github.com/snodo-bot/snodo-bot/server/store/storetest"
)

// BenchmarkPages has 100,000 runs in ten repositories, all of which the writer sees.
func BenchmarkPages(b *testing.B) {
	host, server := githubtest.New(b), rig.NewServer(b)
	db := storetest.Open(b, store.Options{Dir: filepath.Join(server.Dir, "data")})
	round := engine.Round{Results: []protocol.Result{{ValidatorID: "safety", Severity: protocol.Pass}, {ValidatorID: "style", Severity: protocol.Warn}}}
	var repo providers.RepoRef
	for i := range 10 {
		repo = host.NewRepo(b, rig.Files(rig.Protocol)).Ref()
		require.NoError(b, db.SaveRun(b.Context(), &store.Run{
			ID: fmt.Sprint("r", i), Host: "github", Repo: repo, Kind: "run", Title: "A task", State: store.Done, Outcome: "passed", Receipt: []byte("{}"),
			Record: engine.Record{Stage: engine.Done, Vote: &round, Attempts: []engine.Attempt{{Round: round, Files: []string{"a"}, Diff: strings.Repeat("+new\n-old\n", 200)}}},
		}))
	}
	_, err := db.AppendAudit(b.Context(), "project", "r9", []audit.Event{{Type: "done"}})
	require.NoError(b, err)
	// Copying rows takes seconds, where a commit for each would take minutes.
	const columns = "host, repo, thread, kind, state, change_id, head, updated, trimmed, outcome, summary, body"
	_, sqlite := db.Source()
	_, err = sqlite.Exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9999)
		INSERT INTO runs (id, ` + columns + `) SELECT id || '-' || i, ` + columns + ` FROM n CROSS JOIN runs`)
	require.NoError(b, err)
	require.NoError(b, sqlite.Close())
	require.NoError(b, db.Close())

	server.Env = append(append(server.Env, host.ServerEnv()...), "SNODO_PUBLIC_URL="+server.URL, "SNODO_ADMIN_TOKEN="+rig.AdminToken,
		"SNODO_GITHUB_CLIENT_ID="+host.ClientID, "SNODO_GITHUB_CLIENT_SECRET="+host.ClientSecret)
	server.Start()
	operator, writer := visit(b, server), visit(b, server)
	operator.expect(http.StatusOK, "/login", "token", rig.AdminToken)
	host.BrowseAs(stage.Writer)
	writer.expect(http.StatusOK, "/login/github")
	for name, who := range map[string]visitor{"operator": operator, "writer": writer} {
		for _, path := range []string{
			"/", "/?state=waiting", "/?state=done", "/?before=r5-100", "/?repo=" + repo.Path, "/runs/r9", "/repos", "/repos/github/" + repo.ID,
			"/api/v1/runs?limit=200", "/api/v1/runs/r9", "/api/v1/runs/r9/audit", "/api/v1/runs/r9/receipt", "/api/v1/key",
		} {
			b.Run(name+path, func(b *testing.B) {
				who.t = b
				for b.Loop() {
					who.expect(http.StatusOK, path)
				}
			})
		}
	}
}
