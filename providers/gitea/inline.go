package gitea

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

func (h *host) PostFindings(ctx context.Context, id, head, body string, notes []providers.InlineNote) error {
	review := sdk.CreatePullReviewOptions{State: sdk.ReviewStateComment, CommitID: head, Body: body}
	for _, note := range notes {
		review.Comments = append(review.Comments, sdk.CreatePullReviewComment{Path: note.Path, NewLineNum: int64(note.Line), Body: note.Body})
	}
	return h.submit(ctx, "post the review", id, review)
}

// Reply comments on the thread's line, which is all that a thread is to Gitea.
func (h *host) Reply(ctx context.Context, id string, thread providers.InlineThread, body string) error {
	number, path, _ := strings.Cut(thread.ID, ":")
	line, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return providers.Errorf("reply", providers.NotFound, "no thread has the id %q", thread.ID)
	}
	reply := sdk.CreatePullReviewComment{Path: path, NewLineNum: max(line, 0), OldLineNum: max(-line, 0), Body: body}
	return h.submit(ctx, "reply", id, sdk.CreatePullReviewOptions{State: sdk.ReviewStateComment, Comments: []sdk.CreatePullReviewComment{reply}})
}

func (h *host) ResolveThread(context.Context, string, providers.InlineThread) error {
	return providers.Errorf("resolve the thread", providers.Unsupported, "Gitea has no call for it")
}

func (h *host) InlineThreads(ctx context.Context, id string) (threads []providers.InlineThread, err error) {
	comments, err := h.lineComments(ctx, id)
	for _, each := range comments {
		threads = providers.AddToThread(threads, lineComment(each), providers.InlineThread{
			Path: each.Path, Line: int(cmp.Or(each.LineNum, each.OldLineNum)), Resolved: each.Resolver != nil,
		})
	}
	return threads, err
}

// lineComments lists the comments on lines of every submitted review, oldest first.
func (h *host) lineComments(ctx context.Context, id string) (all []sdk.PullReviewComment, err error) {
	reviews, err := h.reviews(ctx, id)
	for _, review := range reviews {
		if err == nil && review.CodeCommentsCount > 0 {
			var found []sdk.PullReviewComment
			found, err = get[[]sdk.PullReviewComment](ctx, h, "read a review", selfhosted.Route("/pulls/%s/reviews/%s/comments", id, decimal(review.ID)))
			all = append(all, found...)
		}
	}
	slices.SortFunc(all, func(a, b sdk.PullReviewComment) int { return cmp.Compare(a.ID, b.ID) })
	return all, err
}

// lineComment names the thread LINE:PATH, where a removed line counts as negative.
func lineComment(from sdk.PullReviewComment) providers.Comment {
	return providers.Comment{
		ID: decimal(from.ID), Author: user(from.Reviewer), Body: from.Body, URL: from.HTMLURL, Created: from.Created,
		Inline: fmt.Sprintf("%d:%s", int64(from.LineNum)-int64(from.OldLineNum), from.Path),
	}
}
