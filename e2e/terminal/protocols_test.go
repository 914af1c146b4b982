package terminal_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// fixable is a repository with a bug, and the task that mends it with a test.
type fixable struct {
	files map[string]string
	task  string
}

func goProject() fixable {
	return fixable{map[string]string{
		"go.mod":           "module example.test/calc\n\ngo 1.22\n",
		"src/calc.go":      "package calc\n\nfunc Double(n int) int { return n }\n",
		"src/calc_test.go": "package calc\n",
	}, `Double returns its argument unchanged
WRITE src/calc.go: package calc\n\nfunc Double(n int) int { return 2 * n }
WRITE src/calc_test.go: package calc\n\nimport "testing"\n\nfunc TestDouble(t *testing.T) {\n if Double(2) != 4 {\n t.Fail()\n}\n}`}
}

func nodeProject() fixable {
	return fixable{map[string]string{
		"package.json": `{"name": "calc", "scripts": {"test": "node --test"}}`,
		"calc.js":      "exports.double = n => n\n",
	}, `double returns its argument unchanged
WRITE calc.js: exports.double = n => 2 * n
WRITE calc.test.js: require("node:test")("double", () => require("assert").equal(require("./calc").double(2), 4))`}
}

var unsteady = regexp.MustCompile(`\S+/\w{8}/\S+`)

// headline is a command's outcome in the words that its user reads.
func (u user) headline(args ...string) string {
	u.t.Helper()
	exit := rig.Run(u.t, u.Dir, u.env, append(args, "--json")...)
	var done result
	require.NoError(u.t, json.Unmarshal([]byte(exit.Stdout), &done))
	headline := unsteady.ReplaceAllString(done.Headline, "BRANCH")
	if done.Halt != nil {
		headline += ": " + done.Halt.Reason
	}
	return headline
}

// The repository has no code host, so a change request can get no further than its branch.
const (
	noHost   = "The change could not be delivered"
	onBranch = "The change is on branch BRANCH"
	merged   = "Merged the change"
	reviewed = "The review passed"
	untested = ", but no tests ran"

	cannotCode = "That cannot be done as asked: mode %q cannot code, as it does not hold the edit tool"
)

func TestSlowEverySampleProtocol(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	want := map[string]struct{ run, review string }{
		"2+n.yml":              {onBranch, reviewed},
		"bugfix-surgeon.yml":   {merged + untested, reviewed + untested},
		"compiler-example.yml": {fmt.Sprintf(cannotCode, "planning"), reviewed + untested},
		"design.yml":           {noHost, reviewed},
		"docs.yml":             {noHost, reviewed},
		"greenfield.yml":       {merged + untested, reviewed + untested}, // its first mode writes decisions, and lists no tests
		"intent.yml":           {merged + untested, `The protocol needs attention: the gate is empty: mode "producer" has no validator that can judge a diff`},
		"product.yml":          {noHost, reviewed},
		"solo.yml":             {merged, reviewed},
		"team.yml":             {onBranch, reviewed},
	}
	samples, project := testenv.Samples(t, "protocols/*.yml"), goProject()
	u := userOf(t, rig.NewRepository(t, project.files), rig.Script)
	start := u.Git("rev-parse", "HEAD")
	u.Commit("Use the rig's protocol", rig.Files(rig.Protocol))
	fix := u.run(0, project.task).Commit

	for _, sample := range samples {
		name := filepath.Base(sample)
		require.Contains(t, want, name)
		u.says(0, "is valid", "check", sample)
		u.Git("reset", "-q", "--hard", start)
		base := u.Commit("Adopt "+name, map[string]string{protocol.Path: read(t, sample)})
		assert.Equal(t, want[name].run, u.headline("run", project.task), name)
		u.Git("reset", "-q", "--hard", base)
		u.Git("cherry-pick", fix)
		assert.Equal(t, want[name].review, u.headline("validate", "--base", base), name)
	}
}

func TestSlowEveryTemplateWorksUnedited(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	want := map[string]string{"default": noHost, "solo": merged, "team": noHost, "strict": noHost, "docs": noHost, "review-only": fmt.Sprintf(cannotCode, "review")}
	for language, project := range map[string]fixable{"Go": goProject(), "JavaScript": nodeProject()} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			testenv.Program(t, "npm")
			u := userOf(t, rig.NewRepository(t, project.files), rig.Script)
			start := u.Git("rev-parse", "HEAD")
			for _, name := range protocol.TemplateNames() {
				u.Git("reset", "-q", "--hard", start)
				u.says(0, language+" project", "init", "--template", name)
				u.Commit("Adopt "+name, nil)
				task := project.task
				if name == "docs" {
					task = "Explain double\nWRITE docs/double.md: It doubles."
				}
				assert.Equal(t, want[name], u.headline("run", task), name)
			}
		})
	}
}
