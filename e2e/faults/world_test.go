package faults_test

import (
	"bytes"
	"database/sql"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
	_ "github.com/snodo-bot/snodo-bot/server/store" // Its database drivers.
)

// oneRun is a protocol under which a label makes one run, with no review after it.
const oneRun = `protocol_id: one
name: One
initial_mode: build
modes:
  - {mode_id: build, name: Build, tools: [edit], validators: [safety, tests]}
validators:
  - {validator_id: safety, validator_type: security, criteria: [as safety]}
  - {validator_id: tests, validator_type: quality, evaluation_phase: post_execute, tooling: {test_command: sh test.sh}}
`

const task = "WRITE app.txt: changed"

// world is a rig's world whose server serves every repository, through a gate.
type world struct {
	*rig.World
	gate *gate
	t    *testing.T
}

func newWorld(t *testing.T, host stage.Host, protocol string, env ...string) *world {
	g := newGate(t, host)
	w := &world{rig.NewWorld(t, host, rig.Files(protocol), slices.Concat(g.env, env, []string{"SNODO_ALLOW=*"})...), g, t}
	g.model.Store(w.Model)
	return w
}

func onGitHub(t *testing.T, env ...string) *world {
	return newWorld(t, githubtest.New(t), oneRun, env...)
}

// beside is the same world, seen from a new repository on a host that its server serves.
func (w *world) beside(host stage.Host, protocol string) *world {
	next := w.With(host, host.NewRepo(w.t, rig.Files(protocol)))
	next.SendWebhooks(w.Server.URL + "/webhooks/" + host.Name())
	return &world{next, w.gate, w.t}
}

func (w *world) github() *githubtest.Repo { return w.Repo.(*githubtest.Repo) }

// delivered waits until a double has sent all its webhooks.
func (w *world) delivered() {
	switch host := w.Host.(type) {
	case *githubtest.Server:
		host.Deliveries()
	case *gitlabtest.Server:
		host.Sender.Wait()
	}
}

func (w *world) settle() {
	w.delivered()
	w.Settle()
}

// opensOnce waits for the issues' outcomes, and checks that the repository holds those and no more.
func (w *world) opensOnce(issues ...providers.Thread) {
	w.t.Helper()
	for _, issue := range issues {
		w.Hear(issue, "Opened")
	}
	w.settle()
	for _, issue := range issues {
		assert.Len(w.t, w.Said(issue), 1)
	}
	changes := w.Changes()
	assert.Len(w.t, changes, len(issues))
	assert.Len(w.t, w.branches(), len(issues)+1)
	for _, change := range changes {
		assert.Equal(w.t, providers.CheckPassed, w.Check(change.Head).State)
	}
}

func (w *world) branches() []string {
	return strings.Fields(w.Clone(stage.Writer).Git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin/[^H]*", "refs/remotes/origin/*/**"))
}

func dataDir(server *rig.Server) string { return filepath.Join(server.Dir, "data") }

// database opens the server's own. Close it soon: a connection would outlive a crash.
func database(t *testing.T, server *rig.Server, mode string) *sql.DB {
	driver, source := "sqlite", "file:"+filepath.Join(dataDir(server), "snodo.db")+"?_pragma=busy_timeout(10000)&mode="+mode
	for _, setting := range server.Env {
		if url, found := strings.CutPrefix(setting, "SNODO_DATABASE_URL="); found {
			driver, source = "pgx", url
		}
	}
	db, err := sql.Open(driver, source)
	assert.NoError(t, err)
	return db
}

func count(t *testing.T, server *rig.Server, query string, args ...any) (n int) {
	db := database(t, server, "ro")
	defer db.Close()
	assert.NoError(t, db.QueryRow(query, args...).Scan(&n))
	return n
}

// verifyAudit checks every chain, and returns how many entries each run has.
func verifyAudit(t *testing.T, server *rig.Server) map[string]int {
	db := database(t, server, "ro")
	defer db.Close()
	rows, err := db.Query(`SELECT project, run, entry FROM audit ORDER BY project, sequence`)
	require.NoError(t, err)
	defer rows.Close()
	chains, sizes := map[string][]byte{}, map[string]int{}
	for rows.Next() {
		var project, run string
		var entry []byte
		require.NoError(t, rows.Scan(&project, &run, &entry))
		chains[project] = append(append(chains[project], entry...), '\n')
		sizes[run]++
	}
	require.NoError(t, rows.Err())
	require.NotEmpty(t, chains)
	for project, chain := range chains {
		_, err := audit.Verify(bytes.NewReader(chain))
		assert.NoError(t, err, project)
	}
	return sizes
}

func metric(t *testing.T, server *rig.Server, name string) float64 {
	_, metrics := server.Get("/metrics")
	_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err, name)
	return value
}

// progress waits for a number to reach its goal, for as long as it keeps moving.
func progress(t *testing.T, what string, goal int, now func() int) {
	t.Helper()
	for last := now(); last < goal; last = now() {
		rig.Eventually(t, what, func() bool { return now() > last })
		time.Sleep(100 * time.Millisecond)
	}
}

// setting is a number from the environment.
func setting(t *testing.T, name string, fallback int) int {
	if os.Getenv(name) == "" {
		return fallback
	}
	n, err := strconv.Atoi(os.Getenv(name))
	require.NoError(t, err, name)
	return n
}

func slow(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
}
