package plugin_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/extensionstest"
	"github.com/snodo-bot/snodo-bot/extensions/plugin"
	"github.com/snodo-bot/snodo-bot/providers"
)

func TestLoading(t *testing.T) {
	var r extensions.Registry
	require.NoError(t, r.Validators.Add(guest{}, "quality"))
	require.NoError(t, r.Tools.Add(guest{}, "read_file"))
	load(t, &r, files{
		"README.md":    "Not a plugin.",
		".hidden":      "#!/bin/sh\nexit 1",
		"lib/helper":   "#!/bin/sh\nexit 1",
		"a-first":      script("raw", "validator.mine", "read_file", "strict", "docs.search"),
		"b-second":     script("raw", "validator.mine"),
		"built-in":     script("raw", "predicate.fine", "validator.quality"),
		"empty":        script("raw"),
		"exits":        "#!/bin/sh\necho no licence >&2; exit 4",
		"leaves-child": "#!/bin/sh\nsleep 600 &\nexit 5",
		"prints":       "#!/bin/sh\necho hello; exec sleep 600",
	})
	assert.Equal(t, []string{"a-first"}, r.Plugins.Names())
	failures := map[string]string{
		"b-second": `"mine" is taken`, "built-in": `"quality" is taken`, "empty": "no usable tools",
		"exits": "exit status 4 no licence", "leaves-child": "exit status 5", "prints": "did not start as an MCP server",
	}
	assert.Len(t, r.Plugins.Failed(), len(failures))
	for name, want := range failures {
		assert.ErrorContains(t, r.Plugins.Failed()[name], want)
	}
	assert.Empty(t, r.Predicates.Names(), "a plugin that fails installs nothing")
	assert.Equal(t, guest{}, r.Tools.Installed()["read_file"])
	assert.Equal(t, []string{"docs_search", "read_file", "strict"}, r.Tools.Names())
	assert.Contains(t, r.Tools.Failed(), "a-first/read_file")

	text, err := r.Tools.Installed()["strict"].Call(t.Context(), extensions.ToolUse{Arguments: []byte(`{"n":1}`)})
	require.NoError(t, err)
	assert.Equal(t, `{"n":1}`, text, "a closed schema gets no context")
}

func TestLoadingOddFolders(t *testing.T) {
	var r extensions.Registry
	dir := t.TempDir()
	require.NoError(t, plugin.Load(t.Context(), dir+"/missing", &r).Close())
	assert.Empty(t, r.Plugins.Failed())

	require.NoError(t, os.WriteFile(dir+"/no-bit", []byte("#!/bin/sh\n"), 0o644))
	require.NoError(t, os.Symlink("gone", dir+"/link"))
	require.NoError(t, plugin.Load(t.Context(), dir, &r).Close())
	assert.ErrorContains(t, r.Plugins.Failed()["no-bit"], "permission denied")
	assert.ErrorContains(t, r.Plugins.Failed()["link"], "no such file")
}

// pid is the process that serves a well-behaved call.
func pid(t *testing.T, validator extensions.Validator) int {
	result, err := validator.Validate(t.Context(), evaluation(t, "behave"))
	require.NoError(t, err)
	id, err := strconv.Atoi(result.Justification)
	require.NoError(t, err)
	return id
}

func TestAFaultIsAnErrorAndThePluginRestarts(t *testing.T) {
	var r extensions.Registry
	load(t, &r, files{"raw": script("raw", "validator.raw", "predicate.raw", "provider.raw.merge")})
	validator := r.Validators.Installed()["raw"]
	for task, want := range map[string]string{
		"crash":   "exit status 3 out of cheese",
		"flood":   "over 16 MB",
		"chatter": "over 16 MB",
		"prose":   "invalid character",
		`{"content":[{"type":"text","text":"pass"}]}`:          "severity is",
		`{"content":[],"structuredContent":{"severity":"ok"}}`: `severity is "ok"`,
		`{"content":[],"structuredContent":["pass"]}`:          "unusable answer",
		`null`: "plugin raw",
	} {
		before := pid(t, validator)
		result, err := validator.Validate(t.Context(), evaluation(t, task))
		assert.ErrorContains(t, err, want, task)
		assert.Zero(t, result)
		assert.ErrorIs(t, syscall.Kill(before, 0), syscall.ESRCH, task)
	}

	before := pid(t, validator)
	_, err := validator.Validate(t.Context(), evaluation(t, `{"isError":true,"content":[{"type":"text","text":"no key"}],"structuredContent":{"severity":"pass"}}`))
	assert.EqualError(t, err, "plugin raw: no key")
	assert.Equal(t, before, pid(t, validator), "an orderly error needs no restart")

	e := evaluation(t, "")
	_, err = r.Predicates.Installed()["raw"].Evaluate(t.Context(), extensions.Question{Mode: e.Mode, Workspace: e.Workspace})
	assert.ErrorContains(t, err, "passed is missing")
	provider, err := r.Providers.Installed()["raw"].New(t.Context(), providers.Project{})
	require.NoError(t, err)
	_, err = provider.Merge(t.Context(), "1", "abc")
	assert.ErrorContains(t, err, "result is missing")
	assert.True(t, providers.Is(provider.Comment(t.Context(), "1", "x"), providers.Unsupported))
}

func TestAHangHoldsUpNoOtherCall(t *testing.T) {
	var r extensions.Registry
	dir := extensionstest.Checkout(t, files{"raw": script("raw", "validator.raw")}).Dir()
	plugins := plugin.Load(t.Context(), dir, &r)
	validator := r.Validators.Installed()["raw"]
	hung := pid(t, validator)

	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := validator.Validate(ctx, evaluation(t, "hang"))
		failed <- err
	}()
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(dir, ".hanging"))
		return err == nil
	}, time.Minute, 5*time.Millisecond)
	other := pid(t, validator)
	cancel()
	assert.ErrorIs(t, <-failed, context.Canceled)
	assert.ErrorIs(t, syscall.Kill(hung, 0), syscall.ESRCH)

	assert.Equal(t, other, pid(t, validator))
	require.NoError(t, plugins.Close())
	assert.ErrorIs(t, syscall.Kill(other, 0), syscall.ESRCH)
}
