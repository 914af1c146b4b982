package gitea

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/snodo-bot/snodo-bot/internal/tail"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

func (h *host) SetCheck(ctx context.Context, check providers.Check) error {
	ended := map[providers.CheckState]sdk.StatusState{providers.CheckPassed: sdk.StatusSuccess, providers.CheckFailed: sdk.StatusFailure}
	return h.call(ctx, "set the check", http.MethodPost, selfhosted.Route("/statuses/%s", check.Head), sdk.CreateStatusOption{
		Context: providers.Name, State: cmp.Or(ended[check.State], sdk.StatusPending), Description: check.Title, TargetURL: check.URL,
	}, nil)
}

// statuses returns the latest of each name, less the bot's own.
func (h *host) statuses(ctx context.Context, commit string) ([]*sdk.Status, error) {
	all, err := pages(selfhosted.Route("/commits/%s/status", commit), func(page string) ([]*sdk.Status, error) {
		combined, err := get[sdk.CombinedStatus](ctx, h, "read the commit's checks", page)
		return combined.Statuses, err
	})
	return slices.DeleteFunc(all, func(status *sdk.Status) bool { return status.Context == providers.Name }), err
}

func (h *host) CIJobs(ctx context.Context, commit string) (jobs []providers.CIJob, err error) {
	statuses, err := h.statuses(ctx, commit)
	for _, status := range statuses {
		job := providers.CIJob{ID: commit + "/" + status.Context, Name: status.Context, State: jobState(status)}
		if strings.HasPrefix(status.TargetURL, "http") {
			job.URL = status.TargetURL
		}
		jobs = append(jobs, job)
	}
	return jobs, err
}

func jobState(status *sdk.Status) providers.CheckState {
	switch {
	case status.State == sdk.StatusPending:
		return providers.CheckRunning
	case status.State == "skipped", status.Description == "Has been cancelled": // Actions reports that as a failure
		return providers.CheckWaiting
	case status.State == sdk.StatusSuccess:
		return providers.CheckPassed
	}
	return providers.CheckFailed
}

// CILog reads the log of a job of Gitea Actions. Other CI has only its description here.
func (h *host) CILog(ctx context.Context, job providers.CIJob) (string, error) {
	const op = "read the job's log"
	commit, name, _ := strings.Cut(job.ID, "/")
	statuses, err := h.statuses(ctx, commit)
	i := slices.IndexFunc(statuses, func(status *sdk.Status) bool { return status.Context == name })
	if err != nil || i < 0 {
		return "", cmp.Or(err, providers.Errorf(op, providers.NotFound, "the commit has no check named %q", name))
	}
	log := tail.Buffer{Limit: providers.MaxCILog}
	id, err := h.actionsJob(ctx, op, commit, statuses[i].TargetURL)
	if err == nil {
		err = h.call(ctx, op, http.MethodGet, selfhosted.Route("/actions/jobs/%s/logs", id), nil, &log)
	}
	if providers.Is(err, providers.NotFound) {
		_, err = log.Write([]byte(statuses[i].Description))
	}
	return log.String(), err
}

// actionsJob finds the job whose page a status links to. The link is only compared, never followed.
func (h *host) actionsJob(ctx context.Context, op, commit, link string) (string, error) {
	_, page, found := strings.Cut(link, "/actions/runs/")
	if !found {
		return "", providers.Errorf(op, providers.NotFound, "not a job of Gitea Actions")
	}
	runs, err := get[sdk.ActionWorkflowRunsResponse](ctx, h, op, "/actions/runs?limit=50&head_sha="+url.QueryEscape(commit))
	for _, run := range runs.WorkflowRuns {
		jobs, err := pages(selfhosted.Route("/actions/runs/%s/jobs", decimal(run.ID)), func(path string) ([]*sdk.ActionWorkflowJob, error) {
			listed, err := get[sdk.ActionWorkflowJobsResponse](ctx, h, op, path)
			return listed.Jobs, err
		})
		if err != nil {
			return "", err
		}
		for _, job := range jobs {
			if strings.HasSuffix(job.HTMLURL, "/actions/runs/"+page) {
				return decimal(job.ID), nil
			}
		}
	}
	return "", cmp.Or(err, providers.Errorf(op, providers.NotFound, "Gitea Actions has no such job"))
}
