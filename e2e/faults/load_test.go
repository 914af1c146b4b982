package faults_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func TestSlowBusyRepositoryDelaysNoOther(t *testing.T) {
	slow(t)
	const flood, workers = 500, 2
	busy := onGitHub(t, fmt.Sprint("SNODO_WORKERS=", workers))
	quiet := busy.beside(busy.Host, oneRun)
	// Each run ends with its vote, and only when the test frees its worker.
	free := make(chan struct{})
	busy.Play(func(call llmtest.Call) llmtest.Reply {
		reply := rig.Script(call)
		reply.Wait = free
		return reply
	})
	var issues []providers.Thread
	for i := range flood {
		issues = append(issues, busy.Ask(fmt.Sprint("Change ", i), "It is FORBIDDEN."))
	}
	runs := func() int { return count(t, busy.Server, `SELECT COUNT(*) FROM runs`) }
	progress(t, "runs to be queued", flood, runs)
	quiet.Ask("The quiet one", task)
	progress(t, "the run to be queued", flood+1, runs)

	progress(t, "the workers to be busy", workers, func() int { return len(busy.Model.Calls()) })
	free <- struct{}{}
	progress(t, "the next run", workers+1, func() int { return len(busy.Model.Calls()) })
	assert.Contains(t, busy.Model.Calls()[workers].Text(), "The quiet one")

	notices := len(slices.DeleteFunc(issues, func(issue providers.Thread) bool {
		return !strings.Contains(strings.Join(busy.Said(issue), ""), "Queued")
	}))
	assert.NotZero(t, notices)
	assert.Less(t, notices, 80, "GitHub allows 80 writes a minute")
}

// usage is what a server holds while it is idle.
type usage struct{ heapMB, residentMB, goroutines, files, checkouts float64 }

func TestSlowUsageIsLevel(t *testing.T) {
	slow(t)
	const repositories, workers, batches = 10, 4, 10
	runs := setting(t, "SNODO_TEST_RUNS", 200)
	w := newWorld(t, githubtest.New(t), rig.Protocol)
	var repos []*world
	for range repositories {
		repos = append(repos, w.beside(w.Host, rig.Protocol))
	}

	var samples []usage
	for asked := 0; len(samples) < batches; {
		// A label makes two runs: the task and the review of its change.
		for ; asked*2 < runs*(len(samples)+1)/batches; asked++ {
			repos[asked%repositories].Ask(fmt.Sprint("Change ", asked), fmt.Sprint("WRITE app.txt: ", asked))
		}
		progress(t, "runs to finish", asked*2, func() int { return count(t, w.Server, `SELECT COUNT(*) FROM runs WHERE state = 'done'`) })
		// People deal with the changes, so that the host's lists stay level too.
		for _, repo := range repos {
			for _, change := range repo.Changes() {
				if !change.Closed {
					require.Equal(t, providers.CheckPassed, repo.Check(change.Head).State)
					repo.Close(stage.Writer, providers.Thread{ID: change.ID, Change: true})
				}
			}
		}
		w.settle()
		checkouts, err := filepath.Glob(filepath.Join(dataDir(w.Server), "work", "*", "checkouts", "*[^k]"))
		require.NoError(t, err)
		samples = append(samples, usage{
			metric(t, w.Server, "go_memstats_next_gc_bytes") / 1e6, metric(t, w.Server, "process_resident_memory_bytes") / 1e6,
			metric(t, w.Server, "go_goroutines"), metric(t, w.Server, "process_open_fds"), float64(len(checkouts)),
		})
		t.Logf("after %d runs: %+.4v", asked*2, samples[len(samples)-1])
	}

	// The least of the last samples is set against the most of the first, since collections and idle connections come and go.
	level := func(what string, slack float64, of func(usage) float64) {
		var values []float64
		for _, sample := range samples {
			values = append(values, of(sample))
		}
		assert.NotZero(t, values[0], what)
		assert.LessOrEqual(t, slices.Min(values[batches-3:]), slices.Max(values[:3])+slack, "%s: %.0f", what, values)
	}
	level("heap", 4, func(u usage) float64 { return u.heapMB })
	level("resident memory", 24, func(u usage) float64 { return u.residentMB })
	level("goroutines", 10, func(u usage) float64 { return u.goroutines })
	level("open files", 10, func(u usage) float64 { return u.files })
	level("checkouts", repositories*workers/2, func(u usage) float64 { return u.checkouts })
}
