package web

import (
	"bytes"
	"cmp"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
)

// frame is what every page gets. View is the page's own.
type frame struct {
	Page, Title, Base string
	Viewer            viewer
	View              any
}

func (w *site) render(c echo.Context, status int, page, title string, view any) error {
	var html bytes.Buffer
	if err := w.templates.ExecuteTemplate(&html, page+".html", frame{page, title, w.base(), viewerOf(c), view}); err != nil {
		return err
	}
	return c.HTMLBlob(status, html.Bytes())
}

func (w *site) functions() template.FuncMap {
	return template.FuncMap{
		"text": report.Printable, "notes": report.Notes, "thousands": report.Thousands, "count": report.Count,
		"round": roundOf, "diff": diffRuns, "ago": ago, "short": short, "took": took,
		"host":    func(name string) string { return cmp.Or(w.options.Titles[name], name) },
		"add":     func(a, b int) int { return a + b },
		"percent": func(part, whole int64) int64 { return (100*part + whole/2) / max(whole, 1) },
	}
}

// roundView is one round with its verdicts in the words of the bot's comments.
type roundView struct {
	*engine.Round
	Rows []report.Row
}

func roundOf(record *engine.Record, round *engine.Round) roundView {
	alone := engine.Record{Signatures: record.Signatures, Attempts: []engine.Attempt{{Round: *round}}}
	if round == record.Vote || round == record.Transition {
		alone.Vote, alone.Attempts = round, nil
	}
	return roundView{round, report.Rows(&alone)}
}

// diffRun is neighbouring lines of one kind.
type diffRun struct{ Class, Text string }

func diffRuns(diff string) (runs []diffRun) {
	diff = report.Printable(diff)
	start, end, class := 0, 0, ""
	for line := range strings.Lines(diff) {
		if next := classOf(line, class); next != class {
			runs = append(runs, diffRun{class, diff[start:end]})
			start, class = end, next
		}
		end += len(line)
	}
	return append(runs, diffRun{class, diff[start:]})
}

func classOf(line, previous string) string {
	switch {
	case line[0] == '@':
		return "hunk"
	case previous == "file" || strings.HasPrefix(line, "diff "):
		return "file"
	case line[0] == '+':
		return "added"
	case line[0] == '-':
		return "removed"
	}
	return "kept"
}

func ago(t time.Time) string {
	switch since := time.Since(t); {
	case since < time.Minute:
		return "just now"
	case since < time.Hour:
		return fmt.Sprintf("%d min ago", since/time.Minute)
	case since < 48*time.Hour:
		return fmt.Sprintf("%d h ago", since/time.Hour)
	}
	return t.UTC().Format("2 Jan 2006")
}

// short writes a count in at most four characters or so.
func short(n int64) string {
	switch {
	case n >= 999_500:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	case n >= 1000:
		return fmt.Sprintf("%.0fk", float64(n)/1e3)
	}
	return fmt.Sprint(n)
}

func took(d time.Duration) time.Duration {
	if d < 10*time.Second {
		return d.Round(10 * time.Millisecond)
	}
	return d.Round(time.Second)
}
