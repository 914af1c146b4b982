// Package briefing gathers what a model is told of an issue or a change
// request: what writers said, as their readers saw it, and nothing else.
package briefing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/webhook"
)

// The limits are in characters. A long discussion keeps its end.
const (
	maxDiscussion = 48_000
	maxComment    = 8_000
	maxDiff       = 64_000
)

// Text is a task made of a title, a body and any guidance that came later.
func Text(title, body string, guidance ...string) string {
	parts := append([]string{strings.TrimSpace(webhook.Plain(title)), webhook.Visible(body)}, guidance...)
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// Reader reads one repository's discussions.
type Reader struct {
	Provider providers.CodeHostProvider
	// Self is the bot, whose findings count as feedback and whose reports do not.
	Self providers.User
	// Until leaves out what was said after the person acted.
	Until time.Time

	writers map[providers.User]bool
}

// Change is a change request as context for a task.
type Change struct {
	Title string
	// Discussion is its title, comments, reviews and unresolved threads.
	Discussion []extensions.Document
	// Threads are the inline threads that Discussion includes.
	Threads []providers.InlineThread
	// HasFeedback is false when there is nothing but the title.
	HasFeedback bool
}

// Change reads a change request. The threads in which a writer gave the command
// are read whole, whoever wrote in them.
func (r *Reader) Change(ctx context.Context, id string, commandedIn []string) (Change, error) {
	discussion, err := r.Provider.ReadDiscussion(ctx, id)
	if err != nil {
		return Change{}, err
	}
	said := slices.DeleteFunc(discussion.Comments, func(c providers.Comment) bool { return c.Inline != "" })
	for _, review := range discussion.Reviews {
		if review.State != providers.Dismissed && review.Body != "" {
			said = append(said, providers.Comment{Author: review.Author, Body: fmt.Sprintf("(review: %s)\n\n%s", review.State, review.Body)})
		}
	}
	comments, err := r.Comments(ctx, said)
	if err != nil {
		return Change{}, err
	}
	change := Change{Title: Text(discussion.Title, "")}
	title := extensions.Document{Label: "title of the change request", Text: change.Title}
	change.Discussion = append([]extensions.Document{title}, comments...)
	if inline, ok := r.Provider.(providers.InlineReviews); ok {
		err = r.addThreads(ctx, &change, inline, id, commandedIn)
	}
	change.HasFeedback = len(change.Discussion) > 1
	return change, err
}

func (r *Reader) addThreads(ctx context.Context, change *Change, inline providers.InlineReviews, id string, commandedIn []string) error {
	threads, err := inline.InlineThreads(ctx, id)
	if err != nil {
		return err
	}
	var entries []string
	for _, thread := range threads {
		commanded := slices.Contains(commandedIn, thread.ID)
		if thread.Resolved && !commanded {
			continue
		}
		said, err := r.transcribe(ctx, thread.Comments, func(author providers.User) bool { return commanded || author.Is(r.Self) })
		if err != nil {
			return err
		}
		if len(said) > 0 {
			change.Threads = append(change.Threads, thread)
			entries = append(entries, fmt.Sprintf("On %s:%d\n%s", thread.Path, thread.Line, strings.Join(said, "\n")))
		}
	}
	change.Discussion = append(change.Discussion, document("unresolved inline comments", entries)...)
	return nil
}

// Comments is what writers said, if they said anything.
func (r *Reader) Comments(ctx context.Context, comments []providers.Comment) ([]extensions.Document, error) {
	comments = slices.DeleteFunc(comments, func(c providers.Comment) bool { return c.Author.Is(r.Self) })
	for i, comment := range comments {
		if commands := webhook.Commands(comment.Body); len(commands) > 0 {
			comments[i].Body = commands[0].Prose
		}
	}
	said, err := r.transcribe(ctx, comments, func(providers.User) bool { return false })
	return document("what the team said", said), err
}

func (r *Reader) transcribe(ctx context.Context, comments []providers.Comment, admitted func(providers.User) bool) (said []string, err error) {
	for _, comment := range comments {
		text := webhook.Visible(comment.Body)
		if text == "" || !r.Until.IsZero() && comment.Created.After(r.Until) {
			continue
		}
		heard := admitted(comment.Author)
		if !heard {
			if heard, err = r.isWriter(ctx, comment.Author); err != nil {
				return nil, err
			}
		}
		if heard {
			said = append(said, cmp.Or(comment.Author.Login, "someone")+": "+report.Clip(text, maxComment))
		}
	}
	return said, nil
}

// isWriter is true of everyone where the provider knows no permissions: then
// the person at the terminal, who named the change request, vouches for it.
func (r *Reader) isWriter(ctx context.Context, user providers.User) (writer bool, err error) {
	permissions, ok := r.Provider.(providers.Permissions)
	if !ok {
		return true, nil
	}
	if writer, ok = r.writers[user]; ok || user.Bot {
		return writer, nil
	}
	if writer, err = permissions.CanWrite(ctx, user); err != nil {
		return false, err
	}
	if r.writers == nil {
		r.writers = map[providers.User]bool{}
	}
	r.writers[user] = writer
	return writer, nil
}

func document(label string, entries []string) []extensions.Document {
	first, size := len(entries), 0
	for first > 0 && size < maxDiscussion {
		first--
		size += len(entries[first])
	}
	if size == 0 {
		return nil
	}
	text := strings.Join(entries[first:], "\n\n")
	if first > 0 {
		text = fmt.Sprintf("[%d earlier ones are left out]\n\n%s", first, text)
	}
	return []extensions.Document{{Label: label, Text: text}}
}

// Diff is a change request's diff as context.
func Diff(diff string) extensions.Document {
	return extensions.Document{Label: "diff of the change request so far", Text: report.Clip(diff, maxDiff)}
}

// Reference reads all of a change request that a task only refers to.
func (r *Reader) Reference(ctx context.Context, id string) ([]extensions.Document, error) {
	change, err := r.Change(ctx, id, nil)
	if err != nil {
		return nil, err
	}
	diff, err := r.Provider.ReadDiff(ctx, id)
	return append(change.Discussion, Diff(diff)), err
}

// Quoted is Reference for a coder's tool.
func (r Reader) Quoted(ctx context.Context, id string) (string, error) {
	r.writers = nil // tools run together, so each call has its own
	documents, err := r.Reference(ctx, id)
	return extensions.Quote(documents...), err
}
