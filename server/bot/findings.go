package bot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

const (
	maxInline     = 10
	findingPrefix = "finding-"
	fixedMarker   = "fixed"
)

// publishFindings posts what is new, closes what is fixed, and returns what has no line.
func (x *execution) publishFindings(ctx context.Context) (unplaced []protocol.Finding, err error) {
	rows := slices.DeleteFunc(report.Rows(&x.Record), func(row report.Row) bool { return !row.Objects || len(row.Findings) == 0 })
	if x.Opened != nil && len(rows) == 0 {
		return nil, nil
	}
	change, err := x.repo.Diff(ctx, x.Start.Base, x.Head)
	if err != nil {
		return nil, err
	}
	threads, err := x.host.InlineThreads(ctx, x.Change)
	if err != nil {
		return nil, err
	}
	posted := map[string]providers.InlineThread{}
	for _, thread := range threads {
		for _, comment := range thread.Comments {
			if marker := report.MarkerOf(comment.Body); comment.Author.Is(x.self.User) && strings.HasPrefix(marker, findingPrefix) {
				posted[marker] = thread
			}
		}
	}

	var notes []providers.InlineNote
	var fresh []protocol.Finding
	current := map[string]bool{}
	for _, row := range rows {
		for _, finding := range row.Findings {
			note, line, placed := place(change, finding)
			// A judge words a finding anew each time, and lines move, so it is known by its code.
			marker := findingPrefix + key(row.Name, finding.Path, strings.TrimSpace(line))
			switch thread, known := posted[marker]; {
			case !placed || current[marker] || thread.Resolved || x.marked(thread.Comments, fixedMarker) != nil || !known && len(current) >= maxInline:
				unplaced = append(unplaced, finding)
				continue
			case !known:
				note.Body = x.Redactor.String(report.Finding(row, finding)) + report.Marker(marker)
				notes, fresh = append(notes, note), append(fresh, finding)
			}
			current[marker] = true
		}
	}
	if len(notes) > 0 {
		body := fmt.Sprintf("%s on %.8s.", report.Count(len(notes), "finding"), x.Head)
		if err = x.host.PostFindings(ctx, x.Change, x.Head, body, notes); err != nil {
			unplaced = append(unplaced, fresh...)
		}
		if err := tolerate(ctx, "post the findings inline", err); err != nil {
			return nil, err
		}
	}
	return unplaced, x.closeFixed(ctx, posted, current)
}

// place finds a finding's line among those that the diff shows. A host refuses a whole review for one that is not.
func place(change extensions.Change, finding protocol.Finding) (note providers.InlineNote, text string, placed bool) {
	i := slices.IndexFunc(change, func(file extensions.FileChange) bool { return file.Path == finding.Path })
	if i < 0 || finding.Line < 1 {
		return note, "", false
	}
	lines, _ := change[i].Lines() // a patch that does not parse shows no lines
	for line := range lines {
		if line.New == finding.Line {
			return providers.InlineNote{Path: finding.Path, OldPath: change[i].OldPath, Line: line.New, OldLine: line.Old}, line.Text, true
		}
	}
	return note, "", false
}

func (x *execution) closeFixed(ctx context.Context, posted map[string]providers.InlineThread, current map[string]bool) error {
	// Judges who were not heard have not dropped their findings.
	last := x.Record.Last()
	if last.Decision.Action == "" || x.Record.AwaitsCI {
		return nil
	}
	open := map[string]bool{}
	for marker, thread := range posted {
		open[thread.ID] = open[thread.ID] || current[marker]
	}
	for _, thread := range posted {
		if open[thread.ID] || thread.Resolved || x.marked(thread.Comments, fixedMarker) != nil {
			continue
		}
		open[thread.ID] = true
		err := x.host.ResolveThread(ctx, x.Change, thread)
		if providers.Is(err, providers.Unsupported) {
			err = x.host.Reply(ctx, x.Change, thread, fmt.Sprintf("✅ No longer found in %.8s.%s", x.Head, report.Marker(fixedMarker)))
		}
		if err := tolerate(ctx, "close a finding", err); err != nil {
			return err
		}
	}
	return nil
}
