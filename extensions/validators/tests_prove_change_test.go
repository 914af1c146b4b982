package validators_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snodo-bot/snodo-bot/extensions/extensionstest"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const (
	proved   = "fail without the change and pass with it"
	vacuous  = "also pass without the change"
	notBuilt = "do not build on the base"
)

func TestTestsProveChange(t *testing.T) {
	const fixed = "#!/bin/sh\ngrep -q right code"
	for title, test := range map[string]struct {
		base, written files
		tooling       protocol.Options
		severity      protocol.Severity
		says          string
	}{
		"a regression test":   {written: files{"code": "right", "tests/b": fixed}, severity: protocol.Pass, says: proved},
		"an edited test":      {written: files{"code": "right", "tests/a": fixed}, severity: protocol.Pass, says: proved},
		"a test of new code":  {written: files{"new": "x", "tests/b": "#!/bin/sh\ntest -f new"}, severity: protocol.Pass, says: proved},
		"it cannot fail":      {written: files{"code": "right", "tests/b": "#!/bin/sh\n: b"}, severity: protocol.Warn, says: vacuous},
		"it always fails":     {written: files{"code": "other", "tests/b": fixed}, severity: protocol.Warn, says: "with the change too"},
		"it is flaky":         {written: files{"code": "right", "tests/b": "#!/bin/sh\ntest -f once || ! touch once"}, severity: protocol.Warn, says: vacuous},
		"no test":             {written: files{"code": "right"}, severity: protocol.Warn, says: "no test"},
		"docs and tests only": {written: files{"README.md": "x", "tests/b": fixed}, severity: protocol.Pass, says: "nothing to prove"},
		"an old failure": {
			base: files{"tests/a": fixed}, written: files{"code": "right", "tests/b": "#!/bin/sh\n: b"}, severity: protocol.Warn, says: "base fails in the same way",
		},
		"its own command and globs": {
			written: files{"code": "right", "checks/c": fixed}, tooling: `{"test_command":"checks/c","test_globs":"checks/*"}`, severity: protocol.Pass, says: proved,
		},
		"trouble only warns": {
			written: files{"code": "right", "tests/b": "#!/bin/sh\nsleep 600"}, tooling: `{"timeout":0.05}`, severity: protocol.Warn, says: "did not finish",
		},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			e := evaluation(t, "tests_prove_change", extensionstest.With(files{"code": "wrong", "tests/a": "#!/bin/sh\n"}, test.base), test.written)
			e.Validator.Tooling = test.tooling
			e.Protocol.Validators = []protocol.Validator{
				{ID: "elsewhere", Type: "quality", Tooling: command("false")},
				{ID: "tests", Type: "quality", Tooling: command("for t in tests/*; do $t || exit 1; done")},
			}
			e.Mode.Validators = []string{"tests"}
			result := verdict(t, e)
			assert.Equal(t, test.severity, result.Severity)
			assert.Contains(t, result.Justification, test.says)
		})
	}
}

func TestSlowTestsProveChangeOnRealProjects(t *testing.T) {
	testenv.Slow(t)
	// code takes a function's name and its operator; test takes a call and the result expected.
	for program, p := range map[string]struct {
		manifest                       files
		command                        string
		codePath, code, testPath, test string
	}{
		"go": {
			files{"go.mod": "module sum\n\ngo 1.22\n"}, "",
			"sum.go", "package sum\n\nfunc %s(a, b int) int { return a %s b }\n",
			"sum_test.go", "package sum\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) {\n\tif %s != %d {\n\t\tt.Fail()\n\t}\n}\n",
		},
		"npm": {
			files{"package.json": `{"scripts":{"test":"node --test"}}`}, "",
			"sum.js", "exports.%s = (a, b) => a %s b\n",
			"sum.test.js", "const sum = require('./sum'), test = require('node:test')\ntest('sums', () => require('node:assert').equal(sum.%s, %d))\n",
		},
		"python3": {
			nil, "python3 -m unittest",
			"calc.py", "def %s(a: int, b: int) -> int:\n    return a %s b\n",
			"test_calc.py", "import unittest\nimport calc\n\nclass Sum(unittest.TestCase):\n    def test_sum(self) -> None:\n        self.assertEqual(calc.%s, %d)\n",
		},
		"pytest": {
			files{"pytest.ini": ""}, "",
			"calc.py", "def %s(a: int, b: int) -> int:\n    return a %s b\n",
			"test_calc.py", "import calc\n\ndef test_sum() -> None:\n    assert calc.%s == %d\n",
		},
		"cargo": {
			files{"Cargo.toml": "[package]\nname = \"sum\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"}, "",
			"src/lib.rs", "pub fn %s(a: i32, b: i32) -> i32 { a %s b }\n",
			"src/lib.rs", "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn sums() { assert_eq!(super::%s, %d); }\n}\n",
		},
		"javac": {
			nil, "javac -d out $(find src -name '*.java') && java -ea -cp out SumTest",
			"src/main/java/Sum.java", "class Sum { static int %s(int a, int b) { return a %s b; } }\n",
			"src/test/java/SumTest.java", "class SumTest { public static void main(String[] args) { assert Sum.%s == %d; } }\n",
		},
	} {
		for _, test := range []struct {
			function, arguments string
			want                int
			severity            protocol.Severity
			says                string
		}{
			{"add", "(2, 3)", 5, protocol.Pass, proved},
			{"add", "(2, 0)", 2, protocol.Warn, vacuous},
			{"plus", "(2, 3)", 5, protocol.Warn, notBuilt},
		} {
			t.Run(program+"/"+test.says, func(t *testing.T) {
				testenv.Program(t, program)
				written := files{p.codePath: fmt.Sprintf(p.code, test.function, "+")}
				written[p.testPath] += fmt.Sprintf(p.test, test.function+test.arguments, test.want)
				e := evaluation(t, "tests_prove_change", extensionstest.With(p.manifest, files{p.codePath: fmt.Sprintf(p.code, "add", "-")}), written)
				e.Validator.Tooling = command(p.command)
				result := verdict(t, e)
				t.Log(result.Justification)
				assert.Equal(t, test.severity, result.Severity)
				assert.Contains(t, result.Justification, test.says)
			})
		}
	}
}
