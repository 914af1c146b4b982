package gitlab

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

// ReadIssue also reads tasks, incidents and the project's other work items.
func (h *host) IsConfidential(ctx context.Context, id string) (bool, error) {
	found, err := h.ReadIssue(ctx, id)
	return found.Confidential, err
}

func (h *host) ReadIssue(ctx context.Context, id string) (providers.Issue, error) {
	found, err := get[sdk.Issue](ctx, h.api, "read the issue", threadPath(providers.Thread{ID: id}))
	return issue(found), err
}

func issue(from sdk.Issue) providers.Issue {
	author := cmp.Or(from.Author, &sdk.IssueAuthor{})
	return providers.Issue{
		ID: strconv.Itoa(from.IID), Title: from.Title, Body: from.Description, Author: User(author.ID, author.Username),
		Labels: from.Labels, URL: from.WebURL, Closed: from.State == "closed", Confidential: from.Confidential,
	}
}

func threadPath(thread providers.Thread) string {
	if thread.Change {
		return mergePath(thread.ID)
	}
	return selfhosted.Route("/issues/%s", thread.ID)
}

func mergePath(id string) string { return selfhosted.Route("/merge_requests/%s", id) }

// note is a note that everyone in its thread can read.
type note struct {
	providers.Comment
	raw *sdk.Note
}

// notes lists a thread's notes, oldest first. Internal notes stop here.
func (h *host) notes(ctx context.Context, thread providers.Thread) (notes []note, err error) {
	discussions, err := list[sdk.Discussion](ctx, h.api, "list comments", threadPath(thread)+"/discussions")
	for _, discussion := range discussions {
		for _, each := range discussion.Notes {
			said := note{h.comment(thread, each), each}
			if discussion.Notes[0].Position != nil {
				said.Inline = discussion.ID
			}
			if !each.Internal && !each.Confidential {
				notes = append(notes, said)
			}
		}
	}
	slices.SortFunc(notes, func(a, b note) int { return cmp.Compare(a.raw.ID, b.raw.ID) })
	return notes, err
}

func (h *host) comment(thread providers.Thread, from *sdk.Note) providers.Comment {
	id := strconv.Itoa(from.ID)
	return providers.Comment{
		ID: id, Author: User(from.Author.ID, from.Author.Username), Body: from.Body, Created: when(from.CreatedAt),
		URL: h.conn.account.URL + "/" + h.ref.Path + "/-" + threadPath(thread) + "#note_" + id,
	}
}

func when(at *time.Time) time.Time { return *cmp.Or(at, &time.Time{}) }

func (h *host) ListComments(ctx context.Context, thread providers.Thread) (comments []providers.Comment, err error) {
	notes, err := h.notes(ctx, thread)
	for _, each := range notes {
		if !each.raw.System && each.Inline == "" {
			comments = append(comments, each.Comment)
		}
	}
	return comments, err
}

type noteText struct {
	Body markdown `json:"body"`
}

func (h *host) PostComment(ctx context.Context, thread providers.Thread, body string) (providers.Comment, error) {
	var posted sdk.Note
	err := h.api.call(ctx, "comment", http.MethodPost, threadPath(thread)+"/notes", noteText{markdown(body)}, &posted)
	return h.comment(thread, &posted), err
}

func (h *host) Comment(ctx context.Context, id, body string) error {
	_, err := h.PostComment(ctx, providers.Thread{ID: id, Change: true}, body)
	return err
}

func (h *host) EditComment(ctx context.Context, thread providers.Thread, id, body string) error {
	return h.api.call(ctx, "edit the comment", http.MethodPut, threadPath(thread)+selfhosted.Route("/notes/%s", id), noteText{markdown(body)}, nil)
}

// React takes a 404 as done, since that is GitLab's answer to a repeated emoji.
func (h *host) React(ctx context.Context, event providers.Event) error {
	path := threadPath(event.Thread)
	if len(event.Comments) > 0 {
		path += selfhosted.Route("/notes/%s", event.Comments[0].ID)
	}
	return unless(providers.NotFound, h.api.call(ctx, "react", http.MethodPost, path+"/award_emoji", sdk.CreateAwardEmojiOptions{Name: "eyes"}, nil))
}
