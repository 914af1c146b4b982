package github

import (
	"context"
	"net/http"
	"net/url"

	gh "github.com/google/go-github/v66/github"

	"github.com/snodo-bot/snodo-bot/providers"
)

// CanWrite asks GitHub each time: a label or an author's association proves nothing.
func (h *host) CanWrite(ctx context.Context, person providers.User) (bool, error) {
	writer, _, err := h.role(ctx, person)
	return writer, err
}

// CanPush is false wherever a rule might bar the person: only an
// administrator's token may see who is exempt.
func (h *host) CanPush(ctx context.Context, person providers.User, branch string) (bool, error) {
	writer, _, err := h.role(ctx, person)
	if !writer {
		return false, err
	}
	rules, err := h.protection(ctx, branch)
	return err == nil && !rules.noPush, err
}

// CanMerge leaves reviews and checks to GitHub, which applies them to the merge.
func (h *host) CanMerge(ctx context.Context, person providers.User, branch string) (bool, error) {
	writer, admin, err := h.role(ctx, person)
	if !writer || admin {
		return admin, err
	}
	rules, err := h.protection(ctx, branch)
	return err == nil && !rules.noUpdate, err
}

// BranchRules combines classic protection with rulesets.
func (h *host) BranchRules(ctx context.Context, branch string) (providers.BranchRules, error) {
	rules, err := h.protection(ctx, branch)
	return rules.BranchRules, err
}

func (h *host) role(ctx context.Context, person providers.User) (writer, admin bool, err error) {
	if person.Login == "" {
		return false, false, nil
	}
	level, _, err := h.api.Repositories.GetPermissionLevel(ctx, owner, repo, url.PathEscape(person.Login))
	if says(err, "not a user") || says(err, "not found") {
		return false, false, nil
	}
	// A login that was given up can be taken by someone else.
	if err != nil || (person.ID != "" && level.User != nil && person.ID != text(level.User.GetID())) {
		return false, false, fail("read a permission", err)
	}
	admin = level.GetPermission() == "admin"
	return admin || level.GetPermission() == "write", admin, nil
}

type protection struct {
	providers.BranchRules
	// noPush bars direct pushes, and noUpdate merges as well.
	noPush, noUpdate bool
}

// The REST API shows classic protection to administrators only.
const rulesQuery = `query($owner: String!, $name: String!, $ref: String!) {
  repository(owner: $owner, name: $name) { ref(qualifiedName: $ref) {
    refUpdateRule { requiresSignatures requiredApprovingReviewCount requiresCodeOwnerReviews }
    rules(first: 100) { nodes { type parameters {
      ... on PullRequestParameters { requiredApprovingReviewCount requireCodeOwnerReview } } } } } } }`

func (h *host) protection(ctx context.Context, branch string) (rules protection, err error) {
	const op = "read the branch's rules"
	var found gh.Branch
	if err = h.do(ctx, http.MethodGet, "branches/"+url.PathEscape(branch), nil, &found); says(err, "branch not found") {
		return rules, nil
	} else if !found.GetProtected() {
		return rules, fail(op, err)
	}

	type demands struct {
		RequiredApprovingReviewCount                                         int
		RequiresSignatures, RequiresCodeOwnerReviews, RequireCodeOwnerReview bool
	}
	var data struct {
		Repository struct {
			Ref struct {
				RefUpdateRule *demands
				Rules         struct {
					Nodes []struct {
						Type       string
						Parameters demands
					}
				}
			}
		}
	}
	if err := h.graphql(ctx, rulesQuery, variables{Ref: "refs/heads/" + branch}, &data); err != nil {
		return rules, fail(op, err)
	}
	if classic := data.Repository.Ref.RefUpdateRule; classic != nil {
		rules.noPush, rules.SignedCommits = true, classic.RequiresSignatures
		rules.Approval = classic.RequiredApprovingReviewCount > 0 || classic.RequiresCodeOwnerReviews
	}
	for _, rule := range data.Repository.Ref.Rules.Nodes {
		switch rule.Type {
		case "REQUIRED_SIGNATURES":
			rules.SignedCommits = true
		case "PULL_REQUEST":
			rules.noPush = true
			rules.Approval = rules.Approval || rule.Parameters.RequiredApprovingReviewCount > 0 || rule.Parameters.RequireCodeOwnerReview
		case "UPDATE":
			rules.noPush, rules.noUpdate = true, true
		}
	}
	return rules, nil
}
