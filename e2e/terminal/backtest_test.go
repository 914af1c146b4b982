package terminal_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/protocol"
)

func outcomes(b report.Backtest) (words []string) {
	for _, change := range b.Changes {
		words = append(words, change.Outcome)
	}
	return words
}

func TestBacktest(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.Commit("Break the tests", map[string]string{"app.txt": "BROKEN\n"})
	u.Commit("Mend them", map[string]string{"app.txt": "mended\n"})
	u.Commit("Change nothing", nil)
	u.Git("checkout", "-qb", "topic")
	u.Commit("Bring a bug", map[string]string{"bug.txt": "BUGGY\n"})
	u.Commit("Add more", map[string]string{"more.txt": "more\n"})
	u.Git("checkout", "-q", "trunk")
	u.Git("merge", "-q", "--no-ff", "-m", "Merge topic", "topic")

	exit := u.says(0, "would have stopped 1 of 4 changes", "backtest")
	t.Log(exit.Stdout)
	assert.Regexp(t, `tests +2 +0 +0 +1 `, exit.Stdout)
	assert.Empty(t, exit.Stderr, "the bar is for terminals")
	assert.Empty(t, u.model.Calls())

	poor := decode[report.Backtest](u, 0, "backtest", "--judges", "--budget", "1", "--jobs", "1")
	assert.Equal(t, []string{"empty", "error", "error"}, outcomes(poor)[1:])
	assert.Contains(t, poor.Changes[2].Review.Halt.Reason, "--budget")

	judged := decode[report.Backtest](u, 0, "backtest", "--judges", "--last", "3")
	assert.Equal(t, []string{"blocked", "empty", "passed"}, outcomes(judged))
	var tokens int64
	for _, validator := range judged.Validators {
		tokens += validator.Tokens
	}
	assert.Positive(t, tokens)
	assert.Equal(t, judged.Tokens, tokens)
}

// The test command is replaced, since the real one would run this test again for each commit.
func TestSlowBacktestOfThisRepository(t *testing.T) {
	testenv.Slow(t)
	root := testenv.Root(t)
	u := userOf(t, rig.NewClone(t, root), rig.Script)
	u.says(0, "is valid", "check", root+"/"+protocol.Path)
	rules := regexp.MustCompile(`(test_command|prepare_command): .*`).ReplaceAllString(read(t, root, protocol.Path), "$1: test -s go.mod")
	result := decode[report.Backtest](u, 0, "backtest", "--last", "10", "--protocol", u.write("trial.yml", rules))
	t.Log(result.Text())
	require.Len(t, result.Changes, 10)
	assert.Zero(t, result.Errors)
	assert.Contains(t, outcomes(result), "passed")
}
