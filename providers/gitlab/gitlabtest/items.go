package gitlabtest

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

// item is an issue or a merge request. Each kind is numbered on its own.
type item struct {
	providers.Thread
	project            *Project
	id, iid            int
	title, body, state string
	author             *user
	confidential       bool
	labels             []string
	updated            time.Time
	notes, drafts      []*note
	labelEvents        []object
	awards             []string

	source                         *Project
	branch, base, head             string
	heads                          []string
	checking, autoMerge            bool
	approvers, reviewers, blockers []*user
}

func (p *Project) find(thread providers.Thread) *item {
	return githost.Find(p.items, func(i *item) bool { return i.Thread == thread })
}

func (p *Project) add(who *user, change bool, title string) *item {
	i := &item{project: p, id: p.server.id(), iid: 1, title: title, state: "opened", author: who, updated: p.server.now()}
	for _, other := range p.items {
		if other.Change == change {
			i.iid++
		}
	}
	i.Thread = providers.Thread{ID: strconv.Itoa(i.iid), Change: change}
	p.items = append(p.items, i)
	return i
}

func (i *item) url() string {
	if i.Change {
		return i.project.webURL() + "/-/merge_requests/" + i.ID
	}
	return i.project.webURL() + "/-/issues/" + i.ID
}

func (i *item) draft() bool { return strings.HasPrefix(strings.ToLower(i.title), "draft:") }

func (i *item) ref() string { return "refs/merge-requests/" + i.ID + "/head" }

// summary is an item as lists show it.
func (i *item) summary() object {
	shown := object{
		"id": i.id, "iid": i.iid, "title": i.title, "description": i.body, "state": i.state, "author": i.author,
		"labels": append([]string{}, i.labels...), "web_url": i.url(), "updated_at": i.updated, "confidential": i.confidential,
	}
	if i.Change {
		shown["source_branch"], shown["target_branch"], shown["sha"], shown["draft"] = i.branch, i.base, i.head, i.draft()
		shown["source_project_id"], shown["target_project_id"], shown["reviewers"] = i.source.id, i.project.id, i.reviewers
	}
	return shown
}

// json shows a merge request as still being checked, once after each push.
func (i *item) json() object {
	shown := i.summary()
	if !i.Change {
		return shown
	}
	shown["detailed_merge_status"], shown["diff_refs"] = i.mergeStatus(), when(!i.checking, i.diffRefs())
	if pipeline := i.headPipeline(); pipeline != nil {
		shown["head_pipeline"] = pipeline.json()
	}
	i.checking = false
	return shown
}

func (i *item) diffRefs() object {
	start := i.project.git.Head(i.base)
	base, _ := i.project.git.Git("merge-base", start, i.head)
	return object{"base_sha": base, "start_sha": start, "head_sha": i.head}
}

func (i *item) diff() string {
	diff, _ := i.project.git.Diff(i.base, i.head)
	return diff
}

func (i *item) mergeStatus() string {
	switch pipeline := i.headPipeline(); {
	case i.state != "opened":
		return "not_open"
	case i.checking:
		return "checking"
	case i.draft():
		return "draft_status"
	case len(i.blockers) > 0:
		return "requested_changes"
	case len(i.approvers) == 0 && slices.Contains(i.project.needApproval, i.base):
		return "not_approved"
	case !i.project.pipelineMustPass || pipeline != nil && pipeline.status() == "success":
		return "mergeable"
	case pipeline != nil && pipeline.status() == "running":
		return "ci_still_running"
	}
	return "ci_must_pass"
}

func (i *item) reviewerState(who *user) string {
	switch {
	case slices.Contains(i.blockers, who):
		return "requested_changes"
	case slices.Contains(i.approvers, who):
		return "approved"
	}
	return "unreviewed"
}

// relabel records and announces a new set of labels.
func (i *item) relabel(who *user, labels []string) {
	before := i.labels
	changes := i.touch(object{"labels": object{"previous": titles(before), "current": titles(labels)}})
	record := func(action string, these, others []string) {
		for _, label := range these {
			if !slices.Contains(others, label) {
				i.labelEvents = append(i.labelEvents, object{
					"id": i.project.server.id(), "action": action, "user": who, "created_at": i.updated, "label": object{"name": label},
				})
			}
		}
	}
	record("add", labels, before)
	record("remove", before, labels)
	i.labels = labels
	i.announce(who, "update", changes, "")
}

func (i *item) touch(changes object) object {
	before := i.updated
	i.updated = i.project.server.now()
	changes["updated_at"] = object{"previous": before, "current": i.updated}
	return changes
}

func (i *item) close(who *user) {
	i.state = "closed"
	i.announce(who, "close", i.touch(object{}), "")
}

func (p *Project) propose(who *user, source *Project, proposal providers.Proposal) (*item, *refusal) {
	twin := githost.Find(p.items, func(i *item) bool {
		return i.state == "opened" && i.source == source && i.branch == proposal.Branch && i.base == proposal.Base
	})
	head := source.git.Head(proposal.Branch)
	switch {
	case twin != nil:
		return nil, &refusal{http.StatusConflict, []string{"Another open merge request already exists for this source branch: !" + twin.ID}}
	case head == "" || p.git.Head(proposal.Base) == "":
		return nil, &refusal{http.StatusBadRequest, object{"source_branch": []string{"does not exist"}}}
	case proposal.Title == "" || len([]rune(proposal.Title)) > 255:
		return nil, &refusal{http.StatusBadRequest, object{"title": []string{"is blank or too long (maximum is 255 characters)"}}}
	}
	i := p.add(who, true, proposal.Title)
	i.source, i.branch, i.base, i.labels = source, proposal.Branch, proposal.Base, proposal.Labels
	i.moveHead(head)
	i.body = i.runQuickActions(who, proposal.Body)
	i.announce(who, "open", object{}, "")
	return i, nil
}

func (i *item) moveHead(head string) {
	_ = i.project.git.SetRef(i.ref(), head, i.source.git) // the commit is the tip of a branch there
	i.head, i.heads, i.checking, i.autoMerge, i.approvers = head, append(i.heads, head), true, false, nil
}

func (p *Project) pushed(who *user, branch, head string) {
	if p.autoPipelines {
		p.newPipeline(head, branch, "push")
	}
	for _, target := range p.server.projects {
		for _, i := range target.items {
			if before := i.head; i.source == p && i.branch == branch && i.state == "opened" {
				i.moveHead(head)
				i.announce(who, "update", i.touch(object{}), before)
			}
		}
	}
}

func (c call) createRequest() any {
	proposal := providers.Proposal{Branch: c.in.Source, Base: c.in.Target, Title: c.in.Title, Body: c.in.Description}
	proposal.Labels = strings.FieldsFunc(c.in.Labels, func(r rune) bool { return r == ',' })
	made, refused := c.propose(c.who, c.Project, proposal)
	if refused != nil {
		return *refused
	}
	return made.summary()
}

func (c call) updateRequest() any {
	i, changes := c.item, object{}
	if wasDraft := i.draft(); c.in.Title != "" {
		if i.title = c.in.Title; i.draft() != wasDraft {
			changes["draft"] = object{"previous": wasDraft, "current": i.draft()}
		}
	}
	if c.in.Reviewers != nil {
		i.reviewers = slices.DeleteFunc(slices.Clone(c.server.users), func(u *user) bool { return !slices.Contains(*c.in.Reviewers, u.ID) })
	}
	i.announce(c.who, "update", i.touch(changes), "")
	return i.summary()
}

func (c call) mergeRequest() any {
	switch i := c.item; {
	case !i.mayMerge(c.who):
		return refusal{http.StatusUnauthorized, "401 Unauthorized"}
	case c.in.SHA != "" && c.in.SHA != i.head:
		return refusal{http.StatusConflict, "SHA does not match HEAD of source branch: " + i.head}
	case c.in.AutoMerge && i.mergeStatus() == "ci_still_running":
		i.autoMerge = true
	case i.mergeStatus() != "mergeable":
		return refusal{http.StatusMethodNotAllowed, "405 Method Not Allowed"}
	case !i.merge(c.who):
		return refusal{http.StatusUnprocessableEntity, "Branch cannot be merged"}
	}
	return c.item.summary()
}

func (i *item) mayMerge(who *user) bool {
	return who.role >= maintainer || who.role >= developer && !slices.Contains(i.project.protected, i.base)
}

func (i *item) merge(who *user) bool {
	if _, err := i.project.git.Merge(i.base, i.head, "Merge branch '"+i.branch+"'", false); err != nil {
		return false
	}
	i.state = "merged"
	i.announce(who, "merge", i.touch(object{}), "")
	return true
}

func (c call) approve() any {
	switch i := c.item; {
	case c.in.SHA != "" && c.in.SHA != i.head:
		return refusal{http.StatusConflict, "SHA does not match HEAD of source branch: " + i.head}
	case c.who.role < developer || c.who == i.author || slices.Contains(i.approvers, c.who):
		return refusal{http.StatusUnauthorized, "401 Unauthorized"}
	case !i.checking: // an approval given during the check is reset by it
		i.approve(c.who)
	}
	return object{}
}

func (i *item) approve(who *user) {
	i.approvers, i.blockers = append(without(i.approvers, who), who), without(i.blockers, who)
	i.announce(who, "approved", object{}, "")
}

func (c call) unapprove() any {
	if !slices.Contains(c.item.approvers, c.who) {
		return notFound()
	}
	c.item.approvers = without(c.item.approvers, c.who)
	c.item.announce(c.who, "unapproved", object{}, "")
	return object{}
}
