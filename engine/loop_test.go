package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/enginetest"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const rules = `
modes:
  - {mode_id: work, name: Work, tools: [edit], validators: [clarity, safety, tests, style, strict, accept, handover]}
  - {mode_id: review, name: Review, tools: [review], validators: [clarity, safety]}
validators:
  - {validator_id: clarity, validator_type: judge, judges_spec: true, criteria: [c]}
  - {validator_id: safety, validator_type: judge, criteria: [c]}
  - {validator_id: handover, validator_type: judge, evaluation_phase: mode_transition, criteria: [c]}
  - {validator_id: tests, validator_type: tests, evaluation_phase: post_execute}
  - {validator_id: style, validator_type: judge, evaluation_phase: post_execute, severity_cap: warn, criteria: [c]}
  - {validator_id: strict, validator_type: judge, evaluation_phase: post_execute, criteria: [c]}
  - {validator_id: accept, validator_type: last, evaluation_phase: post_execute, severity_cap: blocker, criteria: [c]}
  - {validator_id: api, validator_type: judge, evaluation_phase: post_execute, criteria: [c]}
modules:
  - {module_id: api, paths: [api], validators: [api]}
protected_paths: ["docs/adr/**"]
global_constraints:
  - {constraint_id: secrets, description: No secrets, predicate: no_secrets_in_diff}
  - {constraint_id: scope, description: In scope, predicate: files_in_scope, params: {scope_paths: ["*.txt", "docs/*", ".snodo/*"]}}
`

// verdicts scripts the validators: "tests" always, or "tests 2" when fix.txt holds 2.
type verdicts map[string]protocol.Severity

// newWorld has a coder that counts up in fix.txt.
func newWorld(t *testing.T, script verdicts) *enginetest.World {
	t.Parallel()
	w := enginetest.New(t, map[string]string{"docs/adr/1.md": "decided\n", "AGENTS.md": "Be brief.", "old.txt": "legacyName\n"})
	w.Code = func(a extensions.Assignment) (extensions.Work, error) {
		attempt := 0
		before, _ := fs.ReadFile(a.Checkout, "fix.txt")
		_, _ = fmt.Sscan(string(before), &attempt)
		return enginetest.Write("fix.txt", fmt.Sprint(attempt+1)), nil
	}
	w.Judge = func(e extensions.Evaluation) (protocol.Result, error) {
		content, _ := fs.ReadFile(e.Workspace, "fix.txt")
		for _, name := range []string{e.Validator.ID + " " + string(content), e.Validator.ID} {
			if severity, ok := script[name]; ok {
				return protocol.Result{Severity: severity, Justification: "said " + name}, nil
			}
		}
		return protocol.Result{Severity: protocol.Pass}, nil
	}
	return w
}

func implement(t *testing.T, job *engine.Job) *engine.Record {
	t.Helper()
	require.NoError(t, job.Implement(t.Context()))
	return &job.Record
}

func cause(r *engine.Record) engine.Cause {
	if r.Halt == nil {
		return ""
	}
	return r.Halt.Cause
}

func signAll(r *engine.Record) (signatures []engine.Signature) {
	for _, warning := range r.Unsigned() {
		signatures = append(signatures, engine.Signature{Warning: warning, Signer: "writer"})
	}
	return signatures
}

func TestOutcomes(t *testing.T) {
	const warn, blocker = protocol.Warn, protocol.Blocker
	for name, c := range map[string]struct {
		script      verdicts
		cause       engine.Cause
		attempts    int
		deliverable bool
	}{
		"all pass":                    {nil, "", 1, true},
		"blocker before coding":       {verdicts{"safety": blocker}, engine.Blocked, 0, false},
		"warning before coding":       {verdicts{"safety": warn}, engine.Escalated, 0, false},
		"unreadable verdict":          {verdicts{"safety": "fine"}, engine.NoVerdict, 0, false},
		"tests fail once":             {verdicts{"tests 1": blocker}, "", 2, true},
		"tests fail the same way":     {verdicts{"tests": blocker}, engine.RecoveryStalled, 3, false},
		"tests fail in new ways":      {verdicts{"tests 1": blocker, "tests 2": blocker, "tests 3": blocker, "tests 4": blocker}, engine.RecoveryExhausted, 4, false},
		"uncapped blocker":            {verdicts{"strict": blocker, "tests": blocker}, engine.Blocked, 1, false},
		"blocker with a cap recovers": {verdicts{"accept 1": blocker}, "", 2, true},
		"only warnings remain":        {verdicts{"style": blocker}, engine.Escalated, 3, true},
		"error is never capped":       {verdicts{"style": ""}, engine.NoVerdict, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.script)
			record := implement(t, w.Job("a", rules))
			assert.Equal(t, c.cause, cause(record))
			assert.Equal(t, c.attempts, w.Calls()["coder"])
			assert.Equal(t, c.deliverable, record.Deliverable())
		})
	}
}

func TestWhatTheCoderDidStopsTheRunBeforeAnyJudge(t *testing.T) {
	for name, c := range map[string]struct {
		work  extensions.Work
		err   error
		cause engine.Cause
	}{
		"nothing":            {extensions.Work{Summary: "All done!"}, nil, engine.NoChange},
		"protected path":     {enginetest.Write("docs/adr/1.md", "undecided"), nil, engine.Blocked},
		"protocol":           {enginetest.Write(".snodo/protocol.yml", ""), nil, engine.Blocked},
		"out of scope":       {enginetest.Write("main.go", "package main"), nil, engine.ConstraintFailed},
		"secret":             {enginetest.Write("key.txt", "AKIA"+"IOSFODNN7REALKEY"), nil, engine.ConstraintFailed},
		"outside":            {enginetest.Write("../out.txt", "x"), nil, engine.CoderFailed},
		"failure":            {enginetest.Write("a.txt", "x"), errors.New("broke with " + llmtest.Key), engine.CoderFailed},
		"no turns, no work":  {extensions.Work{}, extensions.ErrOutOfTurns, engine.OutOfTurns},
		"no budget for more": {extensions.Work{}, extensions.ErrOverBudget, engine.OverBudget},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nil)
			w.Code = func(extensions.Assignment) (extensions.Work, error) { return c.work, c.err }
			record := implement(t, w.Job("a", rules))
			assert.Equal(t, c.cause, cause(record))
			assert.False(t, record.Deliverable())
			assert.Equal(t, map[string]int{"clarity": 1, "safety": 1, "coder": 1}, w.Calls())
			everything := fmt.Sprintf("%+v %+v %s", record.Halt, record.Attempts, record.Events)
			assert.NotContains(t, everything, "REALKEY")
			assert.NotContains(t, everything, llmtest.Key)
		})
	}
}

func TestWorkCutShortIsStillJudged(t *testing.T) {
	w := newWorld(t, nil)
	w.Code = func(extensions.Assignment) (extensions.Work, error) {
		return enginetest.Write("a.txt", "x"), extensions.ErrOutOfTurns
	}
	record := implement(t, w.Job("a", rules))
	assert.True(t, record.Passed())
	assert.Contains(t, record.Notes[0], "ran out of turns")
}

func TestRecoveryShowsTheCoderItsFailuresAndTheJudgesTheWholeChange(t *testing.T) {
	w := newWorld(t, nil)
	var second extensions.Assignment
	w.Code = func(a extensions.Assignment) (extensions.Work, error) {
		if second = a; len(a.Feedback) == 0 {
			return enginetest.Write("one.txt", "1"), nil
		}
		return enginetest.Write("two.txt", "2"), nil
	}
	w.Judge = func(e extensions.Evaluation) (protocol.Result, error) {
		if e.Validator.ID == "accept" {
			assert.Len(t, e.Tests, 1)
		}
		if e.Validator.ID == "tests" && len(e.Change) < 2 {
			return protocol.Result{Severity: protocol.Blocker, Tests: []protocol.TestRun{{Command: "make", Output: "two is missing"}}}, nil
		}
		return protocol.Result{Severity: protocol.Pass}, nil
	}
	record := implement(t, w.Job("a", rules))
	require.True(t, record.Passed())
	assert.Equal(t, []string{"one.txt", "two.txt"}, record.Last().Files)
	assert.Equal(t, "Fix the thing", second.Task.Text)
	assert.Equal(t, "Be brief.", second.Instructions)
	assert.Contains(t, second.Feedback[0].Text, "two is missing")
	assert.Contains(t, second.Feedback[0].Text, "one.txt")
}

func TestTheSameTreeTwiceIsAStall(t *testing.T) {
	w := newWorld(t, verdicts{"tests": protocol.Blocker})
	w.Code = func(extensions.Assignment) (extensions.Work, error) { return enginetest.Write("a.txt", "same"), nil }
	assert.Equal(t, engine.RecoveryStalled, cause(implement(t, w.Job("a", rules))))
	assert.Equal(t, 2, w.Calls()["coder"])
}

func TestAPremiseThatIsGoneGoesToAPerson(t *testing.T) {
	w := newWorld(t, verdicts{"style": protocol.Warn})
	w.Code = func(extensions.Assignment) (extensions.Work, error) {
		return enginetest.Write("old.txt", "newName\n"), nil
	}
	job := w.Job("a", rules)
	job.Task.Text = "`legacyName` exists in old.txt; rename it"
	assert.Equal(t, engine.Escalated, cause(implement(t, job)))
	assert.Equal(t, 1, w.Calls()["coder"])
}

func TestNothingIsPaidForTwice(t *testing.T) {
	w := newWorld(t, verdicts{"tests 1": protocol.Blocker})
	before := implement(t, w.Job("a", rules))
	w.Calls()

	resumed := implement(t, w.Job("a", rules))
	assert.Empty(t, w.Calls())
	assert.Equal(t, before.Tree, resumed.Tree)

	w.Commit("Move on", map[string]string{"other.txt": "x"})
	retried := w.Job("b", rules)
	retried.Kept.Work = before.Last().Work
	require.True(t, implement(t, retried).Passed())
	assert.Equal(t, map[string]int{"tests": 1, "style": 1, "strict": 1, "accept": 1}, w.Calls(), "kept work is judged on its new base")

	again := w.Job("c", rules)
	again.Kept.Work = before.Last().Work
	assert.True(t, implement(t, again).Last().Results[1].Reused)
	assert.Equal(t, map[string]int{"tests": 1}, w.Calls(), "test results never serve another job")
}

func TestASignatureCoversOnlyWhatWasShown(t *testing.T) {
	w := newWorld(t, verdicts{"safety": protocol.Warn, "style": protocol.Warn})
	first := implement(t, w.Job("a", rules))

	reworded := w.Job("a", rules)
	reworded.Signatures, reworded.Task.Text = signAll(first), "Fix another thing"
	assert.Empty(t, implement(t, reworded).Attempts)

	second := w.Job("a", rules)
	second.Signatures = signAll(first)
	require.Equal(t, []string{"style"}, implement(t, second).Halt.By)

	w.Calls()
	third := w.Job("a", rules)
	third.Signatures = append(signAll(first), signAll(&second.Record)...)
	assert.True(t, implement(t, third).Passed())
	assert.Len(t, third.Record.Signatures, 2)
	assert.Empty(t, w.Calls())
}

func TestReauthoring(t *testing.T) {
	w := newWorld(t, nil)
	w.Judge = func(e extensions.Evaluation) (protocol.Result, error) {
		if e.Validator.ID == "clarity" && !strings.Contains(e.Task.Refined, "Outcome") {
			return protocol.Result{Severity: protocol.Warn, Justification: "vague: " + e.Task.Refined}, nil
		}
		return protocol.Result{Severity: protocol.Pass}, nil
	}
	run := func(text, answer string) *engine.Record {
		job := w.Job(text, rules)
		job.Task.Text, w.Answer = text, answer
		return implement(t, job)
	}
	var told extensions.Task
	w.Code = func(a extensions.Assignment) (extensions.Work, error) {
		told = a.Task
		return enginetest.Write("a.txt", "x"), nil
	}
	assert.True(t, run("sharpen me", "Outcome: it works").Passed())
	assert.Equal(t, extensions.Task{ID: "7", Text: "sharpen me", Refined: "Outcome: it works"}, told)

	vague := run("do stuff", "QUESTION: What?\n- QUESTION: Where?\nQUESTION: Why?\nQUESTION: When?")
	assert.Equal(t, []string{"What?", "Where?", "Why?"}, vague.Halt.Questions)

	w.Calls()
	assert.Equal(t, engine.Escalated, cause(run("hopeless", "No better")))
	assert.Equal(t, 2, w.Calls()["model"])
}

func TestModesAndModules(t *testing.T) {
	w := newWorld(t, verdicts{"handover": protocol.Blocker})
	job := w.Job("a", rules)
	job.LastMode = "review"
	assert.Equal(t, []string{"handover"}, implement(t, job).Halt.By)

	job = w.Job("b", rules)
	job.Mode = "review"
	assert.Contains(t, implement(t, job).Halt.Reason, "cannot code")

	job = w.Job("c", rules)
	job.Module = "apo"
	assert.Contains(t, implement(t, job).Halt.Reason, `did you mean "api"?`)

	job = w.Job("d", rules)
	job.Module = "api"
	assert.Equal(t, []string{"scope"}, implement(t, job).Halt.By, "a module's paths replace the scope")

	w.Calls()
	w.Code = func(extensions.Assignment) (extensions.Work, error) { return enginetest.Write("api/a.txt", "x"), nil }
	assert.True(t, implement(t, w.Job("e", rules)).Passed())
	assert.Equal(t, 1, w.Calls()["api"], "the module is found from the changed paths")
}

func TestHostCIStandsInForTheTests(t *testing.T) {
	w := newWorld(t, nil)
	results := map[string]engine.HostTest{}
	run := func() *engine.Record {
		job := w.Job("a", rules)
		job.HostTests = results
		return implement(t, job)
	}
	first := run()
	assert.True(t, first.AwaitsCI && first.Deliverable() && !first.Passed())
	results[first.Tree] = engine.HostTest{Summary: "CI failed", Log: "the log"}
	second := run()
	assert.True(t, second.AwaitsCI)
	assert.NotContains(t, fmt.Sprintf("%+v", second), "the log")
	results[second.Tree] = engine.HostTest{Passed: true}
	assert.True(t, run().Passed())
	assert.Equal(t, map[string]int{"clarity": 1, "safety": 1, "coder": 2, "style": 2, "strict": 2, "accept": 2}, w.Calls())
}

func TestReview(t *testing.T) {
	w := newWorld(t, nil)
	review := func(files map[string]string) *engine.Record {
		job := w.Job("a", rules)
		job.Head = w.Commit("Change", files)
		require.NoError(t, job.Review(t.Context()))
		return &job.Record
	}
	record := review(map[string]string{"docs/adr/1.md": "revised\n", "main.go": "package main\n"})
	assert.True(t, record.Passed(), "protected paths and scope bind only coders")
	assert.Equal(t, map[string]int{"safety": 1, "tests": 1, "style": 1, "strict": 1, "accept": 1}, w.Calls())
	assert.False(t, record.Deliverable())

	assert.Equal(t, engine.Internal, cause(review(nil)))
	assert.Contains(t, review(map[string]string{protocol.Path: "modes: ["}).Halt.Reason, ".snodo/protocol.yml:1")
	looser := "protocol_id: test\nname: Test\ninitial_mode: work\ndisagreement_policy: any\n" + rules
	assert.Contains(t, fmt.Sprint(review(map[string]string{protocol.Path: looser}).Last().Loosened), "any")
}

func TestAStoppedRunSaysWhy(t *testing.T) {
	w := newWorld(t, nil)
	ctx, stop := context.WithCancelCause(t.Context())
	w.Code = func(extensions.Assignment) (extensions.Work, error) {
		stop(engine.OverBudget.Halt("too slow"))
		return enginetest.Write("a.txt", "half"), nil
	}
	job := w.Job("a", rules)
	require.NoError(t, job.Implement(ctx))
	assert.Equal(t, "too slow", job.Record.Halt.Reason)
}

func TestAnExtensionThatPanicsGivesNoVerdict(t *testing.T) {
	w := newWorld(t, nil)
	w.Judge = func(extensions.Evaluation) (protocol.Result, error) { panic("oops") }
	assert.Equal(t, engine.NoVerdict, cause(implement(t, w.Job("a", rules))))
}
