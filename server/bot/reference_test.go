package bot_test

import (
	"flag"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/server/bot"
)

var update = flag.Bool("update", false, "rewrite the table in docs/commands.md")

func TestTheManualListsTheCommands(t *testing.T) {
	const path = "../../docs/commands.md"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	table := regexp.MustCompile(`(?s)<!-- commands -->.*<!-- /commands -->`)
	require.Regexp(t, table, string(page))
	current := table.ReplaceAllLiteral(page, []byte("<!-- commands -->\n"+bot.Reference()+"<!-- /commands -->"))
	if *update {
		require.NoError(t, os.WriteFile(path, current, 0o644))
		return
	}
	require.Equal(t, string(current), string(page), "run go test ./server/bot -update")
}
