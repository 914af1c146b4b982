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
	// ciPatience is how long a named check may take to show up at all.
	ciPatience = time.Hour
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
	for _, r := range current(runs) {
		switch {
		case r.waits() && r.Record.AwaitsCI, r.NoCI, r.Kind == kindReview && r.decided() && len(r.HostTests) > 0:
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
	var named []providers.CIJob
	var silent []string
	for _, name := range waiting.Terms.CIChecks {
		matches := slices.DeleteFunc(slices.Clone(jobs), func(job providers.CIJob) bool { return job.Name != name && !protocol.Match(name, job.Name) })
		if named = append(named, matches...); len(matches) == 0 {
			silent = append(silent, name)
		}
	}
	failed, skipped := inState(named, providers.CheckFailed), inState(named, providers.CheckWaiting)
	result := engine.HostTest{Passed: len(failed) == 0, Summary: "CI passed: " + names(named) + "."}
	switch before, known := waiting.HostTests[waiting.Record.Tree]; {
	case known && before.Passed == result.Passed:
		return nil // a review follows a job that is run again only if it ends otherwise
	case !result.Passed:
		result.Summary = "CI failed: " + names(failed) + "."
	case len(inState(named, providers.CheckRunning)) > 0, len(silent) > 0 && time.Since(waiting.Created) < ciPatience:
		return nil
	case len(skipped)+len(silent) > 0:
		if !waiting.waits() {
			return nil
		}
		waiting.NoCI = true
		return c.conclude(ctx, waiting, engine.BadEnvironment.Halt(fmt.Sprintf(
			"`%s` of ci_checks was skipped, cancelled or never ran on this commit", strings.Trim(names(skipped)+", "+strings.Join(silent, ", "), ", "))))
	}
	if waiting.Change != "" {
		if change, err := c.host.ReadChangeRequest(ctx, waiting.Change); err != nil || change.Closed || change.Head != c.Head {
			return err
		}
	}
	if waiting.Kind == kindTask {
		if result.Log, err = c.logs(ctx, failed); err != nil {
			return err
		}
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
	failed := inState(jobs, providers.CheckFailed)
	if err != nil || len(failed) == 0 || len(inState(jobs, providers.CheckRunning)) > 0 {
		return err
	}
	change, err := c.host.ReadChangeRequest(ctx, built.Change)
	if err != nil || change.Closed || change.Head != c.Head || !change.Author.Is(c.self.User) {
		return err
	}
	onBase, err := c.host.CIJobs(ctx, built.Record.Base)
	failed = slices.DeleteFunc(failed, func(job providers.CIJob) bool {
		return slices.ContainsFunc(inState(onBase, providers.CheckFailed), func(before providers.CIJob) bool { return before.Name == job.Name })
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

	r := c.onChange(built, "repair/"+c.Head).newRun(kindTask, change.Title)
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

func inState(jobs []providers.CIJob, state providers.CheckState) []providers.CIJob {
	return slices.DeleteFunc(slices.Clone(jobs), func(job providers.CIJob) bool { return job.State != state })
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
