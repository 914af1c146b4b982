package githubtest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

type variables struct {
	Owner, Name, Ref, After, ID, Head string
	Number                            int64
}

// graphql knows the provider's few operations by name; it runs no query language.
// Like GitHub, it reports failures with status 200.
func (c *call) graphql() (any, error) {
	vars, asks := c.in.Variables, func(field string) bool { return strings.Contains(c.in.Query, field) }
	var thread *comment
	target := c.server.findRepo(vars.Owner + "/" + vars.Name)
	for _, repo := range c.server.repos {
		named := repo == target
		if named {
			c.repo = repo
		}
		for _, pull := range repo.issues {
			root := githost.Find(pull.comments, func(m *comment) bool { return "PRRT_"+text(m.id) == vars.ID })
			if pull.source != nil && (root != nil || "I_"+text(pull.id) == vars.ID || (named && pull.number == vars.Number)) {
				c.repo, c.issue, thread = repo, pull, root
			}
		}
	}
	switch {
	case c.repo == nil || !c.token.sees(c.repo) || (c.issue == nil && !asks("refUpdateRule")):
		return graphError("NOT_FOUND", "Could not resolve to a node.")
	case asks("mutation") && !c.token.may(c.repo, "contents:write"):
		return graphError("FORBIDDEN", "Resource not accessible by integration")
	case asks("refUpdateRule"):
		return object{"data": object{"repository": object{"ref": c.repo.refRules(strings.TrimPrefix(vars.Ref, "refs/heads/"))}}}, nil
	case asks("reviewThreads"):
		return object{"data": object{"repository": object{"pullRequest": object{"reviewThreads": c.issue.threads(vars.After)}}}}, nil
	case asks("resolveReviewThread") && thread != nil:
		thread.resolved = true
	case asks("markPullRequestReadyForReview"):
		c.issue.draft = false
		c.repo.changed(c.token.actor, c.issue, "ready_for_review", object{})
	case asks("enqueuePullRequest"):
		return c.enqueue(vars.Head)
	default:
		return graphError("", "The stand-in does not know this query.")
	}
	return object{"data": object{}}, nil
}

func graphError(kind, message string) (any, error) {
	return object{"data": nil, "errors": []object{{"type": kind, "message": message}}}, nil
}

func (c *call) enqueue(head string) (any, error) {
	err := c.repo.mergeable(c.issue)
	switch {
	case c.issue.queued:
		return graphError("UNPROCESSABLE", "Pull request is already in the queue")
	case cmp.Or(head, c.issue.head) != c.issue.head:
		return graphError("UNPROCESSABLE", "Expected head oid does not match")
	case err == nil:
		_, err = c.repo.enqueue(c.token.actor, c.issue)
	}
	if err != nil {
		return graphError("UNPROCESSABLE", err.Error())
	}
	return object{"data": object{}}, nil
}

func (r *Repo) refRules(branch string) object {
	rules, protected := r.rules[branch]
	demands, nodes := object{"requiredApprovingReviewCount": 0}, []object{}
	if rules.Approval {
		demands["requiredApprovingReviewCount"] = 1
	}
	var classic object
	if rules.ruleset {
		nodes = append(nodes, object{"type": "PULL_REQUEST", "parameters": demands})
		if rules.SignedCommits {
			nodes = append(nodes, object{"type": "REQUIRED_SIGNATURES", "parameters": nil})
		}
	} else if protected {
		classic = demands.with(object{"requiresSignatures": rules.SignedCommits})
	}
	return object{"refUpdateRule": classic, "rules": object{"nodes": nodes}}
}

func (i *issue) threads(after string) object {
	roots := slices.DeleteFunc(i.inline(), func(m *comment) bool { return m.root != nil })
	first, _ := strconv.Atoi(after)
	end := min(first+100, len(roots))
	return object{
		"pageInfo": object{"hasNextPage": end < len(roots), "endCursor": strconv.Itoa(end)},
		"nodes": each(roots[min(first, end):end], func(m *comment) object {
			return object{"id": "PRRT_" + text(m.id), "isResolved": m.resolved, "comments": object{"nodes": []object{{"fullDatabaseId": text(m.id)}}}}
		}),
	}
}
