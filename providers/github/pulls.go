package github

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/snodo-bot/snodo-bot/providers"
)

func (h *host) CreateChangeRequest(ctx context.Context, proposal providers.Proposal) (providers.ChangeRequest, error) {
	const op = "open the pull request"
	request := &gh.NewPullRequest{Title: &proposal.Title, Body: &proposal.Body, Head: &proposal.Branch, Base: &proposal.Base, Draft: &proposal.Draft}
	pull, _, err := h.api.PullRequests.Create(ctx, owner, repo, request)
	if says(err, "draft pull requests are not supported") {
		request.Draft = nil
		pull, _, err = h.api.PullRequests.Create(ctx, owner, repo, request)
	}
	if says(err, "a pull request already exists") {
		pull, err = h.pullFor(ctx, proposal)
	}
	if err != nil {
		return providers.ChangeRequest{}, fail(op, err)
	}
	if len(proposal.Labels) > 0 {
		// go-github sends a bare list, which GitHub's description no longer has.
		path := "issues/" + strconv.Itoa(pull.GetNumber()) + "/labels"
		if err := h.do(ctx, http.MethodPost, path, &gh.IssueRequest{Labels: &proposal.Labels}, &pull.Labels); retryable(err) {
			return providers.ChangeRequest{}, fail(op, err)
		}
	}
	return changeRequest(pull), nil
}

func (h *host) pullFor(ctx context.Context, proposal providers.Proposal) (*gh.PullRequest, error) {
	pass, err := h.credentials(ctx, "")
	if err != nil {
		return nil, err
	}
	account, _, _ := strings.Cut(pass.path, "/")
	pulls, _, err := h.api.PullRequests.List(ctx, owner, repo, &gh.PullRequestListOptions{Head: account + ":" + proposal.Branch, Base: proposal.Base})
	if err != nil {
		return nil, err
	}
	for _, pull := range pulls {
		if change := changeRequest(pull); change.Branch == proposal.Branch && !change.Fork {
			return pull, nil
		}
	}
	// The list lags, or the owner has changed; a new token brings the new name.
	_, err = h.credentials(ctx, pass.token)
	return nil, errors.Join(err, errors.New("GitHub has a pull request for the branch but does not list it yet"))
}

func (h *host) ReadChangeRequest(ctx context.Context, id string) (providers.ChangeRequest, error) {
	pull, err := h.pull(ctx, id)
	if err != nil {
		return providers.ChangeRequest{}, fail("read the pull request", err)
	}
	return changeRequest(pull), nil
}

// pull allows a moment for a new pull request, which can be missing just after its event.
func (h *host) pull(ctx context.Context, id string) (*gh.PullRequest, error) {
	for wait := 250 * time.Millisecond; ; wait *= 4 {
		pull, _, err := h.api.PullRequests.Get(ctx, owner, repo, number(id))
		if !says(err, "not found") || wait > time.Second {
			return pull, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// pullAt fails with Conflict unless the pull request's head is the given one.
func (h *host) pullAt(ctx context.Context, id, head string) (*gh.PullRequest, error) {
	pull, err := h.pull(ctx, id)
	if err == nil && pull.GetHead().GetSHA() != head {
		return nil, providers.Errorf("read", providers.Conflict, "the pull request's head is now %.7s, not %.7s", pull.GetHead().GetSHA(), head)
	}
	return pull, err
}

// OpenChangeRequests reads every open one: the list for a commit can leave out forks.
func (h *host) OpenChangeRequests(ctx context.Context, head string) (changes []providers.ChangeRequest, err error) {
	pulls, err := everyPage(func(page gh.ListOptions) ([]*gh.PullRequest, *gh.Response, error) {
		return h.api.PullRequests.List(ctx, owner, repo, &gh.PullRequestListOptions{Direction: "asc", ListOptions: page})
	})
	for _, pull := range pulls {
		if pull.GetHead().GetSHA() == head || head == providers.AnyHead {
			changes = append(changes, changeRequest(pull))
		}
	}
	return changes, fail("list pull requests", err)
}

// ReadDiff is refused past 300 files or 20,000 lines.
func (h *host) ReadDiff(ctx context.Context, id string) (string, error) {
	diff, _, err := h.api.PullRequests.GetRaw(ctx, owner, repo, number(id), gh.RawOptions{Type: gh.Diff})
	return diff, fail("read the diff", err)
}

func (h *host) MarkReady(ctx context.Context, id string) error {
	pull, err := h.pull(ctx, id)
	if pull.GetDraft() {
		err = h.graphql(ctx, `mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }`,
			variables{ID: pull.GetNodeID()}, nil)
	}
	return fail("mark the pull request ready", err)
}

// Merge uses the first of merge commit, squash and rebase that GitHub allows,
// or joins the branch's merge queue.
func (h *host) Merge(ctx context.Context, id, head string) (bool, error) {
	const op = "merge"
	pull, err := h.pullAt(ctx, id, head)
	if err != nil || pull.GetMerged() {
		return err == nil, fail(op, err)
	}
	// Rulesets can forbid a method that the repository's settings allow, so only trying tells.
	for _, method := range []string{"merge", "squash", "rebase"} {
		_, _, err = h.api.PullRequests.Merge(ctx, owner, repo, number(id), "", &gh.PullRequestOptions{SHA: head, MergeMethod: method})
		if !says(err, "not allowed") && !says(err, "merge commits") {
			break
		}
	}
	switch {
	case says(err, "merge queue"):
		err = h.graphql(ctx, `mutation($id: ID!, $head: GitObjectID!) { enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }`,
			variables{ID: pull.GetNodeID(), Head: head}, nil)
		if says(err, "already") {
			return false, nil
		}
		return false, fail(op, err)
	case says(err, "base branch was modified"):
		return false, providers.Errorf(op, providers.Unavailable, "the base branch moved during the merge")
	}
	return err == nil, fail(op, err)
}

func changeRequest(pull *gh.PullRequest) providers.ChangeRequest {
	id := strconv.Itoa(pull.GetNumber())
	return providers.ChangeRequest{
		ID: id, URL: pull.GetHTMLURL(), Reference: "#" + id, Title: pull.GetTitle(), Body: pull.GetBody(),
		Author: user(pull.User), Labels: labelNames(pull.Labels),
		Base: pull.GetBase().GetRef(), Branch: pull.GetHead().GetRef(), Head: pull.GetHead().GetSHA(), Ref: "refs/pull/" + id + "/head",
		// A deleted fork has no repository at all.
		Fork:  pull.GetHead().GetRepo().GetID() != pull.GetBase().GetRepo().GetID(),
		Draft: pull.GetDraft(), Closed: pull.GetState() == "closed", Merged: pull.GetMerged(),
	}
}

func retryable(err error) bool {
	failure, ok := errors.AsType[*providers.ProviderError](fail("", err))
	return ok && failure.Retryable()
}
