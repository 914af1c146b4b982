package validators_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/protocol"
)

func command(script string) protocol.Options {
	quoted, _ := json.Marshal(script)
	return protocol.Options(`{"test_command":` + string(quoted) + `}`)
}

func TestQuality(t *testing.T) {
	for title, test := range map[string]struct {
		tooling        protocol.Options
		severity       protocol.Severity
		says           string
		skipped, flaky bool
	}{
		"a pass":           {tooling: command("grep -q new a"), severity: protocol.Pass, says: "`grep -q new a` passed."},
		"no command":       {tooling: command("REPLACE_ME"), severity: protocol.Pass, says: "No tests ran", skipped: true},
		"a failure":        {tooling: command("echo 'Error: no' $PWD/a in 1.5s; exit 3"), severity: protocol.Blocker, says: "exit code 3: Error: no a"},
		"flaky":            {tooling: command("test -f once || ! touch once"), severity: protocol.Pass, says: "is flaky", flaky: true},
		"it fixes itself":  {tooling: command("grep -q fixed a || ! echo fixed > a"), severity: protocol.Blocker, says: "failed"},
		"a child lingers":  {tooling: command("sleep 600 & echo ok"), severity: protocol.Pass, says: "passed"},
		"a timeout":        {tooling: `{"test_command":"sleep 600","timeout":"0.05"}`, says: "did not finish in 50ms"},
		"a missing tool":   {tooling: command("no-such-runner"), says: "could not start"},
		"not executable":   {tooling: command("./a"), says: "could not start"},
		"mistyped tooling": {tooling: `{"test_command":["go","test"]}`, says: "test_command must be text"},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			e := evaluation(t, "quality", files{"a": "old"}, files{"a": "new"})
			e.Validator.Tooling = test.tooling
			result, err := validate(t, e)
			if test.severity == "" {
				assert.ErrorContains(t, err, test.says)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, test.severity, result.Severity)
			assert.Contains(t, result.Justification, test.says)
			assert.Equal(t, test.skipped, result.Skipped)
			if !test.skipped {
				require.Len(t, result.Tests, 1)
				assert.Equal(t, test.flaky, result.Tests[0].Flaky)
				assert.Equal(t, test.severity == protocol.Pass, result.Tests[0].ExitCode == 0)
			}
		})
	}
}

func TestTheFirstFailureIsNamedWithoutTimings(t *testing.T) {
	for printed, want := range map[string]string{
		"--- FAIL: TestSum (0.02s)\n    a_test.go:7: got 1\n--- FAIL: TestB (0.00s)\nFAIL\ta\t0.3s":   "TestSum and 1 more",
		"# a\n./a.go:3:1: undefined: x\nFAIL\ta [build failed]":                                       "./a.go:3:1: undefined: x",
		"FAILED tests/test_a.py::test_sum - assert 1 == 2\n1 failed in 0.12s":                         "tests/test_a.py::test_sum",
		"FAIL: test_sum (test_a.Sum.test_sum)\nRan 1 test in 0.001s\nFAILED (failures=1)":             "test_sum",
		"\x1b[31m✖ sums (1.25ms)\x1b[0m\r\n✖ failing tests:\n✖ sums (1.25ms)":                         "sums",
		"not ok 1 - later # TODO\nnot ok 2 - sums\n  duration_ms: 3.1":                                "sums",
		"FAIL src/a.test.js (5.1 s)\n  ● sum › adds\n":                                                "sum › adds",
		"test tests::sums ... FAILED\ntest result: FAILED. finished in 0.01s":                         "tests::sums",
		"[ERROR] app.SumTest.adds -- Time elapsed: 0.01 s <<< FAILURE!":                               "app.SumTest.adds",
		"2027/01/02 10:11:12 connection failed after 3s":                                              "connection failed",
		strings.Repeat("ok\n", 2000) + "--- FAIL: TestSum (1s)\n why\n" + strings.Repeat("ok\n", 999): "TestSum",
	} {
		e := evaluation(t, "quality", files{"printed": printed}, nil)
		e.Validator.Tooling = command("cat printed; false")
		result := verdict(t, e)
		assert.Equal(t, "`cat printed; false` failed with exit code 1: "+want, result.Justification)
		if assert.LessOrEqual(t, len(result.Tests[0].Output), 1500); len(printed) > 1500 {
			assert.Regexp(t, `^--- FAIL: TestSum \(1s\)\n why`, result.Tests[0].Output)
		}
	}
}

func TestAChangeDoesNotChooseItsTestCommand(t *testing.T) {
	testenv.Program(t, "make")
	failing := files{"Makefile": "test:\n\tfalse\n"}
	result := verdict(t, evaluation(t, "quality", failing, files{"package.json": `{"scripts":{"test":"true"}}`}))
	assert.Equal(t, protocol.Blocker, result.Severity)
	assert.Equal(t, "make test", result.Tests[0].Command)

	assert.Equal(t, protocol.Blocker, verdict(t, evaluation(t, "quality", nil, failing)).Severity, "a project's first tests")
}

func TestOnlyTheTouchedModulesTestsRun(t *testing.T) {
	api := &protocol.Module{Paths: []string{"api"}, Tooling: command(": api")}
	web := &protocol.Module{Paths: []string{"web/**"}, Tooling: command(": web")}
	lib := &protocol.Module{Paths: []string{"lib"}}
	for _, test := range []struct {
		modules []*protocol.Module
		written files
		want    []string
	}{
		{[]*protocol.Module{api, web}, files{"api/a": "a", "web/b": "b"}, []string{": api", ": web"}},
		{[]*protocol.Module{api}, files{"api/a": "a", "apix": "b"}, []string{": api", ": all"}},
		{[]*protocol.Module{lib}, files{"lib/a": "a", "c": "c"}, []string{": all"}},
	} {
		e := evaluation(t, "quality", nil, test.written)
		e.Modules, e.Validator.Tooling = test.modules, command(": all")
		var ran []string
		for _, run := range verdict(t, e).Tests {
			ran = append(ran, run.Command)
		}
		assert.Equal(t, test.want, ran)
	}
}
