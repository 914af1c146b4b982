package bench_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// TestCounts holds the rows that no machine's speed decides.
func TestCounts(t *testing.T) {
	for _, p := range []part{{"calls", hostCalls}, {"coder", coderCache}, {"shared", judgesCache}, {"prompts", promptSizes}, {"unchanged", unchangedWork}} {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			for _, r := range p.measure(t) {
				assert.True(t, r.met(), r.String())
			}
		})
	}
}

// hostCalls counts a run together with the review of its commit.
func hostCalls(t testing.TB) []row {
	w := newWorld(t, project(t, nil))
	w.run()
	before := len(w.host.Calls())
	w.run()
	calls := slices.DeleteFunc(w.host.Calls()[before:], func(call githost.Call) bool { return strings.HasSuffix(call.Path, "/access_tokens") })
	t.Log(calls)
	all := len(calls)
	writes := len(slices.DeleteFunc(calls, func(call githost.Call) bool { return !call.IsWrite() }))
	return []row{
		{work: "Host API calls for a warm run and its review", result: float64(all), target: 15},
		{work: "Writes among them", result: float64(writes), target: 8},
	}
}

// worstVendor runs a command against each vendor's API, and returns the dearest row.
func worstVendor(t testing.TB, script func(llmtest.Call) llmtest.Reply, dir string, args []string, judge func([]llmtest.Call) row) row {
	var rows []row
	for _, name := range []string{llmtest.Model, "anthropic/scripted", "gemini/scripted"} {
		model := llmtest.New(script)
		t.Cleanup(model.Close)
		env := rig.Environ(t, "SNODO_MODEL="+name)
		for _, key := range strings.Fields("OPENAI_BASE_URL OPENAI_API_KEY ANTHROPIC_BASE_URL ANTHROPIC_API_KEY GOOGLE_GEMINI_BASE_URL GEMINI_API_KEY") {
			env = append(env, key+"="+model.Getenv(key))
		}
		succeed(t, dir, env, args...)
		rows = append(rows, judge(model.Calls()))
	}
	return slices.MaxFunc(rows, func(a, b row) int { return int(1e6 * (a.result - b.result)) })
}

func tokenRow(work string, calls []llmtest.Call, baseline int, target float64) row {
	uncached := 0
	for _, call := range calls {
		uncached += call.Input - call.Cached
	}
	return row{work: work, figure: fmt.Sprint(uncached, " tokens"), baseline: fmt.Sprint(baseline, " tokens"), unit: "×", result: float64(uncached) / float64(baseline), target: target}
}

func coderCache(t testing.TB) []row {
	script := func(call llmtest.Call) llmtest.Reply {
		switch turn := call.Turn(); {
		case rig.IsCoder(call) && turn < 19:
			return llmtest.Use("read_file", map[string]string{"path": sourcePath(turn)})
		case rig.IsCoder(call) && turn == 19:
			return llmtest.Use("write_file", map[string]string{"path": "app.go", "content": source(0, 20) + "// " + call.API})
		}
		return rig.Script(call)
	}
	dir := hostless(t, sources(20, sourceLines)).Dir
	return []row{worstVendor(t, script, dir, []string{"run", "Add some functions"}, func(calls []llmtest.Call) row {
		calls, total := slices.DeleteFunc(calls, func(call llmtest.Call) bool { return !rig.IsCoder(call) }), 0
		require.Len(t, calls, 20)
		for _, call := range calls {
			total += call.Input
		}
		return tokenRow("Uncached input of a 20-turn coder run", calls, total, 0.12)
	})}
}

func judgesCache(t testing.TB) []row {
	// With no wait for the first token, judges that start together might hit the cache by luck.
	script := func(call llmtest.Call) llmtest.Reply {
		reply := rig.Script(call)
		reply.Delay = 100 * time.Millisecond
		return reply
	}
	clone := rig.NewRepository(t, judgedBy(6, "true"))
	clone.Commit("Add functions", sources(10, 100))
	return []row{worstVendor(t, script, clone.Dir, []string{"validate", "--base", "HEAD~1"}, func(calls []llmtest.Call) row {
		require.Len(t, calls, 6)
		return tokenRow("Uncached input of six judges on a 1,000-line diff", calls, calls[0].Input, 1.5)
	})}
}

// promptSizes takes all of a first request, on a one-line task in a repository of three files.
func promptSizes(t testing.TB) []row {
	model := llmtest.New(rig.Script)
	defer model.Close()
	succeed(t, hostless(t, nil).Dir, rig.Environ(t, model.Env()...), "run", newTask())
	largest := map[bool]float64{}
	for _, call := range model.Calls() {
		if coder := rig.IsCoder(call); call.Turn() == 1 {
			largest[coder] = max(largest[coder], float64(4*call.Input)/1000)
		}
	}
	require.Len(t, largest, 2)
	return []row{
		{work: "Fixed prompt and tool definitions of the coder", unit: " KB", result: largest[true], target: 6},
		{work: "The same of a judge", unit: " KB", result: largest[false], target: 3},
	}
}

func unchangedWork(t testing.TB) []row {
	w := newWorld(t, project(t, nil))
	w.run()
	whole := len(w.Model.Calls())

	// A run that fails at its last step and is retried may cost no more than one that does not.
	w.host.Inject(githost.Faults{Errors: 1, Only: func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/pulls") }})
	issue := w.Ask("Change the app", newTask())
	w.Hear(issue, "could not open a change request")
	w.host.Inject(githost.Faults{})
	w.Comment(stage.Writer, issue, "/snodo retry")
	w.Hear(issue, "Opened")
	w.Settle()
	retried := len(w.Model.Calls()) - 2*whole

	change, _ := w.propose(map[string]string{"app.go": "package other\n"})
	before := len(w.Model.Calls())
	w.command(change, "validate")
	return []row{
		{work: "Model calls for a review of an unchanged diff", result: float64(len(w.Model.Calls()) - before)},
		{work: "Model calls for a retry's unchanged steps", result: float64(retried)},
	}
}
