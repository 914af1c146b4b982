package githubtest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

func (c *call) listPulls() (any, error) {
	head, base, state := c.query("head"), c.query("base"), cmp.Or(c.query("state"), "open")
	pulls := slices.DeleteFunc(slices.Clone(c.repo.issues), func(i *issue) bool {
		// GitHub ignores a head that names no owner.
		return i.source == nil || (state != "all" && i.closed != (state == "closed")) || (base != "" && base != i.base) ||
			(strings.Contains(head, ":") && head != i.source.owner.login+":"+i.branch)
	})
	if c.query("direction") != "asc" {
		slices.Reverse(pulls)
	}
	return page(c, "page", pulls, c.repo.pullJSON), nil
}

func (c *call) createPull() (any, error) {
	c.in.Branch = strings.TrimPrefix(c.in.Head, c.repo.owner.login+":")
	pull, err := c.repo.openPull(c.token.actor, c.repo, c.in.Proposal)
	if err != nil {
		return nil, err
	}
	return c.repo.pullJSON(pull), nil
}

func (c *call) getPull() (any, error) {
	if !strings.HasSuffix(c.request.Header.Get("Accept"), "diff") {
		return c.repo.pullJSON(c.issue), nil
	}
	diff, err := c.repo.git.Diff(c.repo.git.Head(c.issue.base), c.issue.head)
	if strings.Count("\n"+diff, "\ndiff --git ") > 300 || strings.Count(diff, "\n") > 20_000 {
		return nil, refuse(http.StatusNotAcceptable, "Sorry, the diff exceeded the maximum number of files (300) or lines (20000).")
	}
	c.header.Set("Content-Type", "application/vnd.github.diff")
	return []byte(diff), err
}

func (c *call) merge() (any, error) {
	pull, method := c.issue, cmp.Or(c.in.Method, "merge")
	switch {
	case c.in.SHA != "" && c.in.SHA != pull.head:
		return nil, refuse(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	case !slices.Contains(c.repo.mergeMethods, method):
		name := map[string]string{"merge": "Merge commits", "squash": "Squash merges", "rebase": "Rebase merges"}[method]
		return nil, refuse(http.StatusMethodNotAllowed, name+" are not allowed on this repository.")
	case c.repo.mergeQueue:
		return nil, refuse(http.StatusMethodNotAllowed, "Repository rule violations found\n\nChanges must be made through the merge queue")
	}
	if err := c.repo.mergeable(pull); err != nil {
		return nil, err
	}
	// A rebase is played as a squash, which leaves the same tree and as straight a history.
	commit, err := c.repo.git.Merge(pull.base, pull.head, fmt.Sprintf("%s (#%d)", pull.title, pull.number), method != "merge")
	if errors.Is(err, githost.ErrConflict) {
		return nil, refuse(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	} else if err != nil {
		return nil, err
	}
	pull.closed, pull.merged = true, true
	c.repo.changed(c.token.actor, pull, "closed", object{})
	c.repo.closeLinked(c.token.actor, pull)
	return object{"merged": true, "sha": commit, "message": "Pull Request successfully merged"}, nil
}

func (c *call) listInline() (any, error) {
	comments := slices.DeleteFunc(c.issue.inline(), func(m *comment) bool { return len(c.args) > 1 && m.review.id != c.id(1) })
	return page(c, "page", comments, c.commentJSON), nil
}

func (c *call) createReply() (any, error) {
	root := githost.Find(c.issue.inline(), func(m *comment) bool { return m.id == c.id(1) && m.root == nil })
	if root == nil {
		return nil, notFound()
	}
	if err := checkBody(c.in.Body); err != nil {
		return nil, err
	}
	return c.commentJSON(c.repo.reply(c.token.actor, c.issue, root, c.in.Body)), nil
}

func (c *call) reviewJSON(v *review) object { return c.repo.reviewJSON(c.issue, v) }

func (c *call) listReviews() (any, error) { return page(c, "page", c.issue.reviews, c.reviewJSON), nil }

func (c *call) createReview() (any, error) {
	state := map[string]string{"": "PENDING", "APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}[c.in.Event]
	if state == "" || (c.in.Body == "" && state != "APPROVED" && state != "PENDING") {
		return nil, unprocessable("The event is unknown or needs a body")
	}
	made, err := c.repo.addReview(c.token.actor, c.issue, state, cmp.Or(c.in.Commit, c.issue.head), c.in.Body, c.in.Comments)
	if err != nil {
		return nil, err
	}
	return c.reviewJSON(made), nil
}

func (c *call) review() *review {
	return githost.Find(c.issue.reviews, func(v *review) bool { return v.id == c.id(1) })
}

func (c *call) getReview() (any, error) {
	if c.review() == nil {
		return nil, notFound()
	}
	return c.reviewJSON(c.review()), nil
}

func (c *call) dismissReview() (any, error) {
	if found := c.review(); found != nil {
		if found.state != "APPROVED" && found.state != "CHANGES_REQUESTED" {
			return nil, unprocessable("Can not dismiss a " + strings.ToLower(found.state) + " pull request review")
		}
		found.state = "DISMISSED"
		c.repo.reviewed(c.token.actor, c.issue, found, "dismissed")
	}
	return c.getReview()
}
