package bot

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/server/briefing"
	"github.com/snodo-bot/snodo-bot/webhook"
)

func proceedCommand() Command {
	return Command{
		Name: "proceed", Rest: "[validator] [reason]", urgent: true,
		OnIssue:  "Accept the warnings shown, or one validator's, and continue.",
		OnChange: "Accept the warnings shown for this commit; the check is worked out again.",
		do:       proceed,
	}
}

func proceed(ctx context.Context, o order) error {
	runs, err := o.runsOn(ctx, o.Thread, kindTask, kindReview)
	if err != nil {
		return err
	}
	latest := first(current(runs), func(r *run) bool { return r.waits() && r.Record.Escalated() })
	switch {
	case first(runs, o.started) != nil:
		return nil
	case first(runs, (*run).active) != nil:
		return o.reply(ctx, "A run is under way, so nothing was signed. Ask again when it has finished.")
	case latest == nil && len(runs) > 0 && runs[0].Record.Halt != nil:
		return o.reply(ctx, "No warnings are waiting here. A blocker or an error cannot be signed away.")
	case latest == nil:
		return o.reply(ctx, "No warnings are waiting here.")
	}
	if same, err := o.stillShows(ctx, latest); err != nil {
		return err
	} else if !same {
		return o.reply(ctx, "What you would be accepting has changed since the warnings were shown, so nothing was signed. "+
			"Read the latest verdicts and ask again, or comment `/snodo retry` for fresh ones.")
	}

	next := o.continuation(latest)
	warnings, reason := latest.Record.Unsigned(), o.text
	name, rest := webhook.CutWord(o.text)
	name = strings.Trim(name, "`:,")
	if i := slices.IndexFunc(warnings, func(w engine.Warning) bool { return strings.EqualFold(w.Validator, name) }); i >= 0 {
		warnings, reason = warnings[i:i+1], rest
	} else if meant := meantValidator(name, &latest.Record); meant != "" {
		return o.reply(ctx, "No warning of %s is waiting, so nothing was signed. Did you mean %s?", report.Code(name), report.Code(meant))
	}
	for _, warning := range warnings {
		next.Signatures = append(next.Signatures, engine.Signature{Warning: warning, Signer: o.Actor.Login, Reason: report.Clip(reason, 1000)})
	}
	return o.resume(ctx, next)
}

// stillShows reports whether the run's warnings are about what the writer was looking at.
func (o order) stillShows(ctx context.Context, r *run) (bool, error) {
	switch {
	case !r.decidedBy(o.At):
		return false, nil
	case r.Change != "" && (r.Head != "" || r.Thread.Change):
		change, err := o.host.ReadChangeRequest(ctx, r.Change)
		return change.Head == cmp.Or(r.Head, r.Start.Head) && change.Base == r.Target, err
	case o.Issue != nil && !o.Thread.Change:
		return briefing.Text(o.Issue.Title, o.Issue.Body) == briefing.Text(r.Issue.Title, r.Issue.Body), nil
	}
	return true, nil
}

// meantValidator returns a waiting validator if the word looks like an attempt
// to name just one. Taken for a reason, it would sign them all.
func meantValidator(word string, record *engine.Record) string {
	var waiting, all []string
	for _, warning := range record.Unsigned() {
		waiting = append(waiting, warning.Validator)
	}
	for _, row := range report.Rows(record) {
		all = append(all, row.Name)
	}
	if _, edits := protocol.Nearest(word, all); word == "" || edits > min(2, len(word)/4) {
		return ""
	}
	meant, _ := protocol.Nearest(word, waiting)
	return meant
}
