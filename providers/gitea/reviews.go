package gitea

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

// reviews lists those that were submitted, oldest first.
func (h *host) reviews(ctx context.Context, id string) ([]sdk.PullReview, error) {
	all, err := list[sdk.PullReview](ctx, h, "list reviews", selfhosted.Route("/pulls/%s/reviews", id))
	return slices.DeleteFunc(all, func(review sdk.PullReview) bool { return reviewState(review) == "" }), err
}

func reviewState(review sdk.PullReview) providers.ReviewState {
	state := map[sdk.ReviewStateType]providers.ReviewState{
		sdk.ReviewStateApproved:       providers.Approved,
		sdk.ReviewStateRequestChanges: providers.ChangesRequested,
		sdk.ReviewStateComment:        providers.Remarked,
	}[review.State]
	if state != "" && review.Dismissed {
		return providers.Dismissed
	}
	return state
}

func (h *host) ReadDiscussion(ctx context.Context, id string) (discussion providers.Discussion, err error) {
	current, err := h.ReadChangeRequest(ctx, id)
	if err != nil {
		return discussion, err
	}
	discussion.Title = current.Title
	if discussion.Comments, err = h.ListComments(ctx, providers.Thread{ID: id, Change: true}); err != nil {
		return discussion, err
	}
	reviews, err := h.reviews(ctx, id)
	for _, review := range reviews {
		discussion.Reviews = append(discussion.Reviews,
			providers.Review{Author: user(review.Reviewer), Body: review.Body, State: reviewState(review), Head: review.CommitID})
	}
	return discussion, err
}

func (h *host) submit(ctx context.Context, op, id string, review sdk.CreatePullReviewOptions) error {
	return h.call(ctx, op, http.MethodPost, selfhosted.Route("/pulls/%s/reviews", id), review, nil)
}

func (h *host) Approve(ctx context.Context, id, head, body string) error {
	if _, err := h.at(ctx, "approve", id, head); err != nil {
		return err
	}
	return h.submit(ctx, "approve", id, sdk.CreatePullReviewOptions{State: sdk.ReviewStateApproved, CommitID: head, Body: body})
}

// RequestChanges only comments on the bot's own pull request, where Gitea allows no more.
func (h *host) RequestChanges(ctx context.Context, id, head, body string) error {
	const op = "request changes"
	current, err := h.at(ctx, op, id, head)
	if err != nil {
		return err
	}
	me, err := h.conn.Identity(ctx)
	if err != nil {
		return err
	}
	review := sdk.CreatePullReviewOptions{State: sdk.ReviewStateRequestChanges, CommitID: head, Body: body}
	if current.Author.ID == me.ID {
		review.State = sdk.ReviewStateComment
	}
	return h.submit(ctx, op, id, review)
}

func (h *host) WithdrawReview(ctx context.Context, id string) error {
	me, err := h.conn.Identity(ctx)
	if err != nil {
		return err
	}
	reviews, err := h.reviews(ctx, id)
	for _, review := range reviews {
		state := reviewState(review)
		if err == nil && user(review.Reviewer).ID == me.ID && (state == providers.Approved || state == providers.ChangesRequested) {
			err = h.call(ctx, "withdraw the review", http.MethodPost, selfhosted.Route("/pulls/%s/reviews/%s/dismissals", id, decimal(review.ID)),
				sdk.DismissPullReviewOptions{Message: "This review no longer applies."}, nil)
		}
	}
	return err
}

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
		return selfhosted.Fail("reply", providers.NotFound, "no thread has the id %q", thread.ID)
	}
	reply := sdk.CreatePullReviewComment{Path: path, NewLineNum: max(line, 0), OldLineNum: max(-line, 0), Body: body}
	return h.submit(ctx, "reply", id, sdk.CreatePullReviewOptions{State: sdk.ReviewStateComment, Comments: []sdk.CreatePullReviewComment{reply}})
}

func (h *host) ResolveThread(context.Context, string, providers.InlineThread) error {
	return selfhosted.Fail("resolve the thread", providers.Unsupported, "Gitea has no call for it")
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

func (h *host) InlineThreads(ctx context.Context, id string) (threads []providers.InlineThread, err error) {
	comments, err := h.lineComments(ctx, id)
	for _, each := range comments {
		said := lineComment(each)
		i := slices.IndexFunc(threads, func(thread providers.InlineThread) bool { return thread.ID == said.Inline })
		if i < 0 {
			i = len(threads)
			threads = append(threads, providers.InlineThread{
				ID: said.Inline, Path: each.Path, Line: int(cmp.Or(each.LineNum, each.OldLineNum)), Resolved: each.Resolver != nil,
			})
		}
		threads[i].Comments = append(threads[i].Comments, said)
	}
	return threads, err
}
