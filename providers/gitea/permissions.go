package gitea

import (
	"context"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

const askPermission = "check a person's access (which takes a repository administrator)"

func writes(mode sdk.AccessMode) bool {
	return mode == sdk.AccessModeWrite || mode == sdk.AccessModeAdmin || mode == sdk.AccessModeOwner
}

func (h *host) CanWrite(ctx context.Context, person providers.User) (bool, error) {
	writer, err := h.writer(ctx, person)
	if !providers.Is(err, providers.Forbidden) {
		return writer, err
	}
	// Gitea will not say. But every writer can be assigned an issue, which rules out strangers.
	if assignable, listErr := h.assignable(ctx, person); listErr == nil && !assignable {
		return false, nil
	}
	return false, err
}

// terminal is a host that acts as a person, who is seldom an administrator.
type terminal struct{ *host }

// CanWrite counts whoever can be assigned an issue, where Gitea will say no more. At
// the terminal that grants nothing: it picks the comments that the user's own task quotes.
func (t terminal) CanWrite(ctx context.Context, person providers.User) (bool, error) {
	if writer, err := t.writer(ctx, person); !providers.Is(err, providers.Forbidden) {
		return writer, err
	}
	return t.assignable(ctx, person)
}

func (h *host) assignable(ctx context.Context, person providers.User) (bool, error) {
	people, err := get[[]*sdk.User](ctx, h, "list who can be assigned an issue", "/assignees")
	return slices.ContainsFunc(people, func(each *sdk.User) bool { return user(each).Is(person) }), err
}

func (h *host) writer(ctx context.Context, person providers.User) (bool, error) {
	access, err := get[sdk.CollaboratorPermissionResult](ctx, h, askPermission, selfhosted.Route("/collaborators/%s/permission", person.Login))
	switch {
	case providers.Is(err, providers.NotFound):
		return false, nil
	case err != nil:
		return false, err
	case person.ID != "" && person.ID != user(access.User).ID: // the login has passed to someone else
		return false, nil
	case writes(access.Permission):
		return true, nil
	}
	// That answer leaves out teams whose rights are set per unit, as most are.
	return h.inTeam(ctx, person, func(team sdk.Team) bool {
		return !writes(team.Permission) && writes(sdk.AccessMode(team.UnitsMap[string(sdk.RepoUnitCode)]))
	})
}

func (h *host) inTeam(ctx context.Context, person providers.User, counts func(sdk.Team) bool) (bool, error) {
	teams, doubt := get[[]sdk.Team](ctx, h, askPermission, "/teams")
	if providers.Is(doubt, providers.Refused) { // a person's repository has no teams
		return false, nil
	}
	for _, team := range teams {
		if !counts(team) {
			continue
		}
		op := "see who is in the team " + team.Name + " (the bot must be in it too)"
		_, err := get[sdk.User](ctx, h.conn.api, op, selfhosted.Route("/teams/%s/members/%s", decimal(team.ID), person.Login))
		if err == nil {
			return true, nil
		}
		if !providers.Is(err, providers.NotFound) {
			doubt = err
		}
	}
	return false, doubt
}

func (h *host) CanPush(ctx context.Context, person providers.User, branch string) (bool, error) {
	rule, err := h.protection(ctx, branch)
	if err != nil || !rule.EnablePush {
		return false, err
	}
	return h.allowed(ctx, person, rule.EnablePushWhitelist, rule.PushWhitelistUsernames, rule.PushWhitelistTeams)
}

func (h *host) CanMerge(ctx context.Context, person providers.User, branch string) (bool, error) {
	rule, err := h.protection(ctx, branch)
	if err != nil {
		return false, err
	}
	return h.allowed(ctx, person, rule.EnableMergeWhitelist, rule.MergeWhitelistUsernames, rule.MergeWhitelistTeams)
}

func (h *host) allowed(ctx context.Context, person providers.User, restricted bool, logins, teams []string) (bool, error) {
	writer, err := h.CanWrite(ctx, person)
	if !writer || !restricted || slices.ContainsFunc(logins, func(login string) bool { return strings.EqualFold(login, person.Login) }) {
		return writer, err
	}
	return h.inTeam(ctx, person, func(team sdk.Team) bool { return slices.Contains(teams, team.Name) })
}

func (h *host) BranchRules(ctx context.Context, branch string) (providers.BranchRules, error) {
	rule, err := h.protection(ctx, branch)
	return providers.BranchRules{SignedCommits: rule.RequireSignedCommits, Approval: rule.RequiredApprovals > 0}, err
}

// protection returns the rule in force on a branch. Gitea says which that is
// for a branch that exists; for any other, the first that could match counts.
func (h *host) protection(ctx context.Context, name string) (sdk.BranchProtection, error) {
	const op = "read the branch's protection"
	open := sdk.BranchProtection{EnablePush: true}
	branch, err := get[sdk.Branch](ctx, h, op, selfhosted.Route("/branches/%s", name))
	switch {
	case err == nil && !branch.Protected:
		return open, nil
	case err != nil && !providers.Is(err, providers.NotFound):
		return sdk.BranchProtection{}, err
	}
	rules, err := get[[]sdk.BranchProtection](ctx, h, op, "/branch_protections")
	for _, rule := range rules {
		wildcard := strings.IndexAny(rule.RuleName, `*?[{\`)
		couldMatch := strings.EqualFold(rule.RuleName, name) || wildcard >= 0 && strings.HasPrefix(name, rule.RuleName[:wildcard])
		if rule.RuleName == branch.EffectiveBranchProtectionName || !branch.Protected && couldMatch {
			return rule, nil
		}
	}
	open.EnablePush = !branch.Protected
	return open, err
}
