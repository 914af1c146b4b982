package validators

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const acceptanceHeading = `(?im)^[ \t#*_]*(?:acceptance(?: criteria)?|done(?: when)?)[ \t*_:]*\r?$`

// acceptance asks whether a change does what its task asked, given the test results.
type acceptance struct{}

func (acceptance) Traits() extensions.Traits {
	return extensions.Traits{AsksModel: true, AfterTests: true}
}

func (acceptance) Validate(ctx context.Context, e extensions.Evaluation) (protocol.Result, error) {
	if len(e.Validator.Criteria) == 0 {
		return withoutCriteria(), nil
	}
	// The tests' output is left out: its timings would make every prompt a new one.
	var tests strings.Builder
	for _, result := range e.Tests {
		outcome := string(result.Severity)
		if result.Skipped {
			outcome = "skipped"
		}
		fmt.Fprintf(&tests, "%s: %s. %s\n", result.ValidatorID, outcome, result.Justification)
	}
	question, err := render("acceptance.txt", struct{ Section, Tests string }{acceptanceSection(e.Task.Text), tests.String()})
	if err != nil {
		return protocol.Result{}, err
	}
	return ask(ctx, e, question)
}

// acceptanceSection is empty when the task has none, and the whole of it counts.
func acceptanceSection(task string) string {
	heading := regexp.MustCompile(acceptanceHeading).FindStringIndex(task)
	if heading == nil {
		return ""
	}
	var section strings.Builder
	fenced := false
	for line := range strings.Lines(task[heading[1]:]) {
		fenced = fenced != strings.HasPrefix(strings.TrimSpace(line), "```")
		if !fenced && strings.HasPrefix(line, "#") && strings.HasPrefix(strings.TrimLeft(line, "#"), " ") {
			break
		}
		section.WriteString(line)
	}
	return strings.TrimSpace(section.String())
}
