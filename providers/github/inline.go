package github

import (
	"cmp"
	"context"
	"net/http"

	gh "github.com/google/go-github/v66/github"

	"github.com/snodo-bot/snodo-bot/providers"
)

// InlineThreads names each thread after its first comment, as webhooks do.
func (h *host) InlineThreads(ctx context.Context, id string) ([]providers.InlineThread, error) {
	const op = "read the inline threads"
	comments, err := everyPage(func(page gh.ListOptions) ([]*gh.PullRequestComment, *gh.Response, error) {
		return h.api.PullRequests.ListComments(ctx, owner, repo, number(id), &gh.PullRequestListCommentsOptions{ListOptions: page})
	})
	if len(comments) == 0 {
		return nil, fail(op, err)
	}
	states, err := h.threadStates(ctx, id)
	if err != nil {
		return nil, fail(op, err)
	}
	var threads []providers.InlineThread
	for _, c := range comments {
		comment := inlineComment(c)
		// A comment on code that has since changed has only its original line.
		threads = providers.AddToThread(threads, comment, providers.InlineThread{
			Path: c.GetPath(), Line: cmp.Or(c.GetLine(), c.GetOriginalLine()), Resolved: states[comment.Inline].IsResolved,
		})
	}
	return threads, nil
}

// PostFindings is refused as a whole if one position is outside the diff.
func (h *host) PostFindings(ctx context.Context, id, head, body string, notes []providers.InlineNote) error {
	request := &gh.PullRequestReviewRequest{CommitID: &head, Body: new(cmp.Or(body, "Findings are inline.")), Event: new("COMMENT")}
	for _, note := range notes {
		request.Comments = append(request.Comments, &gh.DraftReviewComment{Path: &note.Path, Line: &note.Line, Side: new("RIGHT"), Body: &note.Body})
	}
	_, _, err := h.api.PullRequests.CreateReview(ctx, owner, repo, number(id), request)
	return fail("post the review", err)
}

func (h *host) Reply(ctx context.Context, id string, thread providers.InlineThread, body string) error {
	path := "pulls/" + text(id64(id)) + "/comments/" + text(id64(thread.ID)) + "/replies"
	return fail("reply", h.do(ctx, http.MethodPost, path, &gh.PullRequestComment{Body: &body}, nil))
}

func (h *host) ResolveThread(ctx context.Context, id string, thread providers.InlineThread) error {
	const op = "resolve the thread"
	states, err := h.threadStates(ctx, id)
	state, found := states[thread.ID]
	switch {
	case err != nil, state.IsResolved:
		return fail(op, err)
	case !found:
		return providers.Errorf(op, providers.NotFound, "pull request #%s has no such thread", id)
	}
	return fail(op, h.graphql(ctx, `mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }`, variables{ID: state.ID}, nil))
}

type threadState struct {
	ID         string
	IsResolved bool
	Comments   struct {
		Nodes []struct{ FullDatabaseID string }
	}
}

const threadsQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } } } } } }`

// threadStates is keyed by each thread's first comment.
func (h *host) threadStates(ctx context.Context, id string) (map[string]threadState, error) {
	type page struct {
		Nodes    []threadState
		PageInfo struct {
			HasNextPage bool
			EndCursor   string
		}
	}
	states := map[string]threadState{}
	for vars, more := (variables{Number: number(id)}), true; more; {
		var data struct {
			Repository struct{ PullRequest struct{ ReviewThreads page } }
		}
		if err := h.graphql(ctx, threadsQuery, vars, &data); err != nil {
			return nil, err
		}
		threads := data.Repository.PullRequest.ReviewThreads
		for _, thread := range threads.Nodes {
			for _, first := range thread.Comments.Nodes {
				states[first.FullDatabaseID] = thread
			}
		}
		vars.After, more = threads.PageInfo.EndCursor, threads.PageInfo.HasNextPage
	}
	return states, nil
}

func inlineComment(c *gh.PullRequestComment) providers.Comment {
	return providers.Comment{
		ID: text(c.GetID()), Author: user(c.User), Body: c.GetBody(), URL: c.GetHTMLURL(), Created: c.GetCreatedAt().Time,
		Inline: text(cmp.Or(c.GetInReplyTo(), c.GetID())),
	}
}
