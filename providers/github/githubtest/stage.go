package githubtest

import (
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// Ref names the repository as its webhooks do.
func (r *Repo) Ref() providers.RepoRef {
	defer r.server.lock()()
	ref := providers.RepoRef{ID: text(r.id), Path: r.path()}
	if r.installation != nil {
		ref.Installation = text(r.installation.id)
	}
	return ref
}

// SendWebhooks overrides the App's address for this repository.
func (r *Repo) SendWebhooks(url string) {
	defer r.server.lock()()
	r.hookURL = url
}

// GitURL carries a token of the person's.
func (r *Repo) GitURL(who stage.Person) string {
	defer r.server.lock()()
	return strings.Replace(r.server.URL, "://", "://git:"+r.server.personalToken(r.server.account(who))+"@", 1) + "/" + r.path() + ".git"
}

// OpenIssue opens an issue.
func (r *Repo) OpenIssue(who stage.Person, title, body string) providers.Thread {
	defer r.server.lock()()
	opened := r.addIssue(r.server.account(who), title, body)
	r.changed(opened.author, opened, "opened", object{})
	return opened.thread()
}

// EditIssue replaces the text.
func (r *Repo) EditIssue(who stage.Person, thread providers.Thread, body string) {
	defer r.server.lock()()
	edited := r.find(thread)
	changes := object{"body": object{"from": edited.body}}
	edited.body = body
	r.changed(r.server.account(who), edited, "edited", object{"changes": changes})
}

// Label is no quicker than a person, who cannot add one label twice within
// one second of GitHub's clock.
func (r *Repo) Label(who stage.Person, thread providers.Thread, label string) {
	last := func() time.Time {
		defer r.server.lock()()
		return r.find(thread).labelled[label]
	}()
	time.Sleep(time.Until(last.Add(time.Second)))
	defer r.server.lock()()
	r.label(r.server.account(who), r.find(thread), label)
}

// Unlabel removes a label that is there.
func (r *Repo) Unlabel(who stage.Person, thread providers.Thread, label string) {
	defer r.server.lock()()
	if i := r.find(thread); slices.Contains(i.labels, label) {
		i.labels = slices.DeleteFunc(i.labels, func(name string) bool { return name == label })
		r.changed(r.server.account(who), i, "unlabeled", object{"label": r.labelJSON(label)})
	}
}

// Close closes an issue or a pull request.
func (r *Repo) Close(who stage.Person, thread providers.Thread) {
	defer r.server.lock()()
	r.find(thread).closed = true
	r.changed(r.server.account(who), r.find(thread), "closed", object{})
}

// Comment adds a top-level comment.
func (r *Repo) Comment(who stage.Person, thread providers.Thread, body string) {
	defer r.server.lock()()
	_, err := r.addComment(r.server.account(who), r.find(thread), body)
	stage.Check(r.t, err)
}

// OpenChange opens a pull request from a branch of the repository.
func (r *Repo) OpenChange(who stage.Person, proposal providers.Proposal) providers.Thread {
	return r.propose(who, r, proposal)
}

// Fork makes the person's fork on first use.
func (r *Repo) Fork(who stage.Person) string { return r.fork(who).GitURL(who) }

// OpenForkChange opens a pull request from the person's fork.
func (r *Repo) OpenForkChange(who stage.Person, proposal providers.Proposal) providers.Thread {
	return r.propose(who, r.fork(who), proposal)
}

func (r *Repo) fork(who stage.Person) *Repo {
	defer r.server.lock()()
	if r.forks[who] == nil {
		git, err := r.git.Fork(filepath.Join(r.server.dir, rand.Text()))
		stage.Check(r.t, err)
		fork := r.server.addRepo(r.t, git, r.server.account(who), r.name)
		fork.parent, fork.roles, r.forks[who] = r, map[stage.Person]string{who: "admin"}, fork
	}
	return r.forks[who]
}

func (r *Repo) propose(who stage.Person, source *Repo, proposal providers.Proposal) providers.Thread {
	defer r.server.lock()()
	pull, err := r.openPull(r.server.account(who), source, proposal)
	stage.Check(r.t, err)
	for _, label := range proposal.Labels {
		r.label(pull.author, pull, label)
	}
	return pull.thread()
}

// Retarget changes a pull request's base.
func (r *Repo) Retarget(who stage.Person, change providers.Thread, base string) {
	defer r.server.lock()()
	pull := r.find(change)
	changes := object{"base": object{"ref": object{"from": pull.base}, "sha": object{"from": r.git.Head(pull.base)}}}
	pull.base = base
	r.changed(r.server.account(who), pull, "edited", object{"changes": changes})
}

// Review submits a review of the head.
func (r *Repo) Review(who stage.Person, change providers.Thread, state providers.ReviewState, body string, notes ...providers.InlineNote) {
	defer r.server.lock()()
	pull := r.find(change)
	_, err := r.addReview(r.server.account(who), pull, strings.ToUpper(string(state)), pull.head, body,
		each(notes, func(n providers.InlineNote) note { return note{Path: n.Path, Line: n.Line, Body: n.Body} }))
	stage.Check(r.t, err)
}

// Protect sets classic protection, past which only the maintainer can push.
func (r *Repo) Protect(branch string, demands providers.BranchRules) {
	defer r.server.lock()()
	r.rules[branch] = rules{BranchRules: demands}
}

// ReportCI plays a job of GitHub Actions.
func (r *Repo) ReportCI(commit, name string, state providers.CheckState, log string) {
	defer r.server.lock()()
	run, action := &checkRun{id: r.server.nextID(), app: actionsID, Name: name, Head: commit, Status: "in_progress", log: log}, "created"
	if state != providers.CheckRunning {
		run.Conclusion = map[providers.CheckState]string{providers.CheckPassed: "success", providers.CheckFailed: "failure", providers.CheckWaiting: "cancelled"}[state]
		run.Status, run.completed, action = "completed", now(), "completed"
	}
	r.checks = append(r.checks, run)
	r.checked(r.server.account("github-actions[bot]"), run, action)
}

// Comments lists the top-level ones.
func (r *Repo) Comments(thread providers.Thread) []providers.Comment {
	defer r.server.lock()()
	return each(r.find(thread).topLevel(), func(c *comment) providers.Comment {
		return providers.Comment{ID: text(c.id), Author: c.author.user(), Body: c.body, Created: c.created}
	})
}

// Reactions counts those on the thread and on all its comments.
func (r *Repo) Reactions(thread providers.Thread) int {
	defer r.server.lock()()
	return len(r.find(thread).reactions)
}

// Changes lists every pull request, oldest first.
func (r *Repo) Changes() (changes []providers.ChangeRequest) {
	defer r.server.lock()()
	for _, i := range r.issues {
		if i.source != nil {
			changes = append(changes, providers.ChangeRequest{
				ID: text(i.number), URL: r.server.URL + "/" + r.page(i), Reference: "#" + text(i.number), Title: i.title, Body: i.body,
				Author: i.author.user(), Labels: slices.Clone(i.labels), Base: i.base, Branch: i.branch, Head: i.head, Ref: i.ref(),
				Fork: i.source != r, Draft: i.draft, Closed: i.closed, Merged: i.merged,
			})
		}
	}
	return changes
}

// Check is the App's newest check run on the commit.
func (r *Repo) Check(commit string) providers.Check {
	defer r.server.lock()()
	run := r.ownCheck(commit)
	if run == nil {
		return providers.Check{}
	}
	states := map[string]providers.CheckState{
		"": providers.CheckRunning, "action_required": providers.CheckWaiting, "success": providers.CheckPassed, "failure": providers.CheckFailed,
	}
	return providers.Check{Head: commit, State: states[run.Conclusion], Title: run.Output.Title, Summary: run.Output.Summary, URL: run.URL}
}

func (r *Repo) ownCheck(commit string) *checkRun {
	return githost.Find(r.latest(commit, func(run *checkRun) bool { return run.app == appID }), func(run *checkRun) bool { return run.Name == providers.Name })
}

func (r *Repo) find(thread providers.Thread) *issue {
	found := githost.Find(r.issues, func(i *issue) bool { return i.thread() == thread })
	if found == nil {
		r.t.Fatalf("githubtest: %s has no thread %+v", r.path(), thread)
	}
	return found
}

func (i *issue) thread() providers.Thread {
	return providers.Thread{ID: text(i.number), Change: i.source != nil}
}

func (a *account) user() providers.User {
	return providers.User{ID: text(a.id), Login: a.login, Bot: a.isBot()}
}
