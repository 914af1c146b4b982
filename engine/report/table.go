package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const (
	maxReason = 160
	maxRows   = 40
)

// Row is one verdict that stands, in plain words.
type Row struct {
	Name, Icon, Verdict, Reason string
	// Objects is false for a pass.
	Objects  bool
	Findings []protocol.Finding
}

type verdict struct{ icon, word string }

func verdictOf(result protocol.Result) verdict {
	switch {
	case result.Error:
		return verdict{"❗", "error"}
	case result.Skipped:
		return verdict{"➖", "skipped"}
	case result.Severity == protocol.Blocker:
		return verdict{"⛔", "blocker"}
	case result.Severity == protocol.Warn:
		return verdict{"⚠️", "warn"}
	case result.OriginalSeverity != "":
		return verdict{"ℹ️", "note"}
	}
	return verdict{"✅", "pass"}
}

// Rows lists the verdicts that stand, in the order in which they were given.
func Rows(r *engine.Record) (rows []Row) {
	for _, round := range r.Rounds() {
		for _, constraint := range round.Constraints {
			// Before there is a change, a constraint that holds has said nothing yet.
			if constraint.Passed && (r.Last() == nil || round != &r.Last().Round) {
				continue
			}
			result := protocol.Result{Severity: protocol.Pass}
			if !constraint.Passed {
				result.Severity, result.OriginalSeverity = constraint.Severity, protocol.Blocker
			}
			v := verdictOf(result)
			rows = append(rows, Row{Name: constraint.ID, Icon: v.icon, Verdict: v.word, Reason: constraint.Justification, Objects: !constraint.Passed})
		}
		for _, result := range round.Results {
			v := verdictOf(result)
			if signature := r.SignatureOn(round.WarningOf(result)); signature != nil {
				v = verdict{"✍️", "accepted by " + signature.Signer}
			}
			objects := result.Severity != protocol.Pass || result.OriginalSeverity != ""
			rows = append(rows, Row{result.ValidatorID, v.icon, v.word, result.Justification, objects, result.Findings})
		}
	}
	return rows
}

func table(r *engine.Record) string {
	rows := Rows(r)
	if len(rows) == 0 {
		return ""
	}
	total := len(rows)
	if total > maxRows {
		passes := slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return row.Objects })
		rows = append(slices.DeleteFunc(rows, func(row Row) bool { return !row.Objects }), passes...)[:maxRows]
	}
	text := "| Validator | Verdict | Reason |\n|:--|:--|:--|\n"
	for _, row := range rows {
		// The space must not break, or a narrow column puts the icon on a line of its own.
		text += fmt.Sprintf("| %s | %s&nbsp;%s | %s |\n", Code(Clip(row.Name, 60)), row.Icon, Text(row.Verdict), Text(Clip(oneLine(row.Reason), maxReason)))
	}
	if total > maxRows {
		text += fmt.Sprintf("\nAnd %d more.", total-maxRows)
	}
	return text
}

// fullReasons is what the table had no room for.
func fullReasons(r *engine.Record) string {
	var text strings.Builder
	for _, row := range Rows(r) {
		if !row.Objects || len(row.Findings) == 0 && Clip(row.Reason, maxReason) == row.Reason || text.Len() > maxComment/3 {
			continue
		}
		fmt.Fprintf(&text, "%s: %s\n\n%s\n", Code(row.Name), Text(Clip(row.Reason, 3000)), FindingList(row.Findings))
	}
	return text.String()
}

// FindingList lists findings with their places.
func FindingList(findings []protocol.Finding) string {
	items := make([]string, len(findings))
	for i, finding := range findings {
		items[i] = fmt.Sprintf("`%s:%d` %s", finding.Path, finding.Line, finding.Message)
	}
	return List(items)
}

// Finding is the text of an inline comment.
func Finding(row Row, finding protocol.Finding) string {
	text := fmt.Sprintf("%s %s: %s\n", row.Icon, Code(row.Name), Text(Clip(finding.Message, 2000)))
	// A suggestion becomes code as it stands, so one that would need escaping is left out.
	if code := Printable(finding.Suggestion); code != "" && len(code) < 10_000 && !command.MatchString(code) {
		text += "\n" + fenced("suggestion", code) + "\n"
	}
	return text
}
