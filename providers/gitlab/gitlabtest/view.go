package gitlabtest

import (
	"strconv"
	"strings"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

// Comments lists a thread's top-level notes.
func (p *Project) Comments(thread providers.Thread) (comments []providers.Comment) {
	defer p.lock()()
	for _, n := range p.item(thread).notes {
		if !n.system && n.position == nil {
			comments = append(comments, providers.Comment{ID: strconv.Itoa(n.id), Author: n.author.account(), Body: n.body, Created: n.created})
		}
	}
	return comments
}

// Reactions counts the emoji on a thread and its notes.
func (p *Project) Reactions(thread providers.Thread) int {
	defer p.lock()()
	return len(p.item(thread).awards)
}

// Changes lists every merge request, oldest first.
func (p *Project) Changes() (changes []providers.ChangeRequest) {
	defer p.lock()()
	for _, i := range p.items {
		if i.Change {
			changes = append(changes, providers.ChangeRequest{
				ID: i.ID, URL: i.url(), Reference: "!" + i.ID, Title: strings.TrimPrefix(i.title, "Draft: "), Body: i.body, Author: i.author.account(),
				Labels: i.labels, Base: i.base, Branch: i.branch, Head: i.head, Ref: i.ref(),
				Fork: i.source != p, Draft: i.draft(), Closed: i.state != "opened", Merged: i.state == "merged",
			})
		}
	}
	return changes
}

// Check is the bot's status in the commit's newest pipeline.
func (p *Project) Check(commit string) providers.Check {
	defer p.lock()()
	in := githost.Find(p.pipelines, func(each *pipeline) bool { return each.sha == commit })
	if in == nil || in.job(providers.Name) == nil {
		return providers.Check{}
	}
	status := in.job(providers.Name)
	shown := providers.Check{Head: commit, Branch: in.ref, State: providers.CheckWaiting, Title: status.description, URL: status.url}
	for state, name := range jobStates() {
		if name == status.state {
			shown.State = state
		}
	}
	return shown
}
