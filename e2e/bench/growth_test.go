package bench_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
	"github.com/snodo-bot/snodo-bot/webhook"
)

// BenchmarkGrowth does each job at a size and at ten times that size.
func BenchmarkGrowth(b *testing.B) {
	printTable(b, "| Work | Ten times the size | The size | Growth | Target | |",
		part{"terminal-files", growth("3,000 files", 3000, inTerminal(manyFiles))},
		part{"terminal-log", growth("100 MB log", 100_000_000, inTerminal(longLog))},
		part{"terminal-validators", growth("200 validators", 200, inTerminal(manyValidators))},
		part{"server-files", growth("3,000 files", 3000, onServer(manyFiles))},
		part{"server-log", growth("100 MB log", 100_000_000, onServer(longLog))},
		part{"server-validators", growth("200 validators", 200, onServer(manyValidators))},
		part{"server-comments", growth("1,000 comments", 1000, onServer(manyComments))},
		part{"text", growth("64 KB", 64_000, awkwardText)},
	)
}

// cost is what one job took. Its memory is a peak in MiB, or zero if it is not known.
type cost struct {
	job    string
	took   time.Duration
	memory float64
}

func growth(input string, size int, measure func(t testing.TB, size int) []cost) func(testing.TB) []row {
	return func(t testing.TB) (rows []row) {
		small := measure(t, size/10)
		for i, large := range measure(t, size) {
			work := large.job + ", " + input
			if large.took > 0 {
				rows = append(rows, timeRow(work, large.took, small[i].took, 10))
			}
			if large.memory > 0 {
				figure, baseline := fmt.Sprintf("%.0f MiB", large.memory), fmt.Sprintf("%.0f MiB", small[i].memory)
				rows = append(rows, row{work: work, figure: figure, baseline: baseline, unit: "×", result: large.memory / small[i].memory, target: 10})
			}
		}
		return rows
	}
}

// workload is a repository, a person's change to it, a task and a discussion.
type workload struct {
	files, change map[string]string
	task          string
	comments      int
}

func usual() workload {
	return workload{change: map[string]string{"app.go": "package other\n"}, task: newTask()}
}

func manyFiles(count int) workload {
	return workload{files: sources(count, 10), change: sources(count, 12), task: "RUN: sed -i 1d area*/*/*.go"}
}

func longLog(bytes int) workload {
	load := usual()
	load.files = map[string]string{"Makefile": fmt.Sprintf("test:\n\t@yes 'ok: the token bucket refills in 0.01s' | head -c %d\n", bytes)}
	return load
}

func manyValidators(count int) workload {
	load := usual()
	load.files = judgedBy(count, "true")
	return load
}

func manyComments(count int) workload {
	load := usual()
	load.comments = count
	return load
}

func inTerminal(sized func(int) workload) func(testing.TB, int) []cost {
	return func(t testing.TB, size int) (costs []cost) {
		model := llmtest.New(rig.Script)
		defer model.Close()
		load := sized(size)
		clone, env := hostless(t, load.files), rig.Environ(t, model.Env()...)
		clone.Commit("A person's change", load.change)
		do := func(name string, args ...string) {
			command := exec.Command(rig.Binary(t), append(strings.Fields(name), args...)...)
			command.Dir, command.Env = clone.Dir, env
			took, peak := watch(t, command)
			costs = append(costs, cost{"`" + name + "`", took, peak})
		}
		do("check")
		do("ready")
		do("validate", load.task)
		do("validate --base", "HEAD~1")
		do("backtest", "--last", "1")
		do("run", load.task+"\n"+newTask())
		clone.Git("rm", "-rq", ".snodo")
		do("init")
		return costs
	}
}

// watch runs a command. The peak that the kernel reports at its end would include this process's.
func watch(t testing.TB, command *exec.Cmd) (took time.Duration, peak float64) {
	var output strings.Builder
	command.Stdout, command.Stderr = &output, &output
	took = timed(func() {
		require.NoError(t, command.Start())
		for now := 1.0; now > 0; time.Sleep(time.Millisecond) {
			now = memory(command.Process.Pid, "RssAnon")
			peak = max(peak, now)
		}
		require.NoError(t, command.Wait(), "%v: %s", command.Args, &output)
	})
	return took, peak
}

func onServer(sized func(int) workload) func(testing.TB, int) []cost {
	return func(t testing.TB, size int) (costs []cost) {
		load := sized(size)
		w := newWorld(t, project(t, load.files), "SNODO_RUN_TOKENS=100000000")
		add := func(job string, took time.Duration) { costs = append(costs, cost{job: job, took: took}) }

		change, took := w.propose(load.change)
		add("Review of a new change request", took)
		issue := w.OpenIssue(stage.Writer, "Change the app", load.task)
		for i := range load.comments {
			w.Comment(stage.Writer, issue, source(i, 5))
			w.Comment(stage.Writer, change, source(i, 5))
		}
		w.host.Deliveries()
		for _, words := range strings.Fields("validate run status retry proceed halt ready init help") {
			add("`/snodo "+words+"` on an issue", w.command(issue, words))
		}
		w.Hear(issue, "Opened")
		for _, words := range []string{"validate", "run " + newTask(), "status", "merge"} {
			add("`/snodo "+strings.Fields(words)[0]+"` on a change request", w.command(change, words))
		}
		require.True(t, w.Changes()[0].Merged)

		clone, key := w.Clone(stage.Writer), filepath.Join(t.TempDir(), "key.pem")
		require.NoError(t, os.WriteFile(key, []byte(w.get("/api/v1/key")), 0o600))
		clone.Git("fetch", "-q", "origin", "refs/snodo/*:refs/snodo/*")
		add("`verify`", timed(func() {
			succeed(t, clone.Dir, rig.Environ(t), "verify", "--key", key, "--repository", w.Ref().Path, w.Changes()[1].Head)
		}))

		for _, route := range strings.Fields(`/ /runs/{id} /repos /repos/github/{repo} /deliveries /metrics
			/api/v1/runs /api/v1/runs/{id} /api/v1/runs/{id}/audit /api/v1/runs/{id}/receipt`) {
			path := strings.NewReplacer("{id}", w.firstTask(), "{repo}", w.Ref().ID).Replace(route)
			add("`GET "+route+"`", interleave(21, func() time.Duration { return timed(func() { w.get(path) }) })[0])
		}
		pid := w.Server.Process.Pid
		return append(costs, cost{job: "The server's peak in all that", memory: memory(pid, "VmHWM") - memory(pid, "RssFile")})
	}
}

func (w world) get(path string) string {
	status, body := w.Server.Get(path)
	require.Equal(w.t, http.StatusOK, status, path)
	return body
}

func (w world) firstTask() (id string) {
	var list struct{ Runs []struct{ ID, Kind string } }
	require.NoError(w.t, json.Unmarshal([]byte(w.get("/api/v1/runs")), &list))
	for _, run := range list.Runs {
		if run.Kind == "run" {
			id = run.ID
		}
	}
	return id
}

// awkwardText gives each reader of text the worst of some comments that every host would take.
func awkwardText(_ testing.TB, size int) (costs []cost) {
	pieces := []string{
		"plain words ", "/snodo run\n", "`a`\n/snodo\n", "[", "![", "[a](", "[a](b \"", "[a]: b\n", "*a ", "_*", "`", "`` ` ", "`<!--` ", "`<?` <!---->",
		"> ", ">", "- ", "1. ", "+ > ", "[a](<", "[a](b (", "[a](b\n", "[a][", `<a "<a b=c>"`, "- a\n  ", "<", "<a ", "<a b='", "<a b=c>", "<!--", "<!---->", "<?", "<? <!---->", "<![CDATA[", "a <!A", "&", "\\", "@a#1 ", "fix ", "\n",
	}
	for _, reader := range []struct {
		name string
		read func(string)
	}{
		{"Finding commands", func(text string) { webhook.Commands(text) }},
		{"Dropping hidden text", func(text string) { webhook.Visible(text) }},
		{"Escaping text", func(text string) { report.Text(text) }},
	} {
		worst := cost{job: reader.name}
		for _, piece := range pieces {
			text := "/snodo run\n\n" + strings.Repeat(piece, size/len(piece))
			worst.took = max(worst.took, timed(func() { reader.read(text) }))
		}
		costs = append(costs, worst)
	}
	return costs
}
