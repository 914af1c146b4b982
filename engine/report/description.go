package report

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine"
)

// Origin is where a change came from. Its fields are the bot's own words or the host's names.
type Origin struct {
	// Issue is the id of the issue that the change closes.
	Issue string
	// Change is the reference of the change request that it builds on.
	Change string
	// Requester is the login of whoever asked.
	Requester string
	// Confidential keeps out every word that a model wrote after reading the issue.
	Confidential bool
	// Task is shown when there is no issue to point at.
	Task string
	// URL leads to the run's page.
	URL string
}

var (
	login       = regexp.MustCompile(`^[\w.-]+$`)
	heading     = regexp.MustCompile(`(?m)^(?:#{1,6} .*|\*\*[^*\n]+\*\*:?)[ \t]*$`)
	guidance    = regexp.MustCompile(`(?s)<!--.*?(?:-->|\z)\n*`)
	ticked      = regexp.MustCompile(`(?m)^(\s*(?:[-*+]|\d+\.) )\[[xX]\]`)
	asksSummary = regexp.MustCompile(`(?i)summary|descri|what|overview|purpose|changes`)
	asksTests   = regexp.MustCompile(`(?i)test|verif|validat`)
)

// Description is a change request's body, in the repository's template if it has one.
func Description(r *engine.Record, origin Origin, template string) string {
	var credits []string
	if origin.Issue != "" {
		credits = append(credits, fmt.Sprintf("Closes #%s.", origin.Issue))
	}
	if origin.Change != "" {
		credits = append(credits, fmt.Sprintf("Builds on %s, whose branch the bot cannot push to.", origin.Change))
	}
	if login.MatchString(origin.Requester) {
		credits = append(credits, fmt.Sprintf("Requested by @%s.", origin.Requester))
	}
	if origin.Confidential {
		return join(fill(template, "The issue is confidential, so the validators' verdicts are there.", ""), strings.Join(credits, " "))
	}

	credits = append(credits, fmt.Sprintf("The verdicts are on commit %.8s; the `snodo` check has the latest.", r.Commit))
	parts := []string{fill(template, Text(Clip(Summary(r), 2000)), tested(r)), strings.Join(credits, " "), table(r), notes(r)}
	if origin.Task != "" {
		parts = append(parts, fold("The task", Block(Clip(origin.Task, 6000))))
	}
	return join(append(parts, details(r, origin.URL))...)
}

// Summary is the coder's account of the change. Later attempts describe only their repairs.
func Summary(r *engine.Record) string {
	if len(r.Attempts) == 0 {
		return ""
	}
	return r.Attempts[0].Summary
}

func tested(r *engine.Record) string {
	switch {
	case r.AwaitsCI:
		return "The tests are run by this repository's CI."
	case r.Untested():
		return "**No tests ran.**"
	}
	var commands []string
	for _, result := range r.Last().TestResults() {
		for _, test := range result.Tests {
			if test.ExitCode == 0 {
				commands = append(commands, Code(Clip(test.Command, 200)))
			}
		}
	}
	if len(commands) == 0 {
		return ""
	}
	return fmt.Sprintf("Commit %.8s passed %s.", r.Commit, strings.Join(commands, ", "))
}

// fill writes under the template's headings. It ticks no box, since the bot
// cannot know what one means.
func fill(template, summary, tests string) string {
	template = ticked.ReplaceAllString(guidance.ReplaceAllString(strings.ReplaceAll(Clip(template, 20_000), "\r", ""), ""), "$1[ ]")
	template = heading.ReplaceAllStringFunc(template, func(title string) string {
		switch {
		case asksTests.MatchString(title) && tests != "":
			title, tests = title+"\n\n"+tests+"\n", ""
		case asksSummary.MatchString(title) && summary != "":
			title, summary = title+"\n\n"+summary+"\n", ""
		}
		return title
	})
	return join(summary, tests, strings.TrimSpace(template))
}
