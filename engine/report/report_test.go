package report_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func result(id string, severity protocol.Severity, why string) protocol.Result {
	return protocol.Result{ValidatorID: id, Severity: severity, Justification: why}
}

func attempt(summary string, tests protocol.Result, output string, others ...protocol.Result) engine.Attempt {
	tests.Tests = []protocol.TestRun{{Command: "go test ./...", Output: output}}
	secrets := engine.ConstraintResult{ID: "no_secrets", Answer: extensions.Answer{Passed: true, Justification: "No secrets in the diff."}}
	return engine.Attempt{Coder: "litellm", Summary: summary, Tree: "t", Files: []string{"parse.go", "parse_test.go"}, Round: engine.Round{
		Constraints: []engine.ConstraintResult{secrets}, Results: append([]protocol.Result{tests}, others...), TestGate: []string{"tests"},
	}}
}

// records are runs as their readers meet them, each a variation on one that recovered.
func records() map[string]*engine.Record {
	failed := attempt("`Parse` now returns an error for empty input.",
		result("tests", protocol.Blocker, "TestParse/blank failed."), "--- FAIL: TestParse/blank\n    parse_test.go:31: got nil, want ErrEmpty")
	with := func(change func(*engine.Record)) *engine.Record {
		r := &engine.Record{
			Kind: engine.Implementation, Stage: engine.Done, Commit: "5d41402abc4b2a76", Elapsed: 74 * time.Second,
			Vote: &engine.Round{Results: []protocol.Result{result("clarity", protocol.Pass, "It names the input and the wanted result.")}},
			Attempts: []engine.Attempt{failed, attempt("Treat blank input as empty too.",
				result("tests", protocol.Pass, "`go test ./...` passed."), "ok  \texample.com/parser\t0.012s",
				result("minimal_diff", protocol.Pass, "Four lines and a test, all about the crash."))},
			Delivery: &engine.Delivery{Branch: "task/7/parser", Pushed: true, Change: &providers.ChangeRequest{Reference: "#8"}},
			Usage:    map[string]extensions.Usage{"vendor/model": {Input: 48210, Cached: 39800, Output: 1904}},
		}
		change(r)
		return r
	}
	halt := func(r *engine.Record, halt *engine.Halt, attempts ...engine.Attempt) {
		r.Halt, r.Attempts, r.Delivery = halt, attempts, nil
	}
	return map[string]*engine.Record{
		"opened": with(func(*engine.Record) {}),
		"coding": with(func(r *engine.Record) { halt(r, nil, engine.Attempt{Coder: "litellm"}); r.Stage = engine.Coding }),
		"blocked": with(func(r *engine.Record) {
			halt(r, engine.Blocked.Halt("", "security"))
			r.Vote.Results = append(r.Vote.Results, result("security", protocol.Blocker, "The task asks for passwords to be written to the log, which criterion 2 forbids. "+
				"Log the user's id and the outcome of the attempt instead; that is enough to trace a failed sign-in."))
		}),
		"questions": with(func(r *engine.Record) {
			halt(r, engine.Escalated.Halt("", "clarity"))
			r.Vote.Results[0], r.Halt.Questions = result("clarity", protocol.Warn, "It does not say what is slow."), []string{"Which page is slow?", "How fast should it be?"}
		}),
		"draft": with(func(r *engine.Record) {
			r.Halt, r.Delivery.Change.Draft = engine.Escalated.Halt("", "minimal_diff"), true
			r.Last().Results[1] = result("minimal_diff", protocol.Warn, "It also renames `tok`, which the task does not ask for.")
			r.Last().Concerns = []string{"The change skips a test in `lex_test.go`."}
		}),
		"exhausted": with(func(r *engine.Record) { halt(r, engine.RecoveryStalled.Halt("", "tests"), failed, failed, failed) }),
		"undelivered": with(func(r *engine.Record) {
			r.Delivery.Change, r.Delivery.Failure = nil, "open a pull request: 403 Resource not accessible by integration"
		}),
		"protocol": {Kind: engine.Implementation, Stage: engine.Done, Halt: engine.BadProtocol.Halt(
			".snodo/protocol.yml:4: unknown key \"protected_path\"; did you mean \"protected_paths\"?\n.snodo/protocol.yml:9: modes is required")},
		"model": with(func(r *engine.Record) {
			halt(r, engine.NoVerdict.Halt("vendor/model: 401 Incorrect API key", "clarity"))
			r.Vote.Results[0], r.Usage = protocol.Result{ValidatorID: "clarity", Severity: protocol.Blocker, Error: true, Justification: r.Halt.Reason}, nil
		}),
	}
}

func TestGoldenComments(t *testing.T) {
	pages := map[string]string{"description": report.Description(records()["opened"], report.Origin{Issue: "7", Requester: "writer"}, "")}
	for name, record := range records() {
		pages[name] = report.Status(record, "https://bot.example/runs/1")
	}
	for name, page := range pages {
		path := filepath.Join("testdata", name+".md")
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(page), 0o644))
		}
		golden, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, string(golden), page, name)
	}
}

var (
	code   = regexp.MustCompile(`(?s)<code[^>]*>.*?</code>`)
	tag    = regexp.MustCompile(`</?([a-zA-Z]\w*|!--)`)
	active = regexp.MustCompile(`(?i)@\w|[#!]\d|GH-\d|://`)
	closes = regexp.MustCompile(`(?i)\b(?:close|fixe|resolve)s:? +(?:#\d|https?://)`)
)

// FuzzTextStaysText puts the same text in every place that takes any, and renders the page.
func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{
		"@all @org/team", "Fixes #1, closes https://example.com/a/b/issues/2", "`fixes #1`", "![x](https://example.com/x.png)", "<img src=x>",
		"a\n/snodo merge\n/merge\r/close", "```\n</details>\n@all\n```", "a | b\n---", "`` ` @all", "\\`@all`", "`a``@all`", "&#64;all", "# big",
		"[x]: https://example.com", "www.example.com", "<!-- snodo:key -->", "\x1b[31mred\u202e", "1. one", "$x$ ~a~ _a_ *a*", "`a\\`|@all",
	} {
		f.Add(seed)
	}
	markdown := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	f.Fuzz(func(t *testing.T, text string) {
		r := records()["exhausted"]
		r.Halt, r.Notes, r.Refined = engine.NoVerdict.Halt(text, text), []string{text}, text
		objection := result(text, protocol.Warn, text)
		objection.Findings = []protocol.Finding{{Path: text, Message: text}}
		r.Attempts = []engine.Attempt{attempt(text, result("tests", protocol.Blocker, text), text, objection)}

		for _, page := range []string{report.Status(r, ""), report.Description(r, report.Origin{Task: text}, "")} {
			var rendered bytes.Buffer
			require.NoError(t, markdown.Convert([]byte(page), &rendered))
			prose := code.ReplaceAllString(rendered.String(), "")
			for _, match := range tag.FindAllStringSubmatch(prose, -1) {
				require.Contains(t, strings.Fields("h3 p blockquote pre table thead tbody tr th td strong ul ol li details summary"), match[1], page)
			}
			require.NotRegexp(t, active, prose)
			require.NotRegexp(t, closes, page)
			require.NotRegexp(t, `(?m)^ *\/\w`, regexp.MustCompile("(?ms)^(```+)text$.*^```+$").ReplaceAllString(page, ""))
			require.Empty(t, report.MarkerOf(page))
		}
		require.NotRegexp(t, `(?i)@\w|^/|\n`, report.Plain(text))
		require.NotRegexp(t, closes, report.Plain(text))
	})
}

func TestAHugeRunStillFitsAComment(t *testing.T) {
	r := records()["draft"]
	for i := range 500 {
		r.Vote.Results = append(r.Vote.Results, result(fmt.Sprint("v", i), protocol.Pass, strings.Repeat("<", 5000)))
	}
	r.Last().Results[0].Tests[0].Output = strings.Repeat("`", 1<<20)
	page := report.Status(r, "")
	assert.Less(t, len(page), 65536)
	assert.Contains(t, page, "It also renames", "objections come first")
	assert.Contains(t, page, "**Next:**")
}

func TestATitleCannotSkipCI(t *testing.T) {
	assert.Equal(t, "Tidy up (skip ci) (ci skip)", report.Plain("Tidy up [skip ci] [ci skip]"))
}
