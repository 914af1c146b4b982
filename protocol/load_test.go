package protocol_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/protocol"
)

func catalog() protocol.Catalog {
	return protocol.Catalog{
		ValidatorTypes: []string{
			"security", "architecture", "conventions", "performance", "testing", "planning", "llm",
			"acceptance", "protocol", "quality", "tests_prove_change",
		},
		Predicates: []string{"files_in_scope", "tests_exist_for_modified", "no_secrets_in_diff"},
		Coders:     []string{"litellm", "claude-cli"},
		Tools:      []string{"lookup"},
	}
}

func load(text string) (*protocol.Protocol, protocol.Problems, error) {
	return protocol.Load("p.yml", []byte(text), catalog())
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func template(t testing.TB, name, testCommand string) string {
	t.Helper()
	text, err := protocol.Template(name, testCommand)
	require.NoError(t, err)
	return string(text)
}

func TestSamplesLoadUnedited(t *testing.T) {
	for _, path := range testenv.Samples(t, "protocols/*.yml") {
		_, _, err := load(read(t, path))
		assert.NoError(t, err, path)
	}
}

func TestTemplatesLoadWithoutWarnings(t *testing.T) {
	for _, name := range protocol.TemplateNames() {
		for _, command := range []string{"", "true", "echo \"é: #\" '\\n' &&\n\tmake"} {
			p, warnings, err := load(template(t, name, command))
			require.NoError(t, err, name)
			assert.Empty(t, warnings, name)

			tests, err := p.Validator("tests")
			require.NoError(t, err)
			var tooling struct {
				Command string `json:"test_command"`
			}
			require.NoError(t, tests.Tooling.Decode(&tooling))
			assert.Equal(t, command, tooling.Command)
		}
	}
	_, err := protocol.Template("strct", "")
	assert.EqualError(t, err, `unknown template "strct"; did you mean "strict"?`)
}

// minimal has nine lines, so what a test appends starts on line 10.
const minimal = `protocol_id: p
name: P
initial_mode: build
modes:
  - {mode_id: build, name: Build, tools: [edit], validators: [clear]}
validators:
  - validator_id: clear
    validator_type: llm
    criteria: [It is clear.]
`

func edited(old, replacement string) string { return strings.Replace(minimal, old, replacement, 1) }

func mustLoad(t testing.TB, text string) *protocol.Protocol {
	t.Helper()
	p, _, err := load(text)
	require.NoError(t, err)
	return p
}

func TestDefaults(t *testing.T) {
	p := mustLoad(t, minimal+"execution:\nglobal_constraints: [{constraint_id: c, description: d, predicate: files_in_scope}]")
	assert.Equal(t, protocol.Execution{MaxRecoveryDepth: 3, MaxTotalFixAttempts: 10, MaxRetries: 3, BranchPrefix: "task", BranchTTLDays: 7, DeliveryRemote: "origin"}, p.Execution)
	assert.Equal(t, protocol.Metadata{Bot: protocol.BotSettings{CIRepair: true, SecondApprover: true}}, p.Metadata)
	assert.Equal(t, protocol.Validator{ID: "clear", Type: "llm", Phase: protocol.PreExecute, Criteria: []string{"It is clear."}, Scope: "task"}, p.Validators[0])
	assert.Equal(t, "1.0.0", p.Version)
	assert.Equal(t, protocol.Unanimous, p.Policy)
	assert.Equal(t, protocol.Blocker, p.GlobalConstraints[0].Severity)
	assert.Equal(t, []protocol.Grant{"approve", "merge"}, p.ExclusiveTools)
	assert.Equal(t, []string{".snodo/"}, p.WriteAllowedPrefixes)
	assert.Equal(t, 1, p.Queue.ParallelRuns)
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte(minimal))), mustLoad(t, minimal).Digest)
}

func TestValuesAsPeopleWriteThem(t *testing.T) {
	p := mustLoad(t, minimal+`  - &judge
    validator_id: first
    validator_type: Security
    evaluation_phase: POST_EXECUTE
    severity_cap: Warn
    judges_spec: yes
    validator_tools: [lookup, {name: lookup, options: {deep: on, word: "on", n: 1_000, day: 2026-01-02, far: .inf}}]
  - {validator_id: second, <<: *judge, judges_spec: Off}
version: 1.0
execution: {max_recovery_depth: 0, max_retries: "2", prepare_command: ""}
metadata: {gitlab_url: "https://git.example", tags: [a], bot: {ci_repair: no}}
`)
	first, second := p.Validators[1], p.Validators[2]
	assert.Equal(t, protocol.Validator{
		ID: "first", Type: "security", Phase: protocol.PostExecute, SeverityCap: protocol.Warn, JudgesSpec: true, Scope: "task",
		ValidatorTools: []protocol.ValidatorTool{{Name: "lookup"}, {Name: "lookup", Options: `{"day":"2026-01-02","deep":true,"far":".inf","n":1000,"word":"on"}`}},
	}, first)
	first.ID, first.JudgesSpec = "second", false
	assert.Equal(t, first, second)
	assert.Equal(t, "1.0", p.Version)
	assert.Equal(t, []int{0, 2}, []int{p.Execution.MaxRecoveryDepth, p.Execution.MaxRetries})
	assert.Equal(t, new(""), p.Execution.PrepareCommand)
	assert.Equal(t, map[string]string{"gitlab_url": "https://git.example"}, p.Metadata.Text)
	assert.False(t, p.Metadata.Bot.CIRepair)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := mustLoad(t, minimal)
	for name, text := range map[string]string{
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(minimal, "\n", "\r\n"),
		"UTF-16":           "\xff\xfe" + strings.Join(strings.Split(minimal, ""), "\x00") + "\x00",
		"document markers": "---\n" + minimal + "---\n",
		"no last newline":  strings.TrimSpace(minimal),
		"a voter twice":    edited("[clear]", "[clear, clear]"),
		"capitals":         edited("[edit]", "[Edit]"),
	} {
		got := mustLoad(t, text)
		got.Digest = want.Digest
		assert.Equal(t, want, got, name)
	}
}

func TestErrors(t *testing.T) {
	const constraint = "{constraint_id: c, description: d, predicate: files_in_scope}"
	for want, text := range map[string]string{
		`1: the file is empty`:                                           "# nothing\n",
		`1: not valid YAML: remove the`:                                  "```yaml\n" + minimal + "```\n",
		`2: not valid YAML: this line has a no-break space`:              edited("name: P", "name:\u00a0P"),
		`1: the protocol must be a mapping`:                              "- a\n",
		`1: the protocol needs a value for name`:                         edited("name: P\n", ""),
		`2: name must not be blank`:                                      edited("name: P", `name: " "`),
		`2: unknown key "nme"; did you mean "name"?`:                     edited("name: P", "nme: P"),
		`3: unknown mode "built"; did you mean "build"?`:                 edited("mode: build", "mode: built"),
		`5: unknown validator "clean"; did you mean "clear"?`:            edited("[clear]", "[clean]"),
		`5: "merge" may be granted only once`:                            edited("[edit]", "[merge, merge]"),
		`5: "edit" may be granted only once`:                             edited("[edit]", "[edit, edit]") + "exclusive_tools: [edit]",
		`5: mode "build" holds dispatch`:                                 edited("[edit]", "[dispatch]") + "    evaluation_phase: post_execute",
		`5: delivery and auto_merge are both set`:                        edited("tools:", "delivery: push_branch, auto_merge: no, tools:"),
		`5: an entry of transitions must not be blank`:                   edited("tools:", "transitions: {done: }, tools:"),
		`9: an entry of criteria must be text; put quotes`:               edited("It is clear.", "Clear: very"),
		`10: unknown key "protected_path"; did you mean`:                 minimal + "protected_path: [a]",
		`10: protected_paths must be a list`:                             minimal + "protected_paths: docs",
		`10: the key "name" is repeated; it is already set on line 2`:    minimal + "name: Q",
		`10: disagreement_policy must be one of unanimous,`:              minimal + "disagreement_policy: most",
		`10: the majority policy needs at least 2`:                       minimal + "disagreement_policy: majority",
		`10: max_retries must be from 0 to 10, not 11`:                   minimal + "execution: {max_retries: 11}",
		`10: max_retries must be a whole number`:                         minimal + "execution: {max_retries: 1.5}",
		`10: parallel_runs must be at least 1, not 0`:                    minimal + "queue: {parallel_runs: 0}",
		`10: judges_spec must be true or false`:                          minimal + "    judges_spec: maybe",
		`10: an entry of tools must be one of read_file,`:                minimal + "    tools: [write_file]",
		`10: scope wave is valid only`:                                   minimal + "    scope: wave\n    evaluation_phase: post_execute",
		`10: validator_id "clear" is already used on line 7`:             minimal + "  - {validator_id: clear, validator_type: llm}",
		`10: unknown validator_type "qualty"; did you mean "quality"?`:   minimal + "  - {validator_id: q, validator_type: qualty}",
		`10: role_id "r" is already used`:                                minimal + "roles: [{role_id: r, name: R}, {role_id: r, name: S}]",
		`10: constraint_id "c" is already used on line 11`:               minimal + "    constraints: [" + constraint + "]\nglobal_constraints: [" + constraint + "]",
		`10: constraint "c" needs a predicate or an expression`:          minimal + "global_constraints: [{constraint_id: c, description: d}]",
		`10: unknown predicate "in_scope"`:                               minimal + "global_constraints: [{constraint_id: c, description: d, predicate: in_scope}]",
		`10: module_id may hold only letters`:                            minimal + "modules: [{module_id: a/b, paths: [a]}]",
		`10: paths needs at least one entry`:                             minimal + "modules: [{module_id: a, paths: []}]",
		`10: unknown validator "x"`:                                      minimal + "modules: [{module_id: a, paths: [a], validators: [x]}]",
		`10: unknown key "drafts"; did you mean "draft"?`:                minimal + "metadata: {bot: {drafts: true}}",
		`10: unknown mode "review"`:                                      minimal + "metadata: {bot: {review_mode: review}}",
		`10: title_pattern is not a regular expression`:                  minimal + `metadata: {bot: {title_pattern: "("}}`,
		`10: a second YAML document starts here`:                         minimal + "---\nname: Q",
		`10: not valid YAML: this line is indented with a tab`:           minimal + "\tmodel: m",
		`10: not valid YAML: this line holds bytes that are not UTF-8`:   minimal + "version: caf\xe9 x",
		`10: not valid YAML: this alias names no earlier anchor`:         minimal + "protected_paths: [*lock]",
		`10: the key "\u00a0\u00a0model" has a space in it that is not`:  minimal + "\u00a0\u00a0model: m",
		`10: an entry of protected_paths is in curly quotes`:             minimal + "protected_paths: [“docs/”]",
		`1: the file is larger than the limit of 1 MB`:                   minimal + strings.Repeat("#", protocol.MaxSize),
		`10: nested more than 50 levels deep`:                            minimal + "metadata: " + strings.Repeat("[", 99) + strings.Repeat("]", 99),
		`10: nested more than 50 levels deep, or an alias refers to its`: minimal + "metadata: &m {a: *m}",
		`10: not valid YAML: exceeded max depth`:                         minimal + "metadata: " + strings.Repeat("[", 500_000),
		`10: a list or mapping has more than the limit of 1000`:          minimal + "protected_paths: [" + strings.Repeat("a,", 1001) + "]",
	} {
		p, _, err := load(text)
		var problems protocol.Problems
		if assert.ErrorAs(t, err, &problems, want) {
			assert.Nil(t, p)
			assert.Len(t, problems, 1, "%v", problems)
			assert.ErrorContains(t, err, "p.yml:"+want)
		}
	}
}

func TestAllErrorsComeInLineOrder(t *testing.T) {
	_, _, err := load(edited("mode: build", "mode: x") + "queue: 3\nversion: []")
	var problems protocol.Problems
	require.ErrorAs(t, err, &problems)
	require.Len(t, problems, 3)
	assert.Equal(t, []int{3, 10, 11}, []int{problems[0].Line, problems[1].Line, problems[2].Line})
}

func TestAliasBombIsRefused(t *testing.T) {
	bomb := minimal + "    tooling:\n      a0: &a0 [x]\n"
	for i := 1; i < 20; i++ {
		bomb += fmt.Sprintf("      a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	_, _, err := load(bomb)
	assert.ErrorContains(t, err, "once its aliases are expanded")
}

func TestFailedPluginMakesAnUnknownTypeAnError(t *testing.T) {
	installed := catalog()
	installed.FailedPlugins = []string{"licences"}
	_, _, err := protocol.Load("p.yml", []byte(edited("llm", "licence")), installed)
	assert.ErrorContains(t, err, "a plugin that failed to load: licences")
}

func TestMessagesNeverRepeatAToken(t *testing.T) {
	const token = "Zq81hunter2Zq81"
	for _, text := range []string{
		"metadata: {github_token: &t TOKEN}\ndisagreement_policy: *t",
		"metadata: {github_token: &t TOKEN, bot: {review_mode: *t}}",
		"metadata: {github_token: TOKEN, github_token: TOKEN}",
		"metadata: {bot: {github_token:TOKEN}}",
		"metadata: {github_token: *TOKEN}",
		"metadata: github_token=TOKEN",
		"metadata:\n  github_token: \"TOKEN",
	} {
		_, warnings, err := load(minimal + strings.ReplaceAll(text, "TOKEN", token))
		said := fmt.Sprint(warnings, err)
		assert.Contains(t, said, "p.yml:", text)
		assert.NotContains(t, said, "hunter2", text)
	}
}

func TestWarnings(t *testing.T) {
	const three = "  - {validator_id: b, validator_type: llm}\n  - {validator_id: c, validator_type: llm}\n"
	for want, text := range map[string]string{
		`4: no mode can code`:                                                 edited("[edit]", "[read]"),
		`5: mode "build" lists no pre_execute validator`:                      edited("[clear]", "[]"),
		`5: unknown tool "assess" grants nothing`:                             edited("[edit]", "[edit, assess]"),
		`5: unknown coder "claude"`:                                           edited("tools:", "coder: claude, tools:"),
		`8: unknown validator_type "style"`:                                   edited("llm", "style"),
		`10: unknown key "owner" is ignored`:                                  minimal + "owner: me",
		`10: the key "bots" means nothing here`:                               minimal + "metadata: {bots: {draft: true}}",
		`10: nothing built in reads "test_comand"`:                            minimal + "    tooling: {test_comand: x}",
		`10: the tool "search" is not installed`:                              minimal + "    validator_tools: [search]",
		`10: constraint "c" has only prose`:                                   minimal + "global_constraints: [{constraint_id: c, description: d, expression: e}]",
		`10: quorum among fewer than 3`:                                       minimal + "disagreement_policy: quorum",
		`10: "q" is the only post_execute validator`:                          minimal + "  - {validator_id: q, validator_type: quality, evaluation_phase: post_execute}",
		`10: with this cap and the any policy`:                                minimal + "  - {validator_id: q, validator_type: quality, severity_cap: warn}\ndisagreement_policy: any",
		`10: the paths of modules "b" and "a" overlap`:                        minimal + `modules: [{module_id: a, paths: ["x/**"]}, {module_id: b, paths: [x/y]}]`,
		`12: quorum is 67%, so 2 of 3 pre_execute validators do not`:          edited("[clear]", "[clear, b, c]") + three + "disagreement_policy: quorum",
		`10: these fields load but have no effect in snodo-bot: roles, queue`: minimal + "queue: {}\nroles: []",
	} {
		_, warnings, err := load(text)
		assert.NoError(t, err, want)
		assert.ErrorContains(t, warnings, "p.yml:"+want)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(minimal + "metadata: &m {<<: {a: b}, bot: {draft: on}}\nqueue: *m")
	for _, name := range protocol.TemplateNames() {
		f.Add(template(f, name, ""))
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, _, err := load(text)
		if err != nil {
			var problems protocol.Problems
			require.ErrorAs(t, err, &problems)
			require.Positive(t, problems[0].Line)
			return
		}
		mode, err := p.Mode("")
		require.NoError(t, err)
		for _, id := range mode.Validators {
			_, err := p.Validator(id)
			require.NoError(t, err)
		}
		_, err = json.Marshal(p)
		require.NoError(t, err)
		require.Empty(t, protocol.Loosened(p, p))
	})
}

func BenchmarkLoad(b *testing.B) {
	text := template(b, "default", "")
	for b.Loop() {
		mustLoad(b, text)
	}
}
