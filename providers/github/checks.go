package github

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/snodo-bot/snodo-bot/internal/tail"
	"github.com/snodo-bot/snodo-bot/providers"
)

const maxSummary = 65535

// SetCheck updates the bot's unfinished check run, or else makes a new one:
// GitHub never reopens a completed run, and shows the newest of a name.
func (h *host) SetCheck(ctx context.Context, check providers.Check) error {
	const op = "set the check"
	status, conclusion := "completed", "failure"
	switch check.State {
	case providers.CheckRunning:
		status, conclusion = "in_progress", ""
	case providers.CheckWaiting:
		conclusion = "action_required"
	case providers.CheckPassed:
		conclusion = "success"
	}
	title := cmp.Or(check.Title, string(check.State))
	summary := cmp.Or(check.Summary, title)
	output := &gh.CheckRunOutput{Title: &title, Summary: new(strings.ToValidUTF8(summary[:min(len(summary), maxSummary)], ""))}

	runs, err := h.checkRuns(ctx, check.Head, gh.ListCheckRunsOptions{CheckName: new(providers.Name), AppID: &h.grant.connection.appID})
	if err != nil {
		return fail(op, err)
	}
	switch last := runs[providers.Name]; {
	case last.GetStatus() == status && last.GetConclusion() == conclusion && last.GetOutput().GetTitle() == title &&
		last.GetOutput().GetSummary() == *output.Summary && (check.URL == "" || last.GetDetailsURL() == check.URL):
	case last != nil && last.GetStatus() != "completed":
		_, _, err = h.api.Checks.UpdateCheckRun(ctx, owner, repo, last.GetID(), gh.UpdateCheckRunOptions{
			Name: providers.Name, Status: &status, Conclusion: optional(conclusion), DetailsURL: optional(check.URL), Output: output,
		})
	default:
		_, _, err = h.api.Checks.CreateCheckRun(ctx, owner, repo, gh.CreateCheckRunOptions{
			Name: providers.Name, HeadSHA: check.Head, Status: &status, Conclusion: optional(conclusion), DetailsURL: optional(check.URL), Output: output,
		})
	}
	return fail(op, err)
}

// CIJobs reads check runs and commit statuses, which GitHub keeps apart.
// A job's ID starts with its kind, which tells CILog where to look.
func (h *host) CIJobs(ctx context.Context, commit string) ([]providers.CIJob, error) {
	const op = "read the checks"
	runs, err := h.checkRuns(ctx, commit, gh.ListCheckRunsOptions{})
	if err != nil {
		return nil, fail(op, err)
	}
	var jobs []providers.CIJob
	for _, name := range slices.Sorted(maps.Keys(runs)) {
		run, kind := runs[name], "check:"
		if run.GetApp().GetSlug() == "github-actions" {
			kind = "job:"
		}
		jobs = append(jobs, providers.CIJob{ID: kind + text(run.GetID()), Name: name, State: ciState(run.GetConclusion()), URL: run.GetHTMLURL()})
	}
	statuses, err := h.statuses(ctx, commit)
	for _, s := range statuses {
		jobs = append(jobs, providers.CIJob{ID: "status:" + commit + ":" + text(s.GetID()), Name: s.GetContext(), State: ciState(s.GetState()), URL: s.GetTargetURL()})
	}
	return slices.DeleteFunc(jobs, func(job providers.CIJob) bool { return job.Name == providers.Name }), fail(op, err)
}

// CILog has a real log for GitHub Actions only.
func (h *host) CILog(ctx context.Context, job providers.CIJob) (string, error) {
	const op = "read the job's log"
	kind, id, _ := strings.Cut(job.ID, ":")
	log := tail.Buffer{Limit: providers.MaxCILog}
	switch kind {
	case "status":
		commit, _, _ := strings.Cut(id, ":")
		statuses, err := h.statuses(ctx, commit)
		if i := slices.IndexFunc(statuses, func(s *gh.RepoStatus) bool { return s.GetContext() == job.Name }); i >= 0 {
			return statuses[i].GetDescription(), nil
		}
		return "", fail(op, err)
	case "job":
		// An Actions job has its check run's id. Its log expires before the run does.
		if err := h.do(ctx, http.MethodGet, "actions/jobs/"+text(id64(id))+"/logs", nil, &log); !providers.Is(err, providers.NotFound) {
			return log.String(), fail(op, err)
		}
	}
	run, _, err := h.api.Checks.GetCheckRun(ctx, owner, repo, id64(id))
	output := run.GetOutput()
	fmt.Fprint(&log, strings.TrimSpace(output.GetTitle()+"\n"+output.GetSummary()+"\n"+output.GetText()))
	return log.String(), fail(op, err)
}

// checkRuns returns the newest run of each name.
func (h *host) checkRuns(ctx context.Context, commit string, options gh.ListCheckRunsOptions) (map[string]*gh.CheckRun, error) {
	all, err := everyPage(func(page gh.ListOptions) ([]*gh.CheckRun, *gh.Response, error) {
		options.ListOptions = page
		found, response, err := h.api.Checks.ListCheckRunsForRef(ctx, owner, repo, commit, &options)
		return cmp.Or(found, &gh.ListCheckRunsResults{}).CheckRuns, response, err
	})
	newest := map[string]*gh.CheckRun{}
	for _, run := range all {
		if run.GetID() > newest[run.GetName()].GetID() {
			newest[run.GetName()] = run
		}
	}
	return newest, err
}

func (h *host) statuses(ctx context.Context, commit string) ([]*gh.RepoStatus, error) {
	return everyPage(func(page gh.ListOptions) ([]*gh.RepoStatus, *gh.Response, error) {
		found, response, err := h.api.Repositories.GetCombinedStatus(ctx, owner, repo, commit, &page)
		return cmp.Or(found, &gh.CombinedStatus{}).Statuses, response, err
	})
}

// ciState reads a check run's conclusion or a status's state.
func ciState(outcome string) providers.CheckState {
	switch outcome {
	case "", "pending":
		return providers.CheckRunning
	case "success":
		return providers.CheckPassed
	case "failure", "error", "timed_out", "startup_failure":
		return providers.CheckFailed
	}
	return providers.CheckWaiting
}
