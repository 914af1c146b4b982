package validators_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/extensionstest"
	"github.com/snodo-bot/snodo-bot/extensions/llm"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/extensions/tools"
	"github.com/snodo-bot/snodo-bot/extensions/validators"
	"github.com/snodo-bot/snodo-bot/protocol"
)

type files = extensionstest.Files

func registry(t *testing.T) *extensions.Registry {
	var r extensions.Registry
	require.NoError(t, errors.Join(validators.Register(&r), tools.Register(&r)))
	return &r
}

// evaluation has a validator of the type judge the writing of some files.
func evaluation(t *testing.T, kind string, base, written files) extensions.Evaluation {
	head, mode := extensionstest.With(base, written), protocol.Mode{ID: "build", Name: "Build"}
	e := extensions.Evaluation{
		Validator: &protocol.Validator{ID: "v", Type: kind, Criteria: []string{"It is tidy."}},
		Protocol:  &protocol.Protocol{Modes: []protocol.Mode{mode}}, Mode: &mode, Task: extensions.Task{Text: "Fix the sum."},
		Workspace: extensionstest.Workspace(t, base, head), Base: extensionstest.Workspace(t, base), Trusted: extensionstest.Workspace(t, base),
	}
	if written != nil {
		e.Change = extensionstest.Change(t, base, head)
	}
	return e
}

func validate(t *testing.T, e extensions.Evaluation) (protocol.Result, error) {
	validator, err := registry(t).Validators.Get("type", e.Validator.Type)
	require.NoError(t, err)
	return validator.Validate(t.Context(), e)
}

func verdict(t *testing.T, e extensions.Evaluation) protocol.Result {
	t.Helper()
	result, err := validate(t, e)
	require.NoError(t, err)
	return result
}

func scripted(t *testing.T, e *extensions.Evaluation, script func(llmtest.Call) llmtest.Reply) *llmtest.Server {
	server := llmtest.New(script)
	t.Cleanup(server.Close)
	e.Model, _ = llm.New(server.Getenv, nil).For(llm.Choice{Default: "anthropic/m"}).Open(extensions.Judging, "", &extensionstest.Meter{})
	return server
}

func pass() llmtest.Reply { return llmtest.Verdict(protocol.Pass, "Fine.") }

func TestAVerdict(t *testing.T) {
	e := evaluation(t, "security", nil, files{"a.go": "package a\n"})
	e.Modules = []*protocol.Module{{DecisionsPath: "api/adr"}}
	finding := protocol.Finding{Path: "a.go", Line: 1, Message: "Bad name.", Suggestion: "package b"}
	server := scripted(t, &e, llmtest.Turns(llmtest.Verdict(" Blocker", "No.", finding)))

	assert.Equal(t, protocol.Result{Severity: protocol.Blocker, Justification: "No.", Findings: []protocol.Finding{finding}, Model: "anthropic/m"}, verdict(t, e))
	call := server.Calls()[0]
	assert.Equal(t, []string{"submit_verdict"}, call.Tools)
	assert.Contains(t, call.Text(), e.Task.Quote())
	assert.Contains(t, call.Text(), extensions.Document{Label: "diff", Text: e.Change.String()}.Quote())
	assert.Contains(t, call.Text(), "api/adr")
	assert.True(t, strings.HasSuffix(strings.TrimSpace(call.Text()), "1. It is tidy."), call.Text())
}

func TestHowAConversationEnds(t *testing.T) {
	read := func(path string) llmtest.Reply { return llmtest.Use("read_file", map[string]string{"path": path}) }
	raw := func(arguments string) llmtest.Reply { return llmtest.Use("submit_verdict", arguments) }
	for title, test := range map[string]struct {
		script   func(llmtest.Call) llmtest.Reply
		calls    int
		severity protocol.Severity
		told     string
	}{
		"prose, then a verdict":  {llmtest.Turns(llmtest.Say("Looks fine."), pass()), 2, protocol.Pass, "Call submit_verdict now"},
		"only prose":             {llmtest.Turns(llmtest.Say(`{"severity":"pass"}`)), 3, "", ""},
		"broken JSON, mended":    {llmtest.Turns(raw(`{"severity": "pa`), pass()), 2, protocol.Pass, "do not fit its schema"},
		"an unknown severity":    {llmtest.Turns(raw(`{"severity":"fine","justification":"x"}`)), 7, "", "must be pass, warn or blocker"},
		"two verdicts":           {llmtest.Turns(pass().And("submit_verdict", `{"severity":"warn","justification":"x"}`)), 1, protocol.Warn, ""},
		"a tool, then a verdict": {llmtest.Turns(read("a.txt"), pass()), 2, protocol.Pass, extensions.Document{Label: "tool result", Text: "alpha"}.Quote()},
		"a missing file":         {llmtest.Turns(read("b.txt"), pass()), 2, protocol.Pass, "does not exist"},
		"an ungranted tool":      {llmtest.Turns(llmtest.Use("git_log", "{}"), pass()), 2, protocol.Pass, "no tool of that name"},
		"the same read for ever": {llmtest.Turns(read("a.txt")), 6, "", "same call in turn 1"},
		"new reads for ever":     {func(c llmtest.Call) llmtest.Reply { return read(fmt.Sprint(c.Turn())) }, 7, "", "no turns left"},
	} {
		t.Run(title, func(t *testing.T) {
			e := evaluation(t, "llm", files{"a.txt": "alpha"}, nil)
			e.Tools = map[string]extensions.Tool{"read_file": registry(t).Tools.Installed()["read_file"]}
			server := scripted(t, &e, test.script)
			result, err := validate(t, e)
			if assert.Equal(t, test.severity, result.Severity); test.severity == "" {
				assert.ErrorContains(t, err, "gave no verdict")
			}
			calls := server.Calls()
			require.Len(t, calls, test.calls)
			last := calls[len(calls)-1]
			assert.Contains(t, last.Text(), test.told)
			assert.Equal(t, calls[0].Tools, last.Tools)
			assert.True(t, strings.HasPrefix(last.Text(), calls[0].Text()), "the history only grows")
		})
	}
}

func TestAModelSetsOnlyItsOwnFields(t *testing.T) {
	e := evaluation(t, "llm", nil, nil)
	scripted(t, &e, llmtest.Turns(llmtest.Use("submit_verdict",
		`{"severity":"pass","skipped":true,"tests":[{"command":"x"}],"tool_access_missing":{"criterion":"1","capability":"web"}}`)))
	assert.Equal(t, protocol.Result{Severity: protocol.Pass, Model: "anthropic/m"}, verdict(t, e))
	e.Validator.CheckToolAccess = true
	assert.Equal(t, &protocol.MissingAccess{Criterion: "1", Capability: "web"}, verdict(t, e).ToolAccessMissing)
}

type toolFunc func(extensions.ToolUse) (string, error)

func (toolFunc) Definition() extensions.ToolDefinition { return extensions.ToolDefinition{} }
func (f toolFunc) Call(ctx context.Context, use extensions.ToolUse) (string, error) {
	if _, bounded := ctx.Deadline(); !bounded {
		return "", errors.New("no deadline")
	}
	return f(use)
}

func TestATurnsToolsRunTogether(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	e := evaluation(t, "llm", nil, nil)
	e.Validator.ValidatorTools = []protocol.ValidatorTool{{Name: "meet", Options: `{"max":3}`}, {Name: "crash"}, {Name: "absent"}}
	e.Tools = map[string]extensions.Tool{
		"meet": toolFunc(func(use extensions.ToolUse) (string, error) {
			both.Done()
			both.Wait()
			return string(use.Options) + strings.Repeat("x", 200_000), nil
		}),
		"crash":  toolFunc(func(extensions.ToolUse) (string, error) { panic("oops") }),
		"broken": toolFunc(func(extensions.ToolUse) (string, error) { return "", tools.ErrBroken }),
	}
	server := scripted(t, &e, llmtest.Turns(llmtest.Use("meet", `{"n":1}`).And("meet", `{"n":2}`).And("crash", "{}"), llmtest.Use("broken", "{}"), pass()))
	_, err := validate(t, e)
	require.ErrorIs(t, err, tools.ErrBroken)

	call := server.Calls()[1]
	results := call.Last().Results
	assert.Contains(t, results[0].Text, `{"max":3}`)
	assert.InDelta(t, 100_000, len(results[1].Text), 100)
	assert.Contains(t, results[2].Text, "the tool crashed: oops")
	assert.Contains(t, call.Text(), "The tool absent is unavailable.")
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i+1)
	}
	return text.String()
}

func TestABigDiffIsJudgedInPartsAndNothingGoesUnread(t *testing.T) {
	written := files{
		"huge.go":           numbered("the line numbered %d.\n", 9000),
		"dist/app.min.js":   numbered("é%d;", 25_000) + "BACKDOOR",
		"vendor/x/x.go":     "vendored source\n",
		"hidden.js":         "/* \x00 */ disguised source\n",
		"script/yarn.lock":  numbered("padding %d\n", 3000) + "eval(lockfile source)\n",
		"package-lock.json": numbered("  \"dependency-%d\": {},\n", 3000),
		"logo.png":          "\x89PNG\x00",
	}
	for title, window := range map[string]int{"by size": 1 << 30, "when the context is full": 12_000} {
		t.Run(title, func(t *testing.T) {
			e := evaluation(t, "llm", nil, written)
			server := scripted(t, &e, func(c llmtest.Call) llmtest.Reply {
				switch {
				case c.Input > window:
					return llmtest.Fail(400, "prompt is too long")
				case strings.Contains(c.Text(), "BACKDOOR"):
					return llmtest.Verdict(protocol.Blocker, "A back door.")
				}
				return pass()
			})
			result := verdict(t, e)
			assert.Equal(t, protocol.Blocker, result.Severity)
			assert.Equal(t, "A back door.", result.Justification)
			assert.Equal(t, []string{"logo.png (binary)", "package-lock.json (generated)"}, result.Unread)

			var seen strings.Builder
			for _, call := range server.Calls() {
				if assert.Less(t, call.Input, 36_000); call.Input <= window {
					seen.WriteString(call.Text())
				}
				if _, rest, ok := strings.Cut(call.Text(), `"huge.go" continues at line `); ok {
					line, rest, _ := strings.Cut(rest, " @@\n")
					assert.True(t, strings.HasPrefix(rest, "+the line numbered "+line+"."), rest[:40])
				}
			}
			for text, times := range map[string]int{"+the line numbered": 9000, "é": 25_000, "vendored source": 1, "disguised source": 1, "lockfile source": 1} {
				assert.Equal(t, times, strings.Count(seen.String(), text), text)
			}
		})
	}
}

func TestAContextThatNothingFitsIsAnError(t *testing.T) {
	e := evaluation(t, "llm", nil, files{"a.go": numbered("line %d\n", 5000)})
	server := scripted(t, &e, llmtest.Turns(llmtest.Fail(400, "prompt is too long")))
	_, err := validate(t, e)
	assert.ErrorIs(t, err, extensions.ErrContextFull)
	assert.Less(t, len(server.Calls()), 12)
}

func TestSixJudgesPayForOneDiff(t *testing.T) {
	e := evaluation(t, "llm", nil, files{"a.go": numbered("\ttotal += price(%d)\n", 1000)})
	slow := pass()
	slow.Delay = 20 * time.Millisecond
	server := scripted(t, &e, llmtest.Turns(slow))
	var group sync.WaitGroup
	for _, kind := range []string{"security", "architecture", "conventions", "performance", "protocol", "acceptance"} {
		own := e
		own.Validator = &protocol.Validator{ID: kind, Type: kind, Criteria: []string{"Mind the " + kind}}
		group.Go(func() { verdict(t, own) })
	}
	group.Wait()
	uncached := 0
	for _, call := range server.Calls() {
		uncached += call.Input - call.Cached
	}
	assert.Less(t, float64(uncached), 1.5*float64(server.Calls()[0].Input))
}

func TestTheFixedPromptIsSmall(t *testing.T) {
	for _, kind := range []string{"llm", "protocol", "acceptance"} {
		e := evaluation(t, kind, nil, files{"a": ""})
		e.Tools, e.Validator.CheckToolAccess = registry(t).Tools.Installed(), true
		server := scripted(t, &e, llmtest.Turns(pass()))
		verdict(t, e)
		call := server.Calls()[0]
		assert.LessOrEqual(t, len(call.Text())+len(gjson.Get(call.Body, "tools").Raw)-len(e.Task.Text)-len(e.Change.String()), 3<<10, kind)
	}
}

func TestWithoutCriteria(t *testing.T) {
	for kind, severity := range map[string]protocol.Severity{"planning": protocol.Warn, "acceptance": protocol.Warn, "protocol": protocol.Pass} {
		e := evaluation(t, kind, nil, nil)
		e.Validator.Criteria = nil
		e.Protocol.Modes = append(e.Protocol.Modes, protocol.Mode{ID: "review", Tools: []protocol.Grant{"merge"}, Transitions: map[string]string{"rejected": "build"}})
		server := scripted(t, &e, llmtest.Turns(pass()))
		assert.Equal(t, severity, verdict(t, e).Severity)
		if kind == "protocol" {
			assert.Regexp(t, `(?s)is a proposal.*review.*merge.*on rejected to build.*belong in the mode build`, server.Calls()[0].Text())
		} else {
			assert.Empty(t, server.Calls())
		}
	}
}

func TestAcceptanceSeesItsSectionAndTheTests(t *testing.T) {
	for task, section := range map[string]string{
		"Fix.\n## Acceptance criteria\n- sums\n## Notes\nmore":  "- sums",
		"Fix.\r\n**Done when:**\r\n- sums\r\n":                  "- sums",
		"Fix.\nACCEPTANCE\n```\n# run\n```\n#12 is closed\n# x": "```\n# run\n```\n#12 is closed",
		"Fix, and be done when it sums.":                        "",
	} {
		e := evaluation(t, "acceptance", nil, nil)
		e.Task.Text, e.Tests = task, []protocol.Result{{ValidatorID: "tests", Severity: protocol.Pass, Skipped: true, Justification: "No tests ran."}}
		server := scripted(t, &e, llmtest.Turns(pass()))
		verdict(t, e)
		text := server.Calls()[0].Text()
		assert.Contains(t, text, "tests: skipped. No tests ran.")
		assert.Equal(t, section != "", strings.Contains(text, extensions.Document{Label: "the task's acceptance criteria", Text: section}.Quote()), task)
	}
}
