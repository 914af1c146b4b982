package bot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/store"
)

const (
	maxRepairs = 2
	maxLogs    = 3
	maxLog     = 12 << 10
)

// lookAtCI covers for a result that came before the run began to wait, or whose webhook was lost.
func (s *site) lookAtCI(ctx context.Context, r *run) error {
	return s.remind(ctx, providers.CIFinished, r.Head)
}

// onCIFinished continues the runs that wait for this commit's CI, or repairs the bot's own red build.
func (c call) onCIFinished(ctx context.Context) error {
	runs, err := c.runs(ctx, store.Filter{Head: c.Head}, kindTask, kindReview)
	if err != nil || c.Head == "" {
		return err
	}
	for _, r := range runs {
		switch {
		case first(runs, r.succeededBy) != nil:
		case r.waits() && r.Record.AwaitsCI, r.Kind == kindReview && r.decided() && len(r.HostTests) > 0:
			err = c.continueWithCI(ctx, r)
		case r.Kind == kindTask && r.Record.Passed() && r.Terms.CIRepair && r.Change != "":
			err = c.repair(ctx, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c call) continueWithCI(ctx context.Context, waiting *run) error {
	jobs, err := c.host.CIJobs(ctx, c.Head)
	if err != nil {
		return err
	}
	var failed []providers.CIJob
	finished := true
	for _, name := range waiting.Terms.CIChecks {
		named := slices.DeleteFunc(slices.Clone(jobs), func(job providers.CIJob) bool { return job.Name != name && !protocol.Match(name, job.Name) })
		finished = finished && len(named) > 0 && !slices.ContainsFunc(named, func(job providers.CIJob) bool { return job.State != providers.CheckPassed })
		failed = append(failed, failures(named)...)
	}
	result := engine.HostTest{Passed: true, Summary: "CI passed: " + strings.Join(waiting.Terms.CIChecks, ", ") + "."}
	if len(failed) > 0 {
		result = engine.HostTest{Summary: "CI failed: " + names(failed) + "."}
		if waiting.Kind == kindTask {
			result.Log, err = c.logs(ctx, failed)
		}
	} else if !finished {
		return nil
	}
	// A review follows a job that is run again and ends otherwise.
	if before, known := waiting.HostTests[waiting.Record.Tree]; err != nil || known && before.Passed == result.Passed {
		return err
	}

	// However many events tell of it, the wait ends once.
	c.Key, c.Actor = "ci/"+waiting.ID, waiting.Actor
	next := c.continuation(waiting)
	next.HostTests = map[string]engine.HostTest{}
	maps.Copy(next.HostTests, waiting.HostTests)
	next.HostTests[waiting.Record.Tree] = result
	return c.start(ctx, next)
}

// repair sends the coder back to a commit of its own that turned CI red.
func (c call) repair(ctx context.Context, built *run) error {
	tasks, err := c.runs(ctx, store.Filter{Change: built.Change}, kindTask)
	if err != nil || !repairable(tasks) {
		return err
	}
	jobs, err := c.host.CIJobs(ctx, c.Head)
	running := slices.ContainsFunc(jobs, func(job providers.CIJob) bool { return job.State == providers.CheckRunning })
	if err != nil || running || len(failures(jobs)) == 0 {
		return err
	}
	change, err := c.host.ReadChangeRequest(ctx, built.Change)
	if err != nil || change.Closed || change.Head != c.Head || !change.Author.Is(c.self.User) {
		return err
	}
	onBase, err := c.host.CIJobs(ctx, built.Record.Base)
	failed := slices.DeleteFunc(failures(jobs), func(job providers.CIJob) bool {
		return slices.ContainsFunc(failures(onBase), func(before providers.CIJob) bool { return before.Name == job.Name })
	})
	if err != nil || len(failed) == 0 {
		return err
	}
	if writer, err := c.host.CanWrite(ctx, built.Commanders[0]); !writer {
		return err
	}
	log, err := c.logs(ctx, failed)
	if err != nil {
		return err
	}

	c.Key, c.Actor, c.Thread, c.At = "repair/"+c.Head, built.Commanders[0], providers.Thread{ID: change.ID, Change: true}, time.Now()
	r := c.newRun(kindTask, change.Title)
	r.Repair, r.Unasked, r.Seen, r.Mode, r.Module = true, true, c.Head, built.Mode, built.Module
	r.Guidance = []string{"Fix the failing CI check " + report.Clip(names(failed), 200), "This change made it fail. Mend the cause, and keep what the change is for."}
	r.Kept.Feedback = []extensions.Document{{Label: "log of the failing check", Text: log}}
	return c.start(ctx, r)
}

// repairable is false once the repairs are used up, or a person has pushed.
func repairable(tasks []*run) bool {
	repairs := 0
	for _, task := range tasks {
		if task.Repair && task.Lineage == task.ID {
			repairs++
		}
		beganOnOwnCommit := func(other *run) bool { return other.Head == task.Start.Head }
		if task.active() || task.Thread.Change && task.Start != nil && first(tasks, beganOnOwnCommit) == nil {
			return false
		}
	}
	return repairs < maxRepairs
}

func failures(jobs []providers.CIJob) []providers.CIJob {
	return slices.DeleteFunc(slices.Clone(jobs), func(job providers.CIJob) bool { return job.State != providers.CheckFailed })
}

func names(jobs []providers.CIJob) string {
	names := make([]string, len(jobs))
	for i, job := range jobs {
		names[i] = job.Name
	}
	return strings.Join(names, ", ")
}

// logs is the end of the failing jobs' logs, for the coder's eyes only.
func (s *site) logs(ctx context.Context, jobs []providers.CIJob) (string, error) {
	var logs strings.Builder
	for _, job := range jobs[:min(len(jobs), maxLogs)] {
		log, err := s.host.CILog(ctx, job)
		if err := tolerate(ctx, "read a CI log", err); err != nil {
			return "", err
		}
		log = s.Redactor.String(report.Printable(log))
		fmt.Fprintf(&logs, "The end of the log of %s:\n%s\n", job.Name, strings.ToValidUTF8(log[max(0, len(log)-maxLog):], ""))
	}
	return logs.String(), nil
}
