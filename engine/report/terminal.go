package report

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// Terminal is a run's result as plain text. Next is what the user can do about it.
func Terminal(r *engine.Record, next string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n", Headline(r))
	if d := r.Delivery; d != nil && d.Change != nil {
		fmt.Fprintf(&text, "%s\n", d.Change.URL)
	}
	if d := r.Delivery; r.Escalated() && d != nil && !d.Pushed && d.Failure == "" {
		fmt.Fprintf(&text, "The work is on branch %s.\n", d.Branch)
	}
	if why := why(r); why != "" {
		fmt.Fprintf(&text, "\n%s\n", why)
	}

	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for i, row := range Rows(r) {
		if i == 0 {
			fmt.Fprintln(table)
		}
		if row.Reason = oneLine(row.Reason); !row.Objects {
			row.Reason = Clip(row.Reason, 100)
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\n", row.Verdict, row.Name, row.Reason)
		for _, finding := range row.Findings {
			fmt.Fprintf(table, "  \t\t%s:%d: %s\n", finding.Path, finding.Line, oneLine(finding.Message))
		}
	}
	_ = table.Flush() // a Builder cannot fail

	notes := Notes(r)
	if last := r.Last(); last != nil {
		notes = append(notes, last.Loosened...)
		for _, result := range last.TestResults() {
			for _, test := range result.Tests {
				if result.Severity != protocol.Pass {
					fmt.Fprintf(&text, "\n$ %s\n%s\n", test.Command, strings.TrimSpace(test.Output))
				}
			}
		}
	}
	if len(notes) > 0 {
		fmt.Fprintf(&text, "\nNote: %s\n", strings.Join(notes, "\nNote: "))
	}
	if r.Tokens() > 0 {
		fmt.Fprintf(&text, "\n%s\n", costOf(r))
	}
	if next != "" {
		fmt.Fprintf(&text, "\nNext: %s\n", next)
	}
	return text.String()
}

// ReceiptText is what a receipt says, indented to go beneath its commit.
func ReceiptText(r *audit.Receipt) string {
	text := fmt.Sprintf("  %s judged %.10s on base %.10s for %s\n", r.Repository, r.Commit, r.Base, r.RequestedBy)
	for _, v := range r.Verdicts {
		word := verdictOf(protocol.Result{Severity: v.Severity, Skipped: v.Skipped}).word
		text += fmt.Sprintf("  %-7s  %s (%s)\n", word, v.Validator, cmp.Or(v.Model, v.Phase))
	}
	for _, proceed := range r.Proceeds {
		text += fmt.Sprintf("  %s accepted the warning of %s\n", proceed.Signer, proceed.Validator)
	}
	if len(r.Tests) == 0 {
		text += "  No test command ran.\n"
	}
	return text
}
