package githubtest

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

func (r *Repo) openPull(who *account, source *Repo, proposal providers.Proposal) (*issue, error) {
	head := source.git.Head(proposal.Branch)
	switch {
	case head == "" || r.git.Head(proposal.Base) == "":
		return nil, invalid("The head or the base is invalid")
	case strings.TrimSpace(proposal.Title) == "" || utf8.RuneCountInString(proposal.Title) > 256:
		return nil, invalid("The title is missing or too long (maximum is 256 characters)")
	case slices.ContainsFunc(r.issues, func(i *issue) bool {
		return i.source == source && i.branch == proposal.Branch && i.base == proposal.Base && !i.closed
	}):
		return nil, invalid("A pull request already exists for %s:%s.", source.owner.login, proposal.Branch)
	}
	if _, err := r.git.Git("merge-base", "--is-ancestor", head, r.git.Head(proposal.Base)); err == nil {
		return nil, invalid("No commits between %s and %s", proposal.Base, proposal.Branch)
	} else if err := checkBody(proposal.Body); err != nil {
		return nil, err
	}
	pull := r.addIssue(who, proposal.Title, proposal.Body)
	pull.source, pull.branch, pull.head, pull.base, pull.draft = source, proposal.Branch, head, proposal.Base, proposal.Draft
	if err := r.git.SetRef(pull.ref(), head, source.git); err != nil {
		return nil, err
	}
	r.changed(who, pull, "opened", object{})
	return pull, nil
}

// pushed moves the open pull requests from a branch of source, or closes them with it.
func (r *Repo) pushed(who *account, source *Repo, change githost.RefChange) {
	for _, pull := range r.issues {
		switch {
		case pull.source != source || pull.closed || "refs/heads/"+pull.branch != change.Ref:
		case change.New == "":
			pull.closed = true
			r.changed(who, pull, "closed", object{})
		case r.git.SetRef(pull.ref(), change.New, source.git) == nil:
			pull.head, pull.queued = change.New, false
			r.changed(who, pull, "synchronize", object{"before": change.Old, "after": change.New})
		}
	}
}

func (r *Repo) addReview(who *account, pull *issue, state, commit, body string, notes []note) (*review, error) {
	switch {
	case who == pull.author && state == "APPROVED":
		return nil, unprocessable("Review Can not approve your own pull request")
	case who == pull.author && state == "CHANGES_REQUESTED":
		return nil, unprocessable("Review Can not request changes on your own pull request")
	case !r.git.Has(commit):
		return nil, unprocessable("The commitOID is not part of the pull request")
	case len(notes) > 0 && !r.inDiff(pull, commit, notes):
		return nil, unprocessable("Line could not be resolved")
	}
	if err := checkBody(body); err != nil {
		return nil, err
	}
	made := r.submit(who, pull, state, commit, body)
	for _, n := range notes {
		r.addInline(pull, &comment{review: made, path: n.Path, line: n.Line, body: n.Body})
	}
	return made, nil
}

func (r *Repo) submit(who *account, pull *issue, state, commit, body string) *review {
	made := &review{id: r.server.nextID(), author: who, body: body, state: state, commit: commit, submitted: now()}
	pull.reviews = append(pull.reviews, made)
	if state != "PENDING" {
		r.reviewed(who, pull, made, "submitted")
	}
	return made
}

func (r *Repo) addInline(pull *issue, made *comment) *comment {
	made.id, made.author, made.created = r.server.nextID(), made.review.author, now()
	pull.comments = append(pull.comments, made)
	r.emit(made.author, "pull_request_review_comment", object{"action": "created", "comment": r.commentJSON(pull, made), "pull_request": r.pullJSON(pull)})
	return made
}

// reply comes with an empty review of its own, as on GitHub.
func (r *Repo) reply(who *account, pull *issue, root *comment, body string) *comment {
	return r.addInline(pull, &comment{review: r.submit(who, pull, "COMMENTED", pull.head, ""), root: root, path: root.path, line: root.line, body: body})
}

func (r *Repo) inDiff(pull *issue, commit string, notes []note) bool {
	lines := r.git.Lines(r.git.Head(pull.base), commit)
	return !slices.ContainsFunc(notes, func(n note) bool { return !slices.ContainsFunc(lines, n.isOn) })
}

func (n note) isOn(line githost.Line) bool {
	number := line.New
	if n.Side == "LEFT" {
		number = line.Old
	}
	return number > 0 && number == n.Line && cmp.Or(line.NewPath, line.OldPath) == n.Path
}

// mergeable applies the pull request's state and its base's rules.
func (r *Repo) mergeable(pull *issue) error {
	standing := map[string][]*account{}
	seen := map[*account]bool{}
	for _, review := range slices.Backward(pull.reviews) {
		if review.state != "COMMENTED" && r.canWrite(review.author) && !seen[review.author] {
			standing[review.state], seen[review.author] = append(standing[review.state], review.author), true
		}
	}
	demands := r.rules[pull.base]
	commits, err := r.git.Git("rev-list", r.git.Head(pull.base)+".."+pull.head)
	switch {
	case pull.closed:
		return refuse(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	case pull.draft:
		return refuse(http.StatusMethodNotAllowed, "Pull Request is still a draft")
	case demands.Approval && (len(standing["APPROVED"]) == 0 || len(standing["CHANGES_REQUESTED"]) > 0):
		return refuse(http.StatusMethodNotAllowed, "At least 1 approving review is required by reviewers with write access.")
	case demands.SignedCommits && slices.ContainsFunc(strings.Fields(commits), func(commit string) bool { return !r.verified[commit] }):
		return refuse(http.StatusMethodNotAllowed, "Commits must have verified signatures.")
	}
	return err
}

// enqueue returns the merge group's head.
func (r *Repo) enqueue(who *account, pull *issue) (string, error) {
	head, err := r.git.MergeCommit(pull.base, pull.head, "Merge "+pull.title, false)
	if err != nil {
		return "", err
	}
	base := r.git.Head(pull.base)
	ref := fmt.Sprintf("refs/heads/gh-readonly-queue/%s/pr-%d-%s", pull.base, pull.number, base)
	if err := r.git.SetRef(ref, head, r.git); err != nil {
		return "", err
	}
	pull.queued = true
	r.emit(who, "merge_group", object{"action": "checks_requested", "merge_group": object{
		"head_sha": head, "head_ref": ref, "base_sha": base, "base_ref": "refs/heads/" + pull.base,
		"head_commit": object{"id": head, "tree_id": head, "message": "Merge " + pull.title, "timestamp": now(), "author": nil, "committer": nil},
	}})
	return head, nil
}

// closeLinked closes the issues that a pull request merged into the default branch says it fixes.
func (r *Repo) closeLinked(who *account, pull *issue) {
	for _, match := range regexp.MustCompile(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)`).FindAllStringSubmatch(pull.body, -1) {
		if linked := githost.Find(r.issues, func(i *issue) bool { return text(i.number) == match[1] && !i.closed }); linked != nil && pull.base == trunk {
			linked.closed = true
			r.changed(who, linked, "closed", object{})
		}
	}
}
