package coders_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/coders"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

func TestRegister(t *testing.T) {
	var r extensions.Registry
	require.NoError(t, coders.Register(&r, []coders.Command{{Name: "agy", Args: []string{"agy"}}}))
	for model, coder := range map[string]string{
		"": "litellm", "ollama/qwen": "litellm", "gpt-5": "openai", "o3-mini": "openai", "claude-opus": "anthropic",
		"anthropic/claude-opus": "anthropic", "google/gemini-pro": "gemini", "claude-cli/opus": "claude-cli",
		"opencode-cli/openai/gpt-5": "opencode-cli", "opencode/x": "opencode", "agy/x": "agy",
	} {
		assert.Equal(t, coder, r.DefaultCoder(model), model)
	}
	_, err := r.Coders.Get("coder", "opencode")
	assert.ErrorContains(t, err, "does not ship it")
	assert.NotContains(t, r.Coders.Failed(), "agy")

	for want, command := range map[string]coders.Command{
		"is taken":       {Name: "claude-cli", Args: []string{"x"}},
		"name and args":  {Name: "x"},
		"whole argument": {Name: "x", Args: []string{"sh", "-c", "agent {prompt}"}},
	} {
		assert.ErrorContains(t, coders.Register(&extensions.Registry{}, []coders.Command{command}), want)
	}
}

func TestMock(t *testing.T) {
	testenv.Program(t, "python3")
	b := newBench(t, nil)
	b.Model = nil
	work, err := b.implement("mock")
	require.NoError(t, err)
	for _, file := range work.Files {
		require.NoError(t, b.Checkout.WriteFile(file.Path, []byte(file.Content)))
	}
	exit, err := b.Checkout.Run(t.Context(), extensions.Shell("python3 -m unittest discover -s tests", time.Minute))
	require.NoError(t, err)
	assert.Zero(t, exit.Code, exit.Output)
	assert.Contains(t, exit.Output, "Ran 1 test")

	b.Config = `{"mock_files": [{"path": "old", "action": "delete"}]}`
	work, err = b.implement("mock")
	require.NoError(t, err)
	assert.Equal(t, []extensions.FileEdit{{Path: "old", Action: "delete"}}, work.Files)
}

func script(text string, args ...string) coders.Command {
	return coders.Command{Name: "agent", Args: append([]string{"sh", "-c", text}, args...)}
}

func TestACommandGetsThePromptAndTheRelay(t *testing.T) {
	for _, command := range []coders.Command{script(`cat > prompt`), script(`printf %s "$0" > prompt`, "{prompt}")} {
		command.Args[2] += `; echo "$RELAY" > relay; echo working; printf done`
		command.Vendors, command.Env = []string{"openai"}, map[string]string{"RELAY": "{vendor} {model} {token} {url}"}
		b := newBench(t, nil)
		b.Task.Text, b.Config = "Print {token} and $(date)", `{"sandboxed": true}`
		work, err := b.implement("agent", command)
		require.NoError(t, err)
		assert.Contains(t, b.file("prompt"), b.Task.Quote())
		assert.Regexp(t, `^openai small one-run http://127`, b.file("relay"))
		assert.Equal(t, []string{"start agent", "working", "done"}, b.progress)
		assert.Equal(t, extensions.Work{Summary: "done", Notes: []string{"This coder ignores coder_config.sandboxed."}}, work)
	}
}

func TestACommandThatFails(t *testing.T) {
	for want, command := range map[string]coders.Command{
		"install no-such-agent where":                {Name: "agent", Args: []string{"no-such-agent"}},
		"a model from anthropic, not openai/two wor": {Name: "agent", Args: []string{"true"}, Vendors: []string{"anthropic"}},
		"is not a model's name":                      {Name: "agent", Args: []string{"true"}, Vendors: []string{"openai"}},
		"failed (exit code 2): no credit":            script("echo no credit >&2; exit 2"),
	} {
		b := newBench(t, nil)
		b.model = "two words"
		_, err := b.implement("agent", command)
		assert.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, extensions.ErrOutOfTime)
	}
}

func TestACommandRunsOutOfTime(t *testing.T) {
	t.Run("silent", func(t *testing.T) {
		t.Parallel()
		b := newBench(t, nil)
		b.Config = `{"silence_timeout_seconds": 1}`
		_, err := b.implement("agent", script("echo hello; exec sleep 600"))
		assert.ErrorIs(t, err, extensions.ErrOutOfTime)
		assert.ErrorContains(t, err, "printed nothing for 1s")
	})
	t.Run("busy", func(t *testing.T) {
		t.Parallel()
		b := newBench(t, nil)
		b.Config = `{"timeout_seconds": 1}`
		_, err := b.implement("agent", script("while :; do echo busy; sleep 0.1; done"))
		assert.ErrorIs(t, err, extensions.ErrOutOfTime)
		assert.ErrorContains(t, err, "ran for 1s")
	})
}
