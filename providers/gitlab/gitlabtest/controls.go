package gitlabtest

import (
	"slices"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// QuickActions names every quick action that any text has run, in order.
func (p *Project) QuickActions() []string {
	defer p.lock()()
	return slices.Clone(p.quickActions)
}

// MakeConfidential hides an issue from some of the project's readers.
func (p *Project) MakeConfidential(issue providers.Thread) {
	defer p.lock()()
	p.item(issue).confidential = true
}

// InternalNote adds a note that only members can read.
func (p *Project) InternalNote(who stage.Person, thread providers.Thread, body string) {
	defer p.lock()()
	p.item(thread).say(&note{author: p.as(who), body: body, internal: true})
}

// Rename moves the project to another path.
func (p *Project) Rename(path string) {
	defer p.lock()()
	p.path = path
}

// RequireCI gives the project CI that must pass before a merge. No pipeline
// starts until ReportCI or MergedResults.
func (p *Project) RequireCI() {
	defer p.lock()()
	p.ciConfig, p.autoPipelines, p.pipelineMustPass = "ci.yml@acme/templates", false, true
}

// MergedResults starts a pipeline on a trial merge, and returns that commit.
func (p *Project) MergedResults(change providers.Thread) string {
	defer p.lock()()
	i := p.item(change)
	commit, err := p.git.MergeCommit(i.base, i.head, "Trial merge", false)
	stage.Check(p.t, err)
	p.newPipeline(commit, "refs/merge-requests/"+i.ID+"/merge", "merge_request_event").request = i
	return commit
}

// Pipelines gives the source of each pipeline, newest first.
func (p *Project) Pipelines() (sources []string) {
	defer p.lock()()
	for _, each := range p.pipelines {
		sources = append(sources, each.source)
	}
	return sources
}
