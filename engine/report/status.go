package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// maxComment leaves room under GitHub's 65,536 characters, the least of the hosts' limits.
const maxComment = 60_000

// Status is a run's comment. The URL leads to the run's page, if it has one.
// Findings that could not go on their lines are listed in the open.
func Status(r *engine.Record, url string, unplaced ...protocol.Finding) string {
	parts := []string{"### " + Line(r), reason(r), table(r), Section("Other findings", FindingList(unplaced)), notes(r)}
	if next := outcomeOf(r, Code).next; next != "" {
		parts = append(parts, "**Next:** "+next)
	}
	return join(append(parts, details(r, url))...)
}

// Marker lets the bot find its own comment again. It is not shown.
func Marker(key string) string { return "\n<!-- snodo:" + key + " -->" }

// MarkerOf returns the key of the marker that ends a comment, or "".
func MarkerOf(comment string) string {
	comment = strings.TrimSpace(comment)
	key, found := strings.CutPrefix(comment[strings.LastIndexByte(comment, '\n')+1:], "<!-- snodo:")
	if !found {
		return ""
	}
	return strings.TrimSuffix(key, " -->")
}

// join leaves out the parts that are empty, and any that would not fit a comment.
func join(parts ...string) string {
	var page strings.Builder
	for _, part := range parts {
		if part != "" && page.Len()+len(part) < maxComment {
			page.WriteString(strings.TrimRight(part, "\n") + "\n\n")
		}
	}
	return strings.TrimSuffix(page.String(), "\n")
}

// why is what stopped the run in plain words, unless the verdicts say it already.
func why(r *engine.Record) string {
	switch halt := r.Halt; {
	case r.Delivery != nil && r.Delivery.Failure != "":
		return r.Delivery.Failure
	case halt == nil:
		return ""
	case len(halt.Questions) > 0:
		return strings.Join(halt.Questions, "\n")
	case halt.Cause == engine.NoChange:
		return r.Last().Summary
	case len(halt.By) > 0 && Clip(halt.Reason, maxReason) == halt.Reason, len(halt.By) > 0 && halt.Type != engine.ValidatorError:
		return ""
	}
	return r.Halt.Reason
}

func reason(r *engine.Record) string {
	switch text := Clip(strings.TrimSpace(why(r)), 4000); {
	case text == "":
		return ""
	case r.Halt != nil && len(r.Halt.Questions) > 0:
		return List(r.Halt.Questions)
	case strings.Contains(text, "\n"):
		return Block(text)
	default:
		return "> " + Sentence(text)
	}
}

// List is a bulleted list of someone else's sentences.
func List(items []string) (list string) {
	const most = 30
	for _, item := range items[:min(len(items), most)] {
		list += "- " + Text(Clip(item, 500)) + "\n"
	}
	if len(items) > most {
		list += fmt.Sprintf("- and %d more\n", len(items)-most)
	}
	return list
}

// Notes is all that a reader should know besides the verdicts, in plain words.
func Notes(r *engine.Record) (notes []string) {
	if last := r.Last(); last != nil {
		notes = slices.Clone(last.Concerns)
		var unread []string
		for _, result := range last.Results {
			unread = append(unread, result.Unread...)
		}
		if slices.Sort(unread); len(unread) > 0 {
			notes = append(notes, "The judges could not read: "+strings.Join(slices.Compact(unread), ", "))
		}
	}
	return append(notes, r.Notes...)
}

func notes(r *engine.Record) string {
	var loosened []string
	if last := r.Last(); last != nil {
		loosened = last.Loosened
	}
	return join(Section("This change loosens the protocol", List(loosened)), Section("Note", List(Notes(r))))
}

// Section puts a title over a body, unless that is empty.
func Section(title, body string) string {
	if body == "" {
		return ""
	}
	return "**" + title + "**\n\n" + body
}

// details is one fold, so that the verdicts and the way out are all that a reader has to pass.
func details(r *engine.Record, url string) string {
	var labels []string
	var body string
	add := func(label, title, text string) {
		if text != "" && len(body)+len(text) < maxComment/2 {
			labels, body = append(labels, label), join(body, Section(title, text))
		}
	}
	add("reasons in full", "Reasons", fullReasons(r))
	add(Count(len(r.Attempts), "attempt"), "Attempts", attempts(r))
	add("test output", "Test output", testOutput(r.Last()))
	if r.Refined != "" {
		add("restated task", "The task, as restated for the coder", Block(Clip(r.Refined, 6000)))
	}
	add(costOf(r), "Models", cost(r))
	if url != "" {
		body = join(body, "[The full run]("+url+")")
	}
	if len(labels) == 0 {
		return body
	}
	return fold("Details: "+strings.Join(labels, ", "), body)
}

func fold(summary, body string) string {
	if body == "" {
		return ""
	}
	return fmt.Sprintf("<details><summary>%s</summary>\n\n%s\n\n</details>", summary, strings.TrimRight(body, "\n"))
}

func attempts(r *engine.Record) (text string) {
	for i, attempt := range r.Attempts {
		if attempt.Coder == "" || attempt.Tree == "" {
			continue
		}
		text += fmt.Sprintf("%d. Changed %s. %s\n", i+1, Count(len(attempt.Files), "file"), Text(Clip(attempt.Summary, 300)))
		for _, result := range attempt.Results {
			if result.Severity != protocol.Pass {
				text += fmt.Sprintf("    - %s %s: %s\n", verdictOf(result).icon, Code(result.ValidatorID), Text(Clip(result.Justification, maxReason)))
			}
		}
	}
	return text
}

func testOutput(attempt *engine.Attempt) (text string) {
	if attempt == nil {
		return ""
	}
	for _, result := range attempt.TestResults() {
		for _, test := range result.Tests {
			text += Block(fmt.Sprintf("$ %s\n%s", test.Command, Clip(test.Output, 4000))) + "\n\n"
		}
	}
	return text
}

func cost(r *engine.Record) string {
	if len(r.Usage) == 0 {
		return ""
	}
	rows := "| Model | Input | Of which cached | Output |\n|:--|--:|--:|--:|\n"
	for _, model := range slices.Sorted(maps.Keys(r.Usage)) {
		usage := r.Usage[model]
		rows += fmt.Sprintf("| %s | %s | %s | %s |\n", Code(model), Thousands(usage.Input), Thousands(usage.Cached), Thousands(usage.Output))
	}
	return rows
}

func costOf(r *engine.Record) string {
	cost := Thousands(r.Tokens()) + " tokens"
	if elapsed := r.Elapsed.Round(time.Second); elapsed > 0 {
		cost += " in " + elapsed.String()
	}
	return cost
}

// Thousands writes a count with its separators.
func Thousands(n int64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", Thousands(n/1000), n%1000)
}
