package gitlab

import (
	"context"
	"net/http"
	"strconv"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/snodo-bot/snodo-bot/providers"
)

// reviews lists who approves and who asks for changes now. GitLab keeps neither
// a review's text nor its commit with it.
func (h *host) reviews(ctx context.Context, id string) (reviews []providers.Review, err error) {
	const op = "list reviews"
	type reviewer struct {
		User  sdk.BasicUser
		State string
	}
	reviewers, err := list[reviewer](ctx, h.api, op, mergePath(id)+"/reviewers")
	if err != nil {
		return nil, err
	}
	for _, each := range reviewers {
		if each.State == "requested_changes" {
			reviews = append(reviews, providers.Review{Author: User(each.User.ID, each.User.Username), State: providers.ChangesRequested})
		}
	}
	approvals, err := get[struct {
		By []reviewer `json:"approved_by"`
	}](ctx, h.api, op, mergePath(id)+"/approvals")
	for _, each := range approvals.By {
		reviews = append(reviews, providers.Review{Author: User(each.User.ID, each.User.Username), State: providers.Approved})
	}
	return reviews, err
}

// standing is the state of the bot's own review, if it has one.
func (h *host) standing(ctx context.Context, id string) (state providers.ReviewState, err error) {
	me, err := h.conn.Identity(ctx)
	if err != nil {
		return "", err
	}
	reviews, err := h.reviews(ctx, id)
	for _, review := range reviews {
		if review.Author.ID == me.ID {
			state = review.State
		}
	}
	return state, err
}

func (h *host) ReadDiscussion(ctx context.Context, id string) (discussion providers.Discussion, err error) {
	current, err := h.ReadChangeRequest(ctx, id)
	if discussion.Title = current.Title; err == nil {
		discussion.Comments, err = h.ListComments(ctx, providers.Thread{ID: id, Change: true})
	}
	if err == nil {
		discussion.Reviews, err = h.reviews(ctx, id)
	}
	return discussion, err
}

func (h *host) Approve(ctx context.Context, id, head, body string) error {
	const op = "approve"
	if _, err := h.settledAt(ctx, op, id, head); err != nil {
		return err
	}
	if state, err := h.standing(ctx, id); err != nil || state == providers.Approved { // a second approval is a 401
		return err
	}
	err := h.api.call(ctx, op, http.MethodPost, mergePath(id)+"/approve", sdk.ApproveMergeRequestOptions{SHA: &head}, nil)
	if err != nil || body == "" {
		return err
	}
	return h.Comment(ctx, id, body)
}

// RequestChanges is only a comment before GitLab 19.2, whose API cannot do more
// without a quick action.
func (h *host) RequestChanges(ctx context.Context, id, head, body string) error {
	const op = "request changes"
	current, err := h.at(ctx, op, id, head)
	if err == nil {
		err = h.unapprove(ctx, id)
	}
	if err == nil {
		err = h.beReviewer(ctx, current, true)
	}
	if err != nil {
		return err
	}
	return h.publish(ctx, op, id, "requested_changes", draft{Note: markdown(body)})
}

func (h *host) WithdrawReview(ctx context.Context, id string) error {
	state, err := h.standing(ctx, id)
	if err != nil {
		return err
	}
	if state == providers.Approved {
		return h.unapprove(ctx, id)
	}
	// The block outlives the reviewer's state and place, so it is lifted whatever they show.
	if err := h.unblock(ctx, id); err != nil || state == "" {
		return err
	}
	current, err := h.mergeRequest(ctx, id)
	if err != nil {
		return err
	}
	return h.beReviewer(ctx, current, false)
}

// unblock lifts the bot's request for changes, which only GraphQL can. Its errors
// come with a 200, and say that there is none or that this edition has no such thing.
func (h *host) unblock(ctx context.Context, id string) error {
	project, err := h.project(ctx)
	if err != nil {
		return err
	}
	return h.conn.api.call(ctx, "withdraw the request for changes", http.MethodPost, graphQL, struct {
		Query     string            `json:"query"`
		Variables map[string]string `json:"variables"`
	}{
		`mutation($path: ID!, $iid: String!) { mergeRequestDestroyRequestedChanges(input: {projectPath: $path, iid: $iid}) { errors } }`,
		map[string]string{"path": project.PathWithNamespace, "iid": id},
	}, nil)
}

func (h *host) unapprove(ctx context.Context, id string) error {
	return unless(providers.NotFound, h.api.call(ctx, "withdraw the approval", http.MethodPost, mergePath(id)+"/unapprove", nil, nil))
}

// beReviewer puts the bot last among the reviewers, or takes it off. GitLab Free
// keeps only the first, so no person loses the place.
func (h *host) beReviewer(ctx context.Context, on sdk.MergeRequest, listed bool) error {
	me, err := h.conn.Identity(ctx)
	if err != nil {
		return err
	}
	myID, _ := strconv.Atoi(me.ID)
	ids := []int{}
	for _, reviewer := range on.Reviewers {
		if reviewer.ID != myID {
			ids = append(ids, reviewer.ID)
		}
	}
	if listed {
		ids = append(ids, myID)
	}
	return h.api.call(ctx, "set the reviewers", http.MethodPut, mergePath(strconv.Itoa(on.IID)), sdk.UpdateMergeRequestOptions{ReviewerIDs: &ids}, nil)
}

type draft struct {
	Note     markdown          `json:"note"`
	Position *sdk.NotePosition `json:"position,omitempty"`
}

// publish submits drafts as one review. Those that a failed attempt left would go with them.
func (h *host) publish(ctx context.Context, op, id, state string, drafts ...draft) error {
	path := mergePath(id) + "/draft_notes"
	left, err := list[sdk.DraftNote](ctx, h.api, op, path)
	for _, each := range left {
		if err == nil {
			err = h.api.call(ctx, op, http.MethodDelete, path+"/"+strconv.Itoa(each.ID), nil, nil)
		}
	}
	for _, each := range drafts {
		if err == nil && each.Note != "" {
			err = h.api.call(ctx, op, http.MethodPost, path, each, nil)
		}
	}
	if err != nil {
		return err
	}
	return h.api.call(ctx, op, http.MethodPost, path+"/bulk_publish", struct {
		State string `json:"reviewer_state,omitempty"`
	}{state}, nil)
}
