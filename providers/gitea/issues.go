package gitea

import (
	"context"
	"net/http"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

func (h *host) ReadIssue(ctx context.Context, id string) (providers.Issue, error) {
	const op = "read the issue"
	found, err := get[sdk.Issue](ctx, h, op, selfhosted.Route("/issues/%s", id))
	if found.PullRequest != nil {
		return providers.Issue{}, providers.Errorf(op, providers.NotFound, "#%s is a pull request, not an issue", id)
	}
	return issue(found), err
}

func issue(from sdk.Issue) providers.Issue {
	return providers.Issue{
		ID: decimal(from.Index), Title: from.Title, Body: from.Body, Author: user(from.Poster),
		Labels: labelNames(from.Labels), URL: from.HTMLURL, Closed: from.State == sdk.StateClosed,
	}
}

func labelNames(labels []*sdk.Label) (names []string) {
	for _, label := range labels {
		names = append(names, label.Name)
	}
	return names
}

func comment(from sdk.Comment) providers.Comment {
	return providers.Comment{ID: decimal(from.ID), Author: user(from.Poster), Body: from.Body, URL: from.HTMLURL, Created: from.Created}
}

// ListComments makes one call, since Gitea does not page this list.
func (h *host) ListComments(ctx context.Context, thread providers.Thread) (comments []providers.Comment, err error) {
	found, err := get[[]sdk.Comment](ctx, h, "list comments", selfhosted.Route("/issues/%s/comments", thread.ID))
	for _, each := range found {
		comments = append(comments, comment(each))
	}
	return comments, err
}

func (h *host) PostComment(ctx context.Context, thread providers.Thread, body string) (providers.Comment, error) {
	var posted sdk.Comment
	err := h.call(ctx, "comment", http.MethodPost, selfhosted.Route("/issues/%s/comments", thread.ID), sdk.CreateIssueCommentOption{Body: body}, &posted)
	return comment(posted), err
}

func (h *host) Comment(ctx context.Context, id, body string) error {
	_, err := h.PostComment(ctx, providers.Thread{ID: id, Change: true}, body)
	return err
}

func (h *host) EditComment(ctx context.Context, _ providers.Thread, id, body string) error {
	return h.call(ctx, "edit the comment", http.MethodPatch, selfhosted.Route("/issues/comments/%s", id), sdk.EditIssueCommentOption{Body: body}, nil)
}

func (h *host) React(ctx context.Context, event providers.Event) error {
	path := selfhosted.Route("/issues/%s/reactions", event.Thread.ID)
	if len(event.Comments) > 0 {
		path = selfhosted.Route("/issues/comments/%s/reactions", event.Comments[0].ID)
	}
	return h.call(ctx, "react", http.MethodPost, path, map[string]string{"content": "eyes"}, nil)
}
