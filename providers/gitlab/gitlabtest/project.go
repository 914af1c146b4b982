package gitlabtest

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitlab"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

const trunk = "trunk"

// Project is one project. Unlike GitLab's, its default branch starts unprotected,
// as on the other stages. With a .gitlab-ci.yml, each push starts a pipeline.
type Project struct {
	server *Server
	t      stage.T
	id     int
	path   string
	git    *githost.Repo
	// owner is set on a fork.
	owner *user

	items                                         []*item
	hooks                                         []*hook
	pipelines                                     []*pipeline
	labels, protected, needApproval, quickActions []string
	signed, autoPipelines, pipelineMustPass       bool
	ciConfig                                      string
}

func (p *Project) lock() (unlock func()) { return p.server.lock() }

func (p *Project) as(who stage.Person) *user { return p.server.byToken(token(who)) }

func (p *Project) item(thread providers.Thread) *item {
	found := p.find(thread)
	if found == nil {
		p.t.Fatalf("gitlab double: no thread %+v", thread)
	}
	return found
}

func (p *Project) webURL() string { return p.server.URL + "/" + p.path }

// Ref identifies the project.
func (p *Project) Ref() providers.RepoRef {
	defer p.lock()()
	return providers.RepoRef{ID: strconv.Itoa(p.id), Path: p.path}
}

// SendWebhooks replaces the webhooks. An empty URL leaves none.
func (p *Project) SendWebhooks(url string) {
	defer p.lock()()
	if p.hooks = nil; url != "" {
		p.hooks = []*hook{{id: p.server.id(), url: url, token: WebhookSecret}}
	}
}

// GitURL carries the person's credentials.
func (p *Project) GitURL(who stage.Person) string {
	defer p.lock()()
	return strings.Replace(p.webURL(), "://", "://oauth2:"+token(who)+"@", 1) + ".git"
}

// OpenIssue opens an issue.
func (p *Project) OpenIssue(who stage.Person, title, body string) providers.Thread {
	defer p.lock()()
	i := p.add(p.as(who), false, title)
	i.body = i.runQuickActions(i.author, body)
	i.announce(i.author, "open", object{}, "")
	return i.Thread
}

// EditIssue replaces the description.
func (p *Project) EditIssue(who stage.Person, issue providers.Thread, body string) {
	defer p.lock()()
	i := p.item(issue)
	changes := object{"description": object{"previous": i.body, "current": body}}
	i.body = i.runQuickActions(p.as(who), body)
	i.say(&note{author: p.as(who), body: "changed the description", system: true})
	i.announce(p.as(who), "update", i.touch(changes), "")
}

// Label adds a label, in place of any of the same scope:: that the issue has.
func (p *Project) Label(who stage.Person, issue providers.Thread, label string) {
	defer p.lock()()
	i := p.item(issue)
	scope, _, scoped := strings.Cut(label, "::")
	kept := slices.DeleteFunc(without(i.labels, label), func(other string) bool { return scoped && strings.HasPrefix(other, scope+"::") })
	i.relabel(p.as(who), append(kept, label))
}

// Unlabel removes a label.
func (p *Project) Unlabel(who stage.Person, issue providers.Thread, label string) {
	defer p.lock()()
	p.item(issue).relabel(p.as(who), without(p.item(issue).labels, label))
}

// Close closes an issue or a merge request.
func (p *Project) Close(who stage.Person, thread providers.Thread) {
	defer p.lock()()
	p.item(thread).close(p.as(who))
}

// pause keeps a note from passing for a part of the person's last review, by
// taking as long as a person would.
func (p *Project) pause(who stage.Person, thread providers.Thread) {
	var until time.Time
	func() {
		defer p.lock()()
		for _, n := range p.item(thread).notes {
			if n.author == p.as(who) {
				if until = (time.Time{}); n.position != nil {
					until = n.created.Add(gitlab.ReviewGap + 2*time.Millisecond)
				}
			}
		}
	}()
	time.Sleep(time.Until(until))
}

// Comment adds a note.
func (p *Project) Comment(who stage.Person, thread providers.Thread, body string) {
	p.pause(who, thread)
	defer p.lock()()
	p.item(thread).say(&note{author: p.as(who), body: body})
}

// OpenChange opens a merge request.
func (p *Project) OpenChange(who stage.Person, proposal providers.Proposal) providers.Thread {
	return p.open(who, p, proposal)
}

func (p *Project) open(who stage.Person, source *Project, proposal providers.Proposal) providers.Thread {
	defer p.lock()()
	if proposal.Draft {
		proposal.Title = "Draft: " + proposal.Title
	}
	made, refused := p.propose(p.as(who), source, proposal)
	if refused != nil {
		p.t.Fatalf("gitlab double: %v", refused.message)
	}
	return made.Thread
}

func (p *Project) fork(who stage.Person) *Project {
	defer p.lock()()
	name := string(who) + "/" + path.Base(p.path)
	if made := p.server.project(name); made != nil {
		return made
	}
	made := &Project{server: p.server, t: p.t, id: p.server.id(), path: name, owner: p.as(who), autoPipelines: p.autoPipelines}
	var err error
	made.git, err = p.git.Fork(filepath.Join(p.server.dir, strconv.Itoa(made.id)))
	stage.Check(p.t, err)
	p.server.projects = append(p.server.projects, made)
	return made
}

// Fork forks the project, unless the person has.
func (p *Project) Fork(who stage.Person) string { return p.fork(who).GitURL(who) }

// OpenForkChange proposes a branch of the person's fork.
func (p *Project) OpenForkChange(who stage.Person, proposal providers.Proposal) providers.Thread {
	return p.open(who, p.fork(who), proposal)
}

// Retarget changes a merge request's target.
func (p *Project) Retarget(who stage.Person, change providers.Thread, base string) {
	defer p.lock()()
	i := p.item(change)
	changes := object{"target_branch": object{"previous": i.base, "current": base}}
	i.base = base
	i.announce(p.as(who), "update", i.touch(changes), "")
}

// Review publishes the notes, then the summary, then the verdict.
func (p *Project) Review(who stage.Person, change providers.Thread, state providers.ReviewState, body string, notes ...providers.InlineNote) {
	p.pause(who, change)
	defer p.lock()()
	i, author := p.item(change), p.as(who)
	for _, n := range notes {
		i.say(&note{author: author, body: n.Body, position: &position{Type: "text", Head: i.head, OldPath: cmp.Or(n.OldPath, n.Path), NewPath: n.Path, NewLine: n.Line}})
	}
	i.say(&note{author: author, body: body})
	switch state {
	case providers.Approved:
		i.approve(author)
	case providers.ChangesRequested:
		i.reviewers, i.blockers = append(without(i.reviewers, author), author), append(without(i.blockers, author), author)
		i.approvers = without(i.approvers, author)
	}
}

// Protect lets only maintainers push to the branch and merge into it. Signed
// commits are a rule of the whole project, which the double reports and does not enforce.
func (p *Project) Protect(branch string, rules providers.BranchRules) {
	defer p.lock()()
	p.protected, p.signed = append(without(p.protected, branch), branch), rules.SignedCommits
	if p.needApproval = without(p.needApproval, branch); rules.Approval {
		p.needApproval = append(p.needApproval, branch)
	}
}

func jobStates() map[providers.CheckState]string {
	return map[providers.CheckState]string{
		providers.CheckRunning: "running", providers.CheckWaiting: "skipped", providers.CheckPassed: "success", providers.CheckFailed: "failed",
	}
}

// ReportCI sets a job in the commit's newest pipeline, which is started if need be.
func (p *Project) ReportCI(commit, name string, state providers.CheckState, log string) {
	defer p.lock()()
	in := githost.Find(p.pipelines, func(each *pipeline) bool { return each.sha == commit })
	if in == nil {
		in = p.newPipeline(commit, p.branchWith(commit), "push")
	}
	in.source = strings.Replace(in.source, "external", "push", 1) // as if it had been there first
	in.set(p.as(stage.Maintainer), job{name: name, state: jobStates()[state], log: log})
}
