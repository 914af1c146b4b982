package gitlabtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

type pipeline struct {
	project          *Project
	id               int
	sha, ref, source string
	// request is the merge request of a merged-results pipeline.
	request *item
	// jobs has the latest of each name.
	jobs []*job
}

// job is a job of GitLab CI, which has a log, or a status from outside.
type job struct {
	id                                 int
	name, state, description, url, log string
	external                           bool
}

func (j *job) active() bool { return j.state == "pending" || j.state == "running" }

func (p *Project) newPipeline(sha, ref, source string) *pipeline {
	made := &pipeline{project: p, id: p.server.id(), sha: sha, ref: ref, source: source}
	p.pipelines = slices.Insert(p.pipelines, 0, made) // newest first
	return made
}

func (i *item) headPipeline() *pipeline {
	return githost.Find(i.source.pipelines, func(p *pipeline) bool { return p.request == i || p.sha == i.head && p.ref == i.branch })
}

func (p *pipeline) status() string {
	switch {
	case len(p.jobs) == 0 || slices.ContainsFunc(p.jobs, (*job).active):
		return "running"
	case slices.ContainsFunc(p.jobs, func(j *job) bool { return j.state == "failed" }):
		return "failed"
	case slices.ContainsFunc(p.jobs, func(j *job) bool { return j.state == "canceled" }):
		return "canceled"
	}
	return "success"
}

func (p *pipeline) json() object {
	return object{"id": p.id, "project_id": p.project.id, "sha": p.sha, "ref": p.ref, "source": p.source, "status": p.status()}
}

func (p *pipeline) job(name string) *job {
	return githost.Find(p.jobs, func(j *job) bool { return j.name == name })
}

// set replaces the job of that name, and sends the webhooks.
func (p *pipeline) set(who *user, latest job) {
	project, before := p.project, p.status()
	latest.id = project.server.id()
	p.jobs = append(without(p.jobs, p.job(latest.name)), &latest)
	if !latest.external {
		project.send(who, "Job Hook", object{"object_kind": "build", "build_name": latest.name, "build_status": latest.state, "sha": p.sha, "ref": p.ref})
	}
	if p.status() != before {
		payload := object{"object_kind": "pipeline", "object_attributes": p.json()}
		if p.request != nil {
			payload["merge_request"] = object{"iid": p.request.iid}
		}
		project.send(who, "Pipeline Hook", payload)
	}
	for _, i := range project.items {
		if i.autoMerge && i.mergeStatus() == "mergeable" {
			i.merge(who)
		}
	}
}

func (c call) listPipelines() any {
	return each(c.pipelines, func(p *pipeline) object { return when(p.sha == c.FormValue("sha"), p.json()) })
}

func (c call) listStatuses() any {
	var statuses []object
	for _, p := range c.pipelines {
		statuses = append(statuses, each(p.jobs, func(j *job) object {
			return when(p.sha == c.PathValue("sha"), object{"id": j.id, "sha": p.sha, "name": j.name, "status": j.state, "description": j.description, "target_url": j.url})
		})...)
	}
	return statuses
}

func (c call) trace() any {
	for _, p := range c.pipelines {
		if found := githost.Find(p.jobs, func(j *job) bool { return strconv.Itoa(j.id) == c.PathValue("job") && !j.external }); found != nil {
			return found.log
		}
	}
	return notFound()
}

func (p *Project) branchWith(commit string) string {
	branch, _ := p.git.Git("for-each-ref", "--count=1", "--format=%(refname:lstrip=2)", "--contains="+commit, "refs/heads")
	return branch
}

func (c call) createStatus() any {
	in, sha := c.in, c.PathValue("sha")
	joined := githost.Find(c.pipelines, func(p *pipeline) bool {
		return p.sha == sha && cmp.Or(in.Ref, p.ref) == p.ref && cmp.Or(in.Pipeline, p.id) == p.id
	})
	switch {
	case !slices.Contains([]string{"pending", "running", "success", "failed", "canceled"}, in.State):
		return refusal{http.StatusBadRequest, "state does not have a valid value"}
	case len([]rune(in.Description)) > 255 || len(in.TargetURL) > 255:
		return refusal{http.StatusBadRequest, object{"description": []string{"is too long (maximum is 255 characters)"}}}
	case joined == nil && (in.Pipeline != 0 || !c.git.Has(sha) || in.Ref == "" && c.branchWith(sha) == ""):
		return notFound()
	case joined == nil:
		joined = c.newPipeline(sha, cmp.Or(in.Ref, c.branchWith(sha)), "external")
	}
	if last := joined.job(in.Name); last != nil && last.active() && (in.State == "pending" || in.State == last.state) {
		via := map[string]string{"pending": "enqueue", "running": "run"}[in.State]
		return refusal{http.StatusBadRequest, fmt.Sprintf("Cannot transition status via :%s from :%s", via, last.state)}
	}
	joined.set(c.who, job{name: in.Name, state: in.State, description: in.Description, url: in.TargetURL, external: true})
	return object{"name": in.Name, "status": in.State}
}
