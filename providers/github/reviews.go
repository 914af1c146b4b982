package github

import (
	"cmp"
	"context"
	"slices"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/snodo-bot/snodo-bot/providers"
)

// Approve is refused on the account's own pull request.
func (h *host) Approve(ctx context.Context, id, head, body string) error {
	return fail("approve", h.judge(ctx, id, head, body, "APPROVE", providers.Approved))
}

// RequestChanges leaves a plain review on the account's own pull request,
// where GitHub allows nothing more.
func (h *host) RequestChanges(ctx context.Context, id, head, body string) error {
	body = cmp.Or(body, "Changes are needed.")
	err := h.judge(ctx, id, head, body, "REQUEST_CHANGES", providers.ChangesRequested)
	if says(err, "your own pull request") {
		err = h.judge(ctx, id, head, body, "COMMENT", providers.Remarked)
	}
	return fail("request changes", err)
}

// judge checks the head itself, since GitHub counts a review of an older
// commit, and does not repeat the account's last review.
func (h *host) judge(ctx context.Context, id, head, body, event string, outcome providers.ReviewState) error {
	if _, err := h.pullAt(ctx, id, head); err != nil {
		return err
	}
	own, err := h.ownReviews(ctx, id)
	if err != nil {
		return err
	}
	if len(own) > 0 {
		if last := review(own[len(own)-1]); last.State == outcome && last.Head == head && last.Body == body {
			return nil
		}
	}
	_, _, err = h.api.PullRequests.CreateReview(ctx, owner, repo, number(id), &gh.PullRequestReviewRequest{CommitID: &head, Body: optional(body), Event: &event})
	return err
}

// WithdrawReview dismisses every verdict of the account's that still stands.
func (h *host) WithdrawReview(ctx context.Context, id string) error {
	const op = "withdraw the review"
	own, err := h.ownReviews(ctx, id)
	for _, r := range own {
		if state := review(r).State; state == providers.Approved || state == providers.ChangesRequested {
			if _, _, err := h.api.PullRequests.DismissReview(ctx, owner, repo, number(id), r.GetID(),
				&gh.PullRequestReviewDismissalRequest{Message: new("A newer result replaces this review.")}); err != nil {
				return fail(op, err)
			}
		}
	}
	return fail(op, err)
}

// ReadDiscussion leaves inline comments to InlineThreads.
func (h *host) ReadDiscussion(ctx context.Context, id string) (providers.Discussion, error) {
	const op = "read the discussion"
	pull, err := h.pull(ctx, id)
	if err != nil {
		return providers.Discussion{}, fail(op, err)
	}
	discussion := providers.Discussion{Title: pull.GetTitle()}
	if discussion.Comments, err = h.ListComments(ctx, providers.Thread{ID: id, Change: true}); err != nil {
		return providers.Discussion{}, err
	}
	reviews, err := h.reviews(ctx, id)
	for _, r := range reviews {
		// GitHub wraps each reply in an inline thread in an empty review.
		if r := review(r); r.Body != "" || r.State != providers.Remarked {
			discussion.Reviews = append(discussion.Reviews, r)
		}
	}
	return discussion, fail(op, err)
}

func (h *host) reviews(ctx context.Context, id string) ([]*gh.PullRequestReview, error) {
	all, err := everyPage(func(page gh.ListOptions) ([]*gh.PullRequestReview, *gh.Response, error) {
		return h.api.PullRequests.ListReviews(ctx, owner, repo, number(id), &page)
	})
	return slices.DeleteFunc(all, func(r *gh.PullRequestReview) bool { return r.GetState() == "PENDING" }), err
}

func (h *host) ownReviews(ctx context.Context, id string) ([]*gh.PullRequestReview, error) {
	self, err := h.self(ctx)
	if err != nil {
		return nil, err
	}
	all, err := h.reviews(ctx, id)
	return slices.DeleteFunc(all, func(r *gh.PullRequestReview) bool { return user(r.User).ID != self.ID }), err
}

func review(r *gh.PullRequestReview) providers.Review {
	return providers.Review{Author: user(r.User), Body: r.GetBody(), State: providers.ReviewState(strings.ToLower(r.GetState())), Head: r.GetCommitID()}
}
