package github

import (
	"context"
	"slices"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/snodo-bot/snodo-bot/providers"
)

// ReadIssue refuses a pull request, which GitHub would serve as an issue too.
func (h *host) ReadIssue(ctx context.Context, id string) (providers.Issue, error) {
	const op = "read the issue"
	issue, _, err := h.api.Issues.Get(ctx, owner, repo, number(id))
	if err != nil {
		return providers.Issue{}, fail(op, err)
	}
	if issue.IsPullRequest() {
		return providers.Issue{}, providers.Errorf(op, providers.NotFound, "#%s is a pull request", id)
	}
	return providers.Issue{
		ID: id, Title: issue.GetTitle(), Body: issue.GetBody(), Author: user(issue.User),
		Labels: labelNames(issue.Labels), URL: issue.GetHTMLURL(), Closed: issue.GetState() == "closed",
	}, nil
}

func (h *host) ListComments(ctx context.Context, thread providers.Thread) (comments []providers.Comment, err error) {
	all, err := everyPage(func(page gh.ListOptions) ([]*gh.IssueComment, *gh.Response, error) {
		return h.api.Issues.ListComments(ctx, owner, repo, number(thread.ID), &gh.IssueListCommentsOptions{ListOptions: page})
	})
	for _, c := range all {
		comments = append(comments, comment(c))
	}
	return comments, fail("list comments", err)
}

func (h *host) PostComment(ctx context.Context, thread providers.Thread, body string) (providers.Comment, error) {
	posted, _, err := h.api.Issues.CreateComment(ctx, owner, repo, number(thread.ID), &gh.IssueComment{Body: &body})
	if err != nil {
		return providers.Comment{}, fail("comment", err)
	}
	return comment(posted), nil
}

func (h *host) EditComment(ctx context.Context, _ providers.Thread, id, body string) error {
	_, _, err := h.api.Issues.EditComment(ctx, owner, repo, id64(id), &gh.IssueComment{Body: &body})
	return fail("edit the comment", err)
}

func (h *host) Comment(ctx context.Context, id, body string) error {
	_, err := h.PostComment(ctx, providers.Thread{ID: id, Change: true}, body)
	return err
}

// React marks the comment that holds the command. REST has no reactions on a
// review's own text, so there it marks the pull request.
func (h *host) React(ctx context.Context, event providers.Event) (err error) {
	const eyes = "eyes"
	var target providers.Comment
	for i, c := range slices.Backward(event.Comments) {
		if strings.Contains(strings.ToLower(c.Body), "/"+providers.Name) || (i == 0 && target.ID == "") {
			target = c
		}
	}
	switch id := id64(target.ID); {
	case id == 0:
		_, _, err = h.api.Reactions.CreateIssueReaction(ctx, owner, repo, number(event.Thread.ID), eyes)
	case target.Inline != "":
		_, _, err = h.api.Reactions.CreatePullRequestCommentReaction(ctx, owner, repo, id, eyes)
	default:
		_, _, err = h.api.Reactions.CreateIssueCommentReaction(ctx, owner, repo, id, eyes)
	}
	return fail("react", err)
}

func comment(c *gh.IssueComment) providers.Comment {
	return providers.Comment{ID: text(c.GetID()), Author: user(c.User), Body: c.GetBody(), URL: c.GetHTMLURL(), Created: c.GetCreatedAt().Time}
}
