package faults_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/server/store/storetest"
)

// A limit of zero on the size of its files fails the server's writes as a full disk does.
func TestFullDiskAnswers503AndRecovers(t *testing.T) {
	t.Parallel()
	w := onGitHub(t)
	var usual unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &usual))
	survivesOutage(w, func(works bool) {
		limit := unix.Rlimit{Max: usual.Max}
		if works {
			limit = usual
		}
		require.NoError(t, unix.Prlimit(w.Server.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil))
	})
}

func TestSlowUnreachableDatabaseAnswers503AndRecovers(t *testing.T) {
	slow(t)
	options := storetest.Postgres(t)
	address, err := url.Parse(options.URL)
	require.NoError(t, err)
	admin, err := pgx.Connect(t.Context(), testenv.Variable(t, "SNODO_TEST_POSTGRES_URL"))
	require.NoError(t, err)
	defer admin.Close(t.Context())
	survivesOutage(onGitHub(t, shared(options)...), func(works bool) {
		name := address.Path[1:]
		_, err := admin.Exec(t.Context(), fmt.Sprintf("ALTER DATABASE %s ALLOW_CONNECTIONS %t", name, works))
		if err == nil && !works {
			_, err = admin.Exec(t.Context(), `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = $1`, name)
		}
		require.NoError(t, err)
	})
}

// survivesOutage has one run under way when the storage fails, and asks for another.
func survivesOutage(w *world, storage func(works bool)) {
	t, host := w.t, w.Host.(*githubtest.Server)
	ready := func() int { status, _ := w.Server.Get("/readyz"); return status }
	called, release := w.HoldCoder()
	running := w.Ask("Change the app", task)
	called()

	storage(false)
	assert.Equal(t, http.StatusServiceUnavailable, ready())
	release()
	rig.Eventually(t, "the run to fail", func() bool { return metric(t, w.Server, "snodo_runs_running") == 0 })
	refused := w.Ask("Change it again", "WRITE app.txt: again")
	deliveries := host.Deliveries()
	assert.Equal(t, http.StatusServiceUnavailable, deliveries[len(deliveries)-1].Status)

	storage(true)
	rig.Eventually(t, "the server to be ready", func() bool { return ready() == http.StatusOK })
	host.Redeliver(deliveries[len(deliveries)-1]) // Catching up would find it within five minutes.
	w.opensOnce(running, refused)
}
