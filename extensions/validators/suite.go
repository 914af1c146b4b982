package validators

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/project"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const defaultTimeout = 300 * time.Second

// suite is a test command.
type suite struct {
	command string
	timeout time.Duration
}

// declaredSuite reads a validator's or a module's tooling. What it leaves out is zero.
func declaredSuite(tooling protocol.Options) (suite, error) {
	var declared struct {
		Command string      `json:"test_command"`
		Timeout json.Number `json:"timeout"`
	}
	if tooling.Decode(&declared) != nil {
		return suite{}, fmt.Errorf("in tooling, test_command must be text and timeout a number of seconds: %s", tooling)
	}
	seconds, _ := declared.Timeout.Float64()
	return suite{project.DeclaredTestCommand(tooling), time.Duration(min(max(seconds, 0), 1e9) * float64(time.Second))}, nil
}

// or fills in what a suite leaves out.
func (s suite) or(other suite) suite {
	return suite{cmp.Or(s.command, other.command), cmp.Or(s.timeout, other.timeout)}
}

// suitesFor returns the modules' own commands, and the general one if they do not cover the change.
func suitesFor(e extensions.Evaluation, general suite) (suites []suite, _ error) {
	if general.command == "" {
		// A change must not choose what judges it, unless it brings the project's first tests.
		if general.command = project.TestCommand(e.Trusted); general.command == "" {
			general.command = project.TestCommand(e.Workspace)
		}
	}
	add := func(s suite) {
		if s.command != "" && !slices.ContainsFunc(suites, func(other suite) bool { return other.command == s.command }) {
			suites = append(suites, s)
		}
	}
	var covered []string
	for _, module := range e.Modules {
		own, err := declaredSuite(module.Tooling)
		if err != nil {
			return nil, fmt.Errorf("module %s: %w", module.ID, err)
		}
		add(own.or(general))
		covered = append(covered, module.Paths...)
	}
	if len(e.Modules) == 0 || slices.ContainsFunc(e.Change.Paths(), func(path string) bool { return !protocol.Covers(covered, path) }) {
		add(general)
	}
	return suites, nil
}

// testRun is how a suite ended, with all that it printed.
type testRun struct {
	protocol.TestRun
	output output
}

func (r testRun) failed() bool { return r.ExitCode != 0 }

// run runs the suite in a checkout of its own, and once more if it fails. A
// flaky run keeps the output of its failure. An error means no outcome.
func (s suite) run(ctx context.Context, code tree) (testRun, error) {
	checkout, err := code.checkout(ctx)
	if err != nil {
		return testRun{}, err
	}
	defer checkout.Close()
	started := time.Now()
	first, err := s.once(ctx, checkout)
	if err != nil || !first.failed() {
		return first, err
	}
	// A suite that rewrote a file would pass on another tree than the one being judged.
	if code.rewrittenIn(ctx, checkout, started) {
		checkout.Close()
		if checkout, err = code.checkout(ctx); err != nil {
			return first, err
		}
		defer checkout.Close()
	}
	if second, err := s.once(ctx, checkout); err == nil && !second.failed() {
		first.ExitCode, first.Flaky = 0, true
	}
	return first, ctx.Err()
}

func (s suite) once(ctx context.Context, checkout extensions.Checkout) (testRun, error) {
	timeout := cmp.Or(s.timeout, defaultTimeout)
	exit, err := checkout.Run(ctx, extensions.Shell(s.command, timeout))
	printed := plainOutput(exit.Output, checkout.Dir())
	run := testRun{protocol.TestRun{Command: s.command, ExitCode: exit.Code, Output: printed.excerpt()}, printed}
	says := func(phrase string) bool { return strings.Contains(strings.ToLower(exit.Output), phrase) }
	switch {
	case err != nil:
		run.ExitCode, err = -1, fmt.Errorf("%s could not be run: %w", s, err)
	case exit.TimedOut:
		err = fmt.Errorf("%s did not finish in %s; raise tooling.timeout if it needs longer", s, timeout)
	case exit.Limit != "":
		err = fmt.Errorf("%s was stopped by the sandbox's limit on %s", s, exit.Limit)
	case exit.Code == 127 && says("not found"), exit.Code == 126 && (says("permission denied") || says("is a directory")):
		err = fmt.Errorf("%s could not start (%s); install the program or set tooling.test_command", s, printed.lastLine())
	}
	return run, err
}

// String is the command, on one line.
func (s suite) String() string {
	return "`" + clip(strings.Join(strings.Fields(s.command), " "), 120) + "`"
}
