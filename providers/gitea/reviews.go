package gitea

import (
	"context"
	"net/http"
	"slices"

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
