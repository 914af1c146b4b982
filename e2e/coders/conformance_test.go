package coders_test

import (
	"context"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

const (
	// work also prints the environment, which so reaches the model and the test.
	work    = "echo hello > greeting.txt; echo new > added.txt; rm stale.txt; env"
	summary = "The greeting is mended."
)

// subject is a coder, and how a model tells it to run a script and to stop.
type subject struct {
	coder, model, program string
	run, stop             llmtest.Reply
}

func TestConformance(t *testing.T) {
	run, finish := llmtest.Use("run_command", map[string]string{"command": work}), llmtest.Use("finish", map[string]string{"summary": summary})
	conform(t,
		subject{"litellm", "openai/scripted", "", run, finish},
		subject{"anthropic", "anthropic/scripted", "", run, finish},
		subject{"gemini", "gemini/scripted", "", run, finish},
		subject{"plugin", "anthropic/scripted", "", llmtest.Say(work), llmtest.Say(summary)},
		subject{"command", "openai/scripted", "python3", llmtest.Say(work), llmtest.Say(summary)},
		subject{coder: "mock"},
	)
}

func TestSlowConformanceOfAgents(t *testing.T) {
	testenv.Slow(t)
	bash, stop := map[string]string{"command": work, "description": "Mend the greeting"}, llmtest.Say(summary)
	conform(t,
		subject{"claude-cli", "anthropic/claude-sonnet-4-5", "claude", llmtest.Use("Bash", bash), stop},
		subject{"codex-cli", "openai/gpt-5.5", "codex", llmtest.Use("exec_command", map[string]string{"cmd": work}), stop},
		subject{"opencode-cli", "anthropic/scripted", "opencode", llmtest.Use("bash", bash), stop},
		subject{"opencode-cli", "openai/scripted", "opencode", llmtest.Use("bash", bash), stop},
		subject{"opencode-cli", atOpenAI, "opencode", llmtest.Reply{Reasoning: true}.And("bash", bash), stop},
		subject{"opencode-cli", "gemini/scripted", "opencode", llmtest.Use("bash", bash), stop},
	)
}

func conform(t *testing.T, subjects ...subject) {
	installed := registry(t).Coders.Installed()
	for i, s := range subjects {
		t.Run(s.coder+" "+path.Dir(s.model), func(t *testing.T) {
			if s.program != "" {
				testenv.Program(t, s.program)
			}
			coder := installed[s.coder]
			t.Run("makes its change and no other", func(t *testing.T) { s.makesItsChange(t, coder) })
			// A coder's further vendors differ only in how it reaches them.
			if s.model != "" && (i == 0 || subjects[i-1].coder != s.coder) {
				t.Run("reports a model's refusal", func(t *testing.T) { s.reportsARefusal(t, coder) })
				t.Run("stops at the budget", func(t *testing.T) { s.stopsAtTheBudget(t, coder) })
				t.Run("stops when halted", func(t *testing.T) { s.stopsWhenHalted(t, coder) })
			}
		})
	}
}

func (s subject) script() func(llmtest.Call) llmtest.Reply {
	var begun atomic.Bool
	return func(llmtest.Call) llmtest.Reply {
		if begun.Swap(true) {
			return s.stop
		}
		return s.run
	}
}

func (s subject) makesItsChange(t *testing.T, coder extensions.Coder) {
	a := newAttempt(t, s.model, s.script())
	if s.model == "" {
		a.Config = `{"mock_files": [{"path": "greeting.txt", "content": "hello\n"}, {"path": "added.txt", "content": "new\n"}, {"path": "stale.txt", "action": "delete"}]}`
	}
	done, err := coder.Implement(t.Context(), a.Assignment)
	require.NoError(t, err)
	change := a.change(done)
	assert.ElementsMatch(t, []string{"added.txt", "greeting.txt", "stale.txt"}, change.Paths())
	assert.Contains(t, change.String(), "-helo\n+hello\n")
	assert.NotEmpty(t, a.progress)
	calls := a.server.Calls()
	if s.model == "" {
		assert.Empty(t, calls)
		return
	}

	assert.Equal(t, summary, done.Summary)
	assert.Contains(t, strings.Join(a.progress, "\n"), "greeting.txt")
	require.Len(t, calls, 2)
	if s.model == atOpenAI {
		assert.Equal(t, "responses", calls[0].API)
	}
	for _, want := range []string{a.Task.Text, a.Constraints[0], a.Instructions, a.Feedback[0].Text} {
		assert.Contains(t, calls[0].Text(), want)
	}
	assert.Contains(t, calls[1].Body, "USER=sandbox")
	assert.NotContains(t, calls[1].Body, llmtest.Key)
	assert.EqualValues(t, calls[0].Input+calls[1].Input, a.meter.Spent().Input)
}

func (s subject) reportsARefusal(t *testing.T, coder extensions.Coder) {
	a := newAttempt(t, s.model, llmtest.Turns(llmtest.Fail(http.StatusBadRequest, "this account is suspended")))
	done, err := coder.Implement(t.Context(), a.Assignment)
	require.ErrorContains(t, err, "this account is suspended")
	assert.NotContains(t, err.Error(), "SNODO_EGRESS", "it tried to reach a host besides the relay")
	assert.Empty(t, a.change(done))
}

func (s subject) stopsAtTheBudget(t *testing.T, coder extensions.Coder) {
	a := newAttempt(t, s.model, s.script())
	a.meter.Limit = 1
	_, err := coder.Implement(t.Context(), a.Assignment)
	assert.ErrorIs(t, err, extensions.ErrOverBudget)
	assert.Len(t, a.server.Calls(), 1)
}

func (s subject) stopsWhenHalted(t *testing.T, coder extensions.Coder) {
	ctx, halt := context.WithCancel(t.Context())
	defer halt()
	a := newAttempt(t, s.model, func(llmtest.Call) llmtest.Reply {
		halt()
		return llmtest.Reply{Wait: t.Context().Done()}
	})
	done, err := coder.Implement(ctx, a.Assignment)
	assert.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, a.change(done))
}

// The scripted model refuses a history with broken JSON in it, as the vendors do.
func TestTheBuiltInCoderSurvivesBrokenArguments(t *testing.T) {
	a := newAttempt(t, llmtest.Model, llmtest.Turns(
		llmtest.Use("edit_file", `{"path": "greeting.txt", "old": "he`),
		llmtest.Use("edit_file", `{"path": "greeting.txt", "old": "helo", "new": "hello"}`).And("finish", `{"summary": "Done."}`),
	))
	done, err := registry(t).Coders.Installed()["litellm"].Implement(t.Context(), a.Assignment)
	require.NoError(t, err)
	assert.Contains(t, a.server.Calls()[1].Text(), "not valid JSON")
	assert.Equal(t, []string{"greeting.txt"}, a.change(done).Paths())
}

func TestTheBuiltInCoderHitsThePromptCache(t *testing.T) {
	coder := registry(t).Coders.Installed()["litellm"]
	for _, model := range []string{"anthropic/scripted", "openai/scripted", "gemini/scripted"} {
		a := newAttempt(t, model, func(call llmtest.Call) llmtest.Reply {
			if call.Turn() == 20 {
				return llmtest.Use("finish", `{"summary": "Done."}`)
			}
			return llmtest.Use("read_file", `{"path": "code.txt"}`)
		})
		require.NoError(t, a.checkout.WriteFile("code.txt", []byte(strings.Repeat("a line of forty bytes, as in some code\n", 50))))
		_, err := coder.Implement(t.Context(), a.Assignment)
		require.NoError(t, err)
		spent := a.meter.Spent()
		uncached := float64(spent.Input-spent.Cached) / float64(spent.Input)
		t.Logf("%s: %.3f of the input was not cached", model, uncached)
		assert.LessOrEqual(t, uncached, 0.12, model)
	}
}
