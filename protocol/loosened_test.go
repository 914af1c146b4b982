package protocol_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/protocol"
)

func TestLoosened(t *testing.T) {
	text := template(t, "strict", "make test") + "metadata: {bot: {run_tokens: 500}}\n"
	before := mustLoad(t, text)
	for _, c := range []struct {
		old, now, want string
		// ranked marks a change whose reverse tightens, and so goes unmentioned.
		ranked bool
	}{
		{"policy: unanimous", "policy: any", "The disagreement policy goes from unanimous to any.", true},
		{"severity_cap: blocker", "severity_cap: warn", `Validator "does_the_task" is now capped at warn.`, true},
		{"      - No check of identity", "      # ", `Validator "security" drops or rewords the criterion "No check of identity or permission is removed or weakened.".`, true},
		{"clear_task, tests, ", "clear_task, ", `Mode "build" no longer runs validator "tests".`, true},
		{"[edit, test]", "[edit, test, approve]", `Mode "build" gains the grant "approve".`, true},
		{"[review, merge]", "[merge]", `Mode "review" no longer reviews change requests.`, false},
		{`["**/CODEOWNERS"]`, "[]", `"**/CODEOWNERS" is no longer a protected path.`, true},
		{"no_secrets_in_diff", "no_secrets_in_diff\n    severity: warn", `Constraint "no_secrets" goes from blocker to warn.`, true},
		{"no_secrets_in_diff", "no_secrets_in_diff\n    params: {patterns: {a: b}}", `The predicate or params of constraint "no_secrets" change.`, false},
		{"id: no_secrets", "id: other", `Constraint "no_secrets" is removed.`, false},
		{`"make test"`, `"true"`, `The test command or other tooling of validator "tests" changes.`, false},
		{"execution:\n", "execution:\n  prepare_command: sh x\n", "The prepare command changes.", false},
		{"delivery: change_request", "delivery: local_merge", `Mode "build" now delivers by local_merge.`, true},
		{"metadata:", "modules: [{module_id: m, paths: [a]}]\nmetadata:", `Module "m" is new, and can replace the scope and the test command.`, false},
		{"500", "500, second_approver: no", "A second approver is no longer needed.", true},
		{"500", "500, trusted_authors: [eve]", `"eve" becomes a trusted author.`, true},
		{"500", "0", "The token budget of a run goes up.", true},
	} {
		require.Contains(t, text, c.old)
		after := mustLoad(t, strings.Replace(text, c.old, c.now, 1))
		assert.Contains(t, protocol.Loosened(before, after), c.want)
		if c.ranked {
			assert.Empty(t, protocol.Loosened(after, before), c.want)
		}
	}
	assert.Contains(t, protocol.Loosened(before, mustLoad(t, minimal)), `Validator "tests" is removed.`)
}
