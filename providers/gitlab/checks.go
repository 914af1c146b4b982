package gitlab

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/snodo-bot/snodo-bot/internal/tail"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

// SetCheck adds a status to the head's pipeline. With none, GitLab makes a
// pipeline of that status alone, which could pass for the project's CI.
func (h *host) SetCheck(ctx context.Context, check providers.Check) error {
	const op = "set the check"
	pipelines, fork, err := h.pipelines(ctx, check.Head)
	if err != nil {
		return err
	}
	// A fork's merge request takes no status in this project for its pipeline.
	if fork == "" && !slices.ContainsFunc(pipelines, func(each sdk.Pipeline) bool { return each.Source != "external" }) {
		if expected, err := h.hasCI(ctx, check.Head); err != nil || expected {
			return cmp.Or(err, notYet(op, "the project has CI, and the commit has no pipeline yet", 5*time.Second))
		}
	}
	if len(pipelines) == 0 {
		pipelines = []sdk.Pipeline{{SHA: check.Head, Ref: cmp.Or(fork, check.Branch)}}
	}
	for _, pipeline := range pipelines {
		if err := h.setStatus(ctx, op, pipeline, check); err != nil {
			return err
		}
	}
	return nil
}

func (h *host) setStatus(ctx context.Context, op string, pipeline sdk.Pipeline, check providers.Check) error {
	post := func(state sdk.BuildStateValue) error {
		return h.api.call(ctx, op, http.MethodPost, selfhosted.Route("/statuses/%s", pipeline.SHA), struct {
			Name        string              `json:"name"`
			State       sdk.BuildStateValue `json:"state"`
			Description string              `json:"description,omitempty"`
			URL         string              `json:"target_url,omitempty"`
			Ref         string              `json:"ref,omitempty"`
			Pipeline    int                 `json:"pipeline_id,omitempty"`
		}{providers.Name, state, clip(check.Title), check.URL, pipeline.Ref, pipeline.ID}, nil)
	}
	state := cmp.Or(map[providers.CheckState]sdk.BuildStateValue{
		providers.CheckRunning: sdk.Running, providers.CheckPassed: sdk.Success, providers.CheckFailed: sdk.Failed,
	}[check.State], sdk.Pending)
	err := post(state)
	switch {
	case providers.Is(err, providers.Conflict):
		return notYet(op, "another status is being set on the commit", time.Second)
	case !providers.Is(err, providers.Refused) || !strings.Contains(err.Error(), "Cannot transition status"):
		return err
	case state == sdk.Pending && strings.Contains(err.Error(), "from :running"): // it must end before it can wait
		if err := post(sdk.Canceled); err != nil {
			return err
		}
		return post(state)
	}
	return nil // it is in that state already
}

// pipelines finds this project's pipelines that decide whether a commit may
// merge. Fork is the ref of its merge request, if only forks propose it.
func (h *host) pipelines(ctx context.Context, head string) (found []sdk.Pipeline, fork string, err error) {
	open, err := h.OpenChangeRequests(ctx, head)
	if err != nil {
		return nil, "", err
	}
	if len(open) > 0 && !slices.ContainsFunc(open, func(each providers.ChangeRequest) bool { return !each.Fork }) {
		fork = open[0].Ref
	}
	for _, each := range open {
		request, err := h.mergeRequest(ctx, each.ID)
		if err != nil {
			return nil, "", err
		}
		pipeline := request.HeadPipeline
		if pipeline == nil || pipeline.ProjectID != request.TargetProjectID || pipeline.Source == "external" {
			continue
		}
		if current, err := h.builds(ctx, pipeline.SHA, head); err != nil {
			return nil, "", err
		} else if current {
			found = append(found, *pipeline)
		}
	}
	if len(found) > 0 {
		return found, fork, nil
	}
	newestFirst, err := list[sdk.Pipeline](ctx, h.api, "list pipelines", "/pipelines?sha="+url.QueryEscape(head))
	if i := slices.IndexFunc(newestFirst, func(each sdk.Pipeline) bool { return each.Source != "external" }); i >= 0 {
		newestFirst = newestFirst[i:]
	}
	return newestFirst[:min(1, len(newestFirst))], fork, err
}

// builds reports whether a pipeline's commit is the head, or the trial merge of
// it that a merged-results pipeline runs on.
func (h *host) builds(ctx context.Context, commit, head string) (bool, error) {
	if commit == head {
		return true, nil
	}
	merge, err := get[sdk.Commit](ctx, h.api, "read the pipeline's commit", selfhosted.Route("/repository/commits/%s", commit))
	return len(merge.ParentIDs) == 2 && merge.ParentIDs[1] == head, unless(providers.NotFound, err)
}

// hasCI looks at the default branch too: deleting the CI file must not make way for the bot's status.
func (h *host) hasCI(ctx context.Context, head string) (bool, error) {
	project, err := h.project(ctx)
	if err != nil || project.BuildsAccessLevel == sdk.DisabledAccessControl {
		return false, err
	}
	// Auto DevOps is on by default in many projects for which it never runs.
	if strings.ContainsAny(project.CIConfigPath, "@:") || project.AutoDevopsEnabled && project.OnlyAllowMergeIfPipelineSucceeds {
		return true, nil
	}
	for _, ref := range []string{head, "HEAD"} {
		if _, err := h.readFile(ctx, cmp.Or(project.CIConfigPath, ".gitlab-ci.yml"), ref); !providers.Is(err, providers.NotFound) {
			return err == nil, err
		}
	}
	return false, nil
}

func (h *host) statuses(ctx context.Context, commit string) ([]sdk.CommitStatus, error) {
	return list[sdk.CommitStatus](ctx, h.api, "read the commit's jobs", selfhosted.Route("/repository/commits/%s/statuses", commit))
}

func (h *host) CIJobs(ctx context.Context, commit string) (jobs []providers.CIJob, err error) {
	pipelines, _, err := h.pipelines(ctx, commit)
	if err != nil || len(pipelines) == 0 {
		return nil, err
	}
	statuses, err := h.statuses(ctx, commit)
	if trial := pipelines[0].SHA; err == nil && trial != commit {
		var more []sdk.CommitStatus
		more, err = h.statuses(ctx, trial)
		statuses = append(statuses, more...)
	}
	slices.SortFunc(statuses, func(a, b sdk.CommitStatus) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(b.ID, a.ID))
	})
	for _, latest := range slices.CompactFunc(statuses, func(a, b sdk.CommitStatus) bool { return a.Name == b.Name }) {
		if id := strconv.Itoa(latest.ID); latest.Name != providers.Name {
			page := h.conn.account.URL + "/" + h.ref.Path + "/-/jobs/" + id
			jobs = append(jobs, providers.CIJob{ID: latest.SHA + "/" + id, Name: latest.Name, State: jobState(latest), URL: cmp.Or(latest.TargetURL, page)})
		}
	}
	return jobs, err
}

func jobState(job sdk.CommitStatus) providers.CheckState {
	switch {
	case job.Status == "success":
		return providers.CheckPassed
	case job.Status == "failed" && !job.AllowFailure:
		return providers.CheckFailed
	case slices.Contains([]string{"failed", "canceled", "skipped", "manual"}, job.Status):
		return providers.CheckWaiting
	}
	return providers.CheckRunning
}

// CILog falls back on the description, which is all that outside CI leaves here.
func (h *host) CILog(ctx context.Context, job providers.CIJob) (string, error) {
	commit, id, _ := strings.Cut(job.ID, "/")
	log := tail.Buffer{Limit: providers.MaxCILog}
	err := h.api.call(ctx, "read the job's log", http.MethodGet, selfhosted.Route("/jobs/%s/trace", id), nil, &log)
	if !providers.Is(err, providers.NotFound) {
		return log.String(), err
	}
	statuses, listErr := h.statuses(ctx, commit)
	if i := slices.IndexFunc(statuses, func(each sdk.CommitStatus) bool { return strconv.Itoa(each.ID) == id }); i >= 0 {
		return statuses[i].Description, nil
	}
	return "", cmp.Or(listErr, err)
}
