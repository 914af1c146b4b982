package validators

import (
	"context"
	"fmt"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const noCommand = "No tests ran: no test command is set, and none was detected."

// quality runs the repository's tests.
type quality struct{}

func (quality) Traits() extensions.Traits { return extensions.Traits{RunsTests: true, RunsCode: true} }

func (quality) Validate(ctx context.Context, e extensions.Evaluation) (protocol.Result, error) {
	general, err := declaredSuite(e.Validator.Tooling)
	if err != nil {
		return protocol.Result{}, err
	}
	suites, err := suitesFor(e, general)
	if len(suites) == 0 {
		return protocol.Result{Severity: protocol.Pass, Skipped: true, Justification: noCommand}, err
	}
	var (
		runs           []protocol.TestRun
		passed, failed []string
	)
	for _, suite := range suites {
		run, err := suite.run(ctx, tree{commit: e.Workspace})
		if run.Command != "" {
			runs = append(runs, run.TestRun)
		}
		switch {
		case err != nil:
			return protocol.Result{Tests: runs}, err
		case run.failed():
			failed = append(failed, fmt.Sprintf("%s failed with exit code %d: %s", suite, run.ExitCode, run.output.headline()))
		case run.Flaky:
			passed = append(passed, fmt.Sprintf("%s is flaky: it failed (%s), then passed on the same tree.", suite, run.output.headline()))
		default:
			passed = append(passed, fmt.Sprintf("%s passed.", suite))
		}
	}
	if len(failed) > 0 {
		return protocol.Result{Severity: protocol.Blocker, Justification: strings.Join(failed, "; "), Tests: runs}, nil
	}
	return protocol.Result{Severity: protocol.Pass, Justification: strings.Join(passed, " "), Tests: runs}, nil
}
