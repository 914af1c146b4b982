package gitlab

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

// draftPrefix is all that makes a merge request a draft.
var draftPrefix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^(?:(?:draft:|\[draft\]|\(draft\))\s*)+`) })

func change(from sdk.MergeRequest) providers.ChangeRequest {
	id, author := strconv.Itoa(from.IID), cmp.Or(from.Author, &sdk.BasicUser{})
	return providers.ChangeRequest{
		ID: id, URL: from.WebURL, Reference: "!" + id,
		Title: draftPrefix().ReplaceAllString(from.Title, ""), Body: from.Description, Author: User(author.ID, author.Username), Labels: from.Labels,
		Base: from.TargetBranch, Branch: from.SourceBranch, Head: from.SHA, Ref: "refs/merge-requests/" + id + "/head",
		Fork: from.SourceProjectID != from.TargetProjectID, Draft: from.Draft,
		Closed: from.State == "closed" || from.State == "merged", Merged: from.State == "merged",
	}
}

func (h *host) CreateChangeRequest(ctx context.Context, proposal providers.Proposal) (providers.ChangeRequest, error) {
	const op = "open the merge request"
	// GitLab refuses a second merge request only for the same target, and the first may have been retargeted.
	open, err := list[sdk.MergeRequest](ctx, h.api, op, "/merge_requests?state=opened&source_branch="+url.QueryEscape(proposal.Branch))
	if err != nil {
		return providers.ChangeRequest{}, err
	}
	if i := slices.IndexFunc(open, func(each sdk.MergeRequest) bool { return !change(each).Fork }); i >= 0 {
		return change(open[i]), nil
	}
	if proposal.Draft {
		proposal.Title = "Draft: " + proposal.Title
	}
	var made sdk.MergeRequest
	err = h.api.call(ctx, op, http.MethodPost, "/merge_requests", struct {
		Source      string   `json:"source_branch"`
		Target      string   `json:"target_branch"`
		Title       string   `json:"title"`
		Description markdown `json:"description"`
		Labels      string   `json:"labels,omitempty"` // GitLab makes those that are missing
	}{proposal.Branch, proposal.Base, clip(proposal.Title), markdown(proposal.Body), strings.Join(proposal.Labels, ",")}, &made)
	if providers.Is(err, providers.Conflict) {
		err = notYet(op, "an earlier attempt has just opened it", time.Second)
	}
	return change(made), err
}

// clip fits a title or a status's description to GitLab's limit.
func clip(line string) string {
	if runes := []rune(line); len(runes) > 255 {
		return string(runes[:254]) + "…"
	}
	return line
}

func (h *host) mergeRequest(ctx context.Context, id string) (sdk.MergeRequest, error) {
	return get[sdk.MergeRequest](ctx, h.api, "read the merge request", mergePath(id))
}

func (h *host) ReadChangeRequest(ctx context.Context, id string) (providers.ChangeRequest, error) {
	found, err := h.mergeRequest(ctx, id)
	return change(found), err
}

func (h *host) OpenChangeRequests(ctx context.Context, head string) (open []providers.ChangeRequest, err error) {
	route := selfhosted.Route("/repository/commits/%s/merge_requests", head)
	if head == providers.AnyHead {
		route = "/merge_requests?state=opened"
	}
	found, err := list[sdk.MergeRequest](ctx, h.api, "list merge requests", route)
	for _, each := range found {
		if each := change(each); (each.Head == head || head == providers.AnyHead) && !each.Closed {
			open = append(open, each)
		}
	}
	return open, unless(providers.NotFound, err)
}

func (h *host) MarkReady(ctx context.Context, id string) error {
	current, err := h.ReadChangeRequest(ctx, id)
	if err != nil || !current.Draft {
		return err
	}
	return h.api.call(ctx, "mark the merge request ready", http.MethodPut, mergePath(id), sdk.UpdateMergeRequestOptions{Title: &current.Title}, nil)
}

func (h *host) ReadDiff(ctx context.Context, id string) (string, error) {
	var diff strings.Builder
	err := h.api.call(ctx, "read the diff", http.MethodGet, mergePath(id)+"/raw_diffs", nil, &diff)
	return diff.String(), err
}

// at reads a merge request, and fails with Conflict if its head is another.
func (h *host) at(ctx context.Context, op, id, head string) (sdk.MergeRequest, error) {
	current, err := h.mergeRequest(ctx, id)
	if err == nil && current.SHA != head {
		err = providers.Errorf(op, providers.Conflict, "the head of !%s has moved", id)
	}
	return current, err
}

// settledAt also waits out GitLab's work after a push, which refuses a merge and resets an approval.
func (h *host) settledAt(ctx context.Context, op, id, head string) (sdk.MergeRequest, error) {
	current, err := h.at(ctx, op, id, head)
	if err == nil && slices.Contains([]string{"unchecked", "checking", "preparing", "approvals_syncing"}, current.DetailedMergeStatus) {
		err = notYet(op, "GitLab is still checking !"+id, time.Second)
	}
	return current, err
}

func (h *host) Merge(ctx context.Context, id, head string) (bool, error) {
	const op = "merge"
	current, err := h.settledAt(ctx, op, id, head)
	if err != nil || current.State == "merged" {
		return err == nil, err
	}
	status := current.DetailedMergeStatus
	if status != "mergeable" && status != "ci_still_running" {
		return false, providers.Errorf(op, providers.Refused, "GitLab will not merge !%s: %s", id, strings.ReplaceAll(status, "_", " "))
	}
	project, err := h.project(ctx)
	if err != nil {
		return false, err
	}
	queue := status == "ci_still_running" || project.MergeTrainsEnabled
	var result sdk.MergeRequest
	err = h.api.call(ctx, op, http.MethodPut, mergePath(id)+"/merge", struct {
		SHA          string `json:"sha"`
		AutoMerge    bool   `json:"auto_merge,omitempty"`
		OldAutoMerge bool   `json:"merge_when_pipeline_succeeds,omitempty"` // its name before 17.11
	}{head, queue, queue}, &result)
	return result.State == "merged", err
}
