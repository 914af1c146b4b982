package gitea

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/cenkalti/backoff/v5"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

// draftPrefix is all that makes a pull request a draft.
var draftPrefix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^(?:(?:WIP:|\[WIP\])\s*)+`) })

func change(pull sdk.PullRequest) providers.ChangeRequest {
	if pull.Base == nil || pull.Head == nil {
		return providers.ChangeRequest{}
	}
	id := decimal(pull.Index)
	return providers.ChangeRequest{
		ID: id, URL: pull.HTMLURL, Reference: "#" + id,
		Title: draftPrefix().ReplaceAllString(pull.Title, ""), Body: pull.Body, Author: user(pull.Poster), Labels: labelNames(pull.Labels),
		Base: pull.Base.Ref, Branch: pull.Head.Name, Head: pull.Head.Sha, Ref: "refs/pull/" + id + "/head",
		// A pull request made by pushing to refs/for/ has no branch to push to either.
		Fork:  pull.Head.RepoID != pull.Base.RepoID || pull.Head.Name == "",
		Draft: pull.Draft, Closed: pull.State == sdk.StateClosed, Merged: pull.HasMerged,
	}
}

func (h *host) CreateChangeRequest(ctx context.Context, proposal providers.Proposal) (providers.ChangeRequest, error) {
	// Gitea refuses a second pull request only for the same base, and the first may have been retargeted.
	open, err := h.openChanges(ctx, func(c providers.ChangeRequest) bool { return !c.Fork && c.Branch == proposal.Branch })
	if err != nil {
		return providers.ChangeRequest{}, err
	}
	if len(open) > 0 {
		return open[0], nil
	}
	option := sdk.CreatePullRequestOption{Head: proposal.Branch, Base: proposal.Base, Title: proposal.Title, Body: proposal.Body}
	if proposal.Draft {
		option.Title = "WIP: " + option.Title
	}
	for _, name := range proposal.Labels {
		if id, err := h.label(ctx, name); err == nil {
			option.Labels = append(option.Labels, id)
		}
	}
	var pull sdk.PullRequest
	err = h.call(ctx, "open the pull request", http.MethodPost, "/pulls", option, &pull)
	if providers.Is(err, providers.Conflict) { // an earlier attempt landed in between
		pull, err = get[sdk.PullRequest](ctx, h, "find the pull request", selfhosted.Route("/pulls/%s/%s", proposal.Base, proposal.Branch))
	}
	return change(pull), err
}

func (h *host) ReadChangeRequest(ctx context.Context, id string) (providers.ChangeRequest, error) {
	pull, err := get[sdk.PullRequest](ctx, h, "read the pull request", selfhosted.Route("/pulls/%s", id))
	return change(pull), err
}

func (h *host) OpenChangeRequests(ctx context.Context, head string) ([]providers.ChangeRequest, error) {
	return h.openChanges(ctx, func(c providers.ChangeRequest) bool { return c.Head == head || head == providers.AnyHead })
}

func (h *host) openChanges(ctx context.Context, wanted func(providers.ChangeRequest) bool) (open []providers.ChangeRequest, err error) {
	pulls, err := list[sdk.PullRequest](ctx, h, "list pull requests", "/pulls?state=open&sort=oldest")
	for _, pull := range pulls {
		if each := change(pull); wanted(each) {
			open = append(open, each)
		}
	}
	return open, err
}

func (h *host) MarkReady(ctx context.Context, id string) error {
	current, err := h.ReadChangeRequest(ctx, id)
	if err != nil || !current.Draft {
		return err
	}
	return h.call(ctx, "mark the pull request ready", http.MethodPatch, selfhosted.Route("/pulls/%s", id), map[string]string{"title": current.Title}, nil)
}

func (h *host) ReadDiff(ctx context.Context, id string) (string, error) {
	var diff strings.Builder
	err := h.call(ctx, "read the diff", http.MethodGet, selfhosted.Route("/pulls/%s.diff", id), nil, &diff)
	return diff.String(), err
}

// at reads a pull request, and fails with Conflict if its head is another.
func (h *host) at(ctx context.Context, op, id, head string) (providers.ChangeRequest, error) {
	current, err := h.ReadChangeRequest(ctx, id)
	if err == nil && current.Head != head {
		err = providers.Errorf(op, providers.Conflict, "the head of #%s has moved", id)
	}
	return current, err
}

func (h *host) Merge(ctx context.Context, id, head string) (bool, error) {
	const op = "merge"
	repo, err := h.repository(ctx)
	if err != nil {
		return false, err
	}
	if current, err := h.at(ctx, op, id, head); err != nil || current.Merged {
		return err == nil, err
	}
	option := sdk.MergePullRequestOption{Style: repo.DefaultMergeStyle, HeadCommitId: head}
	// Gitea gives one answer for a conflict and for the moment after a push when it looks for one.
	merged, err := backoff.Retry(ctx, func() (bool, error) {
		err := h.call(ctx, op, http.MethodPost, selfhosted.Route("/pulls/%s/merge", id), option, nil)
		if providers.Is(err, providers.Refused) && strings.Contains(err.Error(), "try again later") {
			return false, providers.Errorf(op, providers.Unavailable, "#%s conflicts with its base, or Gitea is still checking that", id)
		}
		return err == nil, backoff.Permanent(err)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(250*time.Millisecond)), backoff.WithMaxTries(12))
	return merged, providers.Failure(op, nil, err)
}
