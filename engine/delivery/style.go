package delivery

import (
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/extensions"
)

//go:embed title.txt
var titlePrompt string

const (
	maxTitle      = 72
	recentCommits = 20
)

var (
	conventional = regexp.MustCompile(`^(?:feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert)(?:\([^)]+\))?!?: \S`)
	prefixed     = regexp.MustCompile(`^(?:[\w./,-]+: |\[[^\]]+\] )\S`)
	capitalised  = regexp.MustCompile(`^[A-Z][a-z]+ `)
	aboutDocs    = regexp.MustCompile(`(?i)\b(?:docs?|documentation|readme|typo)\b`)
	aboutFeature = regexp.MustCompile(`(?i)\b(?:feature|enhancement|add|support|allow|implement)\b`)
	aboutBug     = regexp.MustCompile(`(?i)\b(?:bug|fix|crash|error|regression)`)
)

// title fits the issue's title to the pattern that the repository demands or
// that its history keeps to. A model is asked only when no simple form fits.
func title(ctx context.Context, job *engine.Job, order Order) (string, error) {
	plain := strings.TrimSuffix(report.Clip(report.Plain(order.Title), maxTitle), ".")
	if order.Confidential {
		plain = "Address confidential issue " + order.Issue
	}
	history, err := job.Repo.At(job.Environment.Trusted, nil).Log(ctx, recentCommits)
	if err != nil {
		return "", err
	}
	var subjects []string
	for _, commit := range history {
		if !strings.HasPrefix(commit.Subject, "Merge ") {
			subjects = append(subjects, commit.Subject)
		}
	}
	pattern := habit(subjects)
	if demanded := job.Protocol.Metadata.Bot.TitlePattern; demanded != "" {
		pattern = regexp.MustCompile(demanded) // the loader has compiled it
	}
	if pattern == nil || pattern.MatchString(plain) {
		return plain, nil
	}
	if typed := withType(plain, order.Labels); pattern != prefixed && pattern.MatchString(typed) {
		return typed, nil
	}

	material := []extensions.Document{
		{Label: "pattern", Text: pattern.String()},
		{Label: "recent titles", Text: strings.Join(subjects, "\n")},
		{Label: "changed files", Text: report.Clip(strings.Join(job.Record.Last().Files, "\n"), 2000)},
		{Label: "title", Text: plain},
	}
	if !order.Confidential {
		material = append(material, extensions.Document{Label: "task", Text: report.Clip(job.Task.Text, 2000)})
	}
	answer, err := job.Ask(ctx, titlePrompt, extensions.Quote(material...))
	if answer = report.Plain(answer); err != nil || pattern.MatchString(answer) && len(answer) <= 2*maxTitle {
		return answer, err
	}
	if pattern != prefixed {
		job.Note(fmt.Sprintf("No title could be made that matches `%s`; please edit it.", pattern))
	}
	return plain, nil
}

// habit is the pattern that most of the subjects keep to, or nil.
func habit(subjects []string) *regexp.Regexp {
	for _, pattern := range []*regexp.Regexp{conventional, prefixed} {
		strays := slices.DeleteFunc(slices.Clone(subjects), pattern.MatchString)
		if matches := len(subjects) - len(strays); matches >= 2 && matches >= 2*len(strays) {
			return pattern
		}
	}
	return nil
}

// withType makes a Conventional Commits title.
func withType(title string, labels []string) string {
	kind, about := "fix", strings.Join(labels, " ")+" "+title
	switch {
	case aboutDocs.MatchString(about):
		kind = "docs"
	case aboutFeature.MatchString(about) && !aboutBug.MatchString(about):
		kind = "feat"
	}
	if capitalised.MatchString(title) {
		title = string(unicode.ToLower(rune(title[0]))) + title[1:]
	}
	// "fix:" is itself a closing keyword.
	return report.Clip(report.Plain(kind+": "+strings.TrimPrefix(title, kind+" ")), maxTitle)
}

func message(record *engine.Record, order Order) string {
	text := record.Delivery.Title + "\n\n"
	if summary := report.Paragraph(report.Clip(report.Summary(record), 1000)); summary != "" && !order.Confidential {
		text += summary + "\n"
	}
	if order.Issue != "" {
		text += "Refs: #" + order.Issue + "\n"
	}
	if order.Requester != "" {
		text += "Requested-by: " + report.Plain(order.Requester) + "\n"
	}
	return strings.TrimRight(text, "\n") + "\n"
}

var templatePath = regexp.MustCompile(`(?i)^(?:\.\w+/|docs/)?(?:pull_request_template|merge_request_templates/default)\.md$`)

// template finds the repository's change-request template, wherever a host keeps it.
func template(files fs.FS) string {
	for _, glob := range []string{".*/*.[mM][dD]", ".*/merge_request_templates/*", "*.[mM][dD]", "docs/*.[mM][dD]"} {
		paths, _ := fs.Glob(files, glob)
		if i := slices.IndexFunc(paths, templatePath.MatchString); i >= 0 {
			text, _ := fs.ReadFile(files, paths[i]) // an unreadable template is none
			return string(text)
		}
	}
	return ""
}
