package coders_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/extensionstest"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

// The MCP project's reference server knows nothing of snodo-bot.
func TestSlowAnMCPServerFromNpmIsAValidatorTool(t *testing.T) {
	testenv.Slow(t)
	var r extensions.Registry
	install(t, &r, testenv.Program(t, "mcp-server-everything"), "everything")
	tool, err := r.Tools.Get("tool", "get-sum")
	require.NoError(t, err)
	assert.NotEmpty(t, tool.Definition().Description)
	assert.Contains(t, string(tool.Definition().Parameters), `"required":["a","b"]`)

	use := extensions.ToolUse{Arguments: []byte(`{"a": 40, "b": 2}`), Workspace: extensionstest.Workspace(t, nil)}
	text, err := tool.Call(t.Context(), use)
	require.NoError(t, err)
	assert.Contains(t, text, "42")

	use.Arguments = []byte(`{"a": "forty"}`)
	_, err = tool.Call(t.Context(), use)
	assert.ErrorContains(t, err, "number")
}
