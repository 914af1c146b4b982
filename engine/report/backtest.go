package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
)

// Backtest is what the gate made of a branch's past changes.
type Backtest struct {
	Changes    []Trial  `json:"changes"`
	Validators []*Tally `json:"validators"`
	Stopped    int      `json:"stopped"`
	Errors     int      `json:"errors"`
	Tokens     int64    `json:"tokens"`
}

// Trial is the review of one past change.
type Trial struct {
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	// Outcome is a record's, or "empty" for a commit that changes nothing.
	Outcome string         `json:"outcome"`
	Review  *engine.Record `json:"review"`
}

// Tally counts one validator's or constraint's verdicts, by their word.
type Tally struct {
	ID       string         `json:"validator_id"`
	Verdicts map[string]int `json:"verdicts"`
	Tokens   int64          `json:"tokens"`
}

// NewBacktest adds the trials up.
func NewBacktest(trials []Trial) Backtest {
	b := Backtest{Changes: trials, Validators: []*Tally{}}
	for _, trial := range trials {
		b.Tokens += trial.Review.Tokens()
		switch trial.Outcome {
		case "blocked", "escalated":
			b.Stopped++
		case "error":
			b.Errors++
		}
		for _, row := range Rows(trial.Review) {
			b.tally(row.Name).Verdicts[row.Verdict]++
		}
		for _, round := range trial.Review.Rounds() {
			for _, result := range round.Results {
				if !result.Reused {
					b.tally(result.ValidatorID).Tokens += result.Tokens
				}
			}
		}
	}
	return b
}

func (b *Backtest) tally(id string) *Tally {
	if i := slices.IndexFunc(b.Validators, func(t *Tally) bool { return t.ID == id }); i >= 0 {
		return b.Validators[i]
	}
	b.Validators = append(b.Validators, &Tally{ID: id, Verdicts: map[string]int{}})
	return b.Validators[len(b.Validators)-1]
}

// Text is a table of the changes and one of the validators.
func (b Backtest) Text() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "COMMIT\tOUTCOME\tTIME\tSUBJECT")
	for _, trial := range b.Changes {
		fmt.Fprintf(table, "%.10s\t%s\t%s\t%s\n", trial.Commit, trial.Outcome, trial.Review.Elapsed.Round(100*time.Millisecond), Clip(oneLine(trial.Subject), 72))
		if halt := trial.Review.Halt; halt != nil {
			fmt.Fprintf(table, "\t\t\t  %s: %s\n", cmp.Or(strings.Join(halt.By, ", "), string(halt.Cause)), Clip(oneLine(halt.Reason), maxReason))
		}
	}
	words := []string{"pass", "note", "warn", "blocker", "error", "skipped"}
	fmt.Fprintf(table, "\nVALIDATOR\t%s\tTOKENS\n", strings.ToUpper(strings.Join(words, "\t")))
	for _, tally := range b.Validators {
		fmt.Fprint(table, tally.ID)
		for _, word := range words {
			fmt.Fprintf(table, "\t%d", tally.Verdicts[word])
		}
		fmt.Fprintf(table, "\t%s\n", Thousands(tally.Tokens))
	}
	fmt.Fprintf(table, "\nThe gate would have stopped %d of %s, and gave no verdict on %d. It used %s tokens.\n", b.Stopped, Count(len(b.Changes), "change"), b.Errors, Thousands(b.Tokens))
	_ = table.Flush() // a Builder cannot fail
	return text.String()
}
