package bot

import (
	"context"
	"fmt"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine/report"
)

func statusCommand() Command {
	const does = "Show the latest runs here."
	return Command{Name: "status", OnIssue: does, OnChange: does, do: status}
}

func status(ctx context.Context, o order) error {
	runs, err := o.runsOn(ctx, o.Thread, kindTask, kindVote, kindReview)
	if err != nil {
		return err
	}
	var lines strings.Builder
	shown := map[string]bool{}
	for _, r := range runs {
		// A run and its continuations are one line.
		if name := r.Kind + r.Lineage; !shown[name] && len(shown) < 5 {
			shown[name] = true
			kind := "`" + r.Kind + "`"
			if page := o.pageOf(r); page != "" {
				kind = fmt.Sprintf("[%s](%s)", kind, page)
			}
			fmt.Fprintf(&lines, "- %s: %s\n", kind, report.Line(&r.Record))
		}
	}
	if len(shown) == 0 {
		return o.reply(ctx, "Nothing has run here yet. `/snodo help` lists the commands.")
	}
	return o.reply(ctx, "%s", lines.String())
}
