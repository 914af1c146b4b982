package gitlab

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

const askPermission = "check a person's access"

// member finds a person's role in the project, inherited or not. A stranger's is zero.
func (h *host) member(ctx context.Context, person providers.User) (sdk.ProjectMember, error) {
	if person.ID == "" { // older payloads have only the login
		found, err := get[[]sdk.BasicUser](ctx, h.conn.api, askPermission, "users?username="+url.QueryEscape(person.Login))
		if len(found) != 1 || !strings.EqualFold(found[0].Username, person.Login) {
			return sdk.ProjectMember{}, err
		}
		person.ID = strconv.Itoa(found[0].ID)
	}
	member, err := get[sdk.ProjectMember](ctx, h.api, askPermission, selfhosted.Route("/members/all/%s", person.ID))
	if member.State != "active" {
		member = sdk.ProjectMember{}
	}
	return member, unless(providers.NotFound, err)
}

func (h *host) CanWrite(ctx context.Context, person providers.User) (bool, error) {
	member, err := h.member(ctx, person)
	return member.AccessLevel >= sdk.DeveloperPermissions, err
}

func (h *host) CanPush(ctx context.Context, person providers.User, branch string) (bool, error) {
	return h.allowed(ctx, person, branch, func(rule sdk.ProtectedBranch) []*sdk.BranchAccessDescription { return rule.PushAccessLevels })
}

// CanMerge also holds for whoever may push.
func (h *host) CanMerge(ctx context.Context, person providers.User, branch string) (bool, error) {
	return h.allowed(ctx, person, branch, func(rule sdk.ProtectedBranch) []*sdk.BranchAccessDescription {
		return slices.Concat(rule.MergeAccessLevels, rule.PushAccessLevels)
	})
}

// allowed goes by the most permissive of the rules that match, as GitLab does.
func (h *host) allowed(ctx context.Context, person providers.User, branch string, grants func(sdk.ProtectedBranch) []*sdk.BranchAccessDescription) (bool, error) {
	member, err := h.member(ctx, person)
	if member.AccessLevel < sdk.DeveloperPermissions {
		return false, err
	}
	rules, err := h.protections(ctx, branch)
	for _, rule := range rules {
		for _, grant := range grants(rule) {
			if granted, err := h.granted(ctx, member, grant); granted || err != nil {
				return granted, err
			}
		}
	}
	return err == nil && len(rules) == 0, err
}

func (h *host) granted(ctx context.Context, member sdk.ProjectMember, grant *sdk.BranchAccessDescription) (bool, error) {
	switch {
	case grant.UserID != 0:
		return grant.UserID == member.ID, nil
	case grant.GroupID != 0:
		path := selfhosted.Route("groups/%s/members/%s", strconv.Itoa(grant.GroupID), strconv.Itoa(member.ID))
		inGroup, err := get[sdk.ProjectMember](ctx, h.conn.api, askPermission, path)
		return inGroup.AccessLevel >= sdk.DeveloperPermissions, unless(providers.NotFound, err)
	}
	return grant.DeployKeyID == 0 && grant.AccessLevel != sdk.NoPermissions && member.AccessLevel >= grant.AccessLevel, nil
}

func (h *host) protections(ctx context.Context, branch string) ([]sdk.ProtectedBranch, error) {
	rules, err := list[sdk.ProtectedBranch](ctx, h.api, "read the branch's protection", "/protected_branches")
	return slices.DeleteFunc(rules, func(rule sdk.ProtectedBranch) bool { return !matches(rule.Name, branch) }), err
}

// matches knows one wildcard, which crosses slashes.
func matches(pattern, branch string) bool {
	matched, _ := regexp.MatchString("^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", branch)
	return matched
}

// BranchRules finds none on GitLab Free, which has neither call.
func (h *host) BranchRules(ctx context.Context, branch string) (rules providers.BranchRules, err error) {
	const op = "read the branch's rules"
	push, err := get[sdk.ProjectPushRules](ctx, h.api, op, "/push_rule")
	if unless(providers.NotFound, err) != nil {
		return rules, err
	}
	rules.SignedCommits = push.RejectUnsignedCommits
	approvals, err := list[sdk.ProjectApprovalRule](ctx, h.api, op, "/approval_rules")
	for _, rule := range approvals {
		applies := len(rule.ProtectedBranches) == 0 && !rule.AppliesToAllProtectedBranches ||
			slices.ContainsFunc(rule.ProtectedBranches, func(on *sdk.ProtectedBranch) bool { return matches(on.Name, branch) })
		if !applies && rule.AppliesToAllProtectedBranches {
			protections, err := h.protections(ctx, branch)
			if err != nil {
				return rules, err
			}
			applies = len(protections) > 0
		}
		rules.Approval = rules.Approval || applies && rule.ApprovalsRequired > 0
	}
	return rules, unless(providers.NotFound, err)
}
