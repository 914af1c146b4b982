package bot

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/store"
)

// checkDue is the bot's reminder to itself to set a check.
const checkDue providers.EventKind = "check_due"

// publishCheck sets a commit's check. If the host is not ready for it, as while
// its CI has yet to start, that is left to a job which holds up nothing else.
func (s *site) publishCheck(ctx context.Context, subject providers.ChangeRequest) error {
	err := s.setCheck(ctx, subject)
	if failure, ok := errors.AsType[*providers.ProviderError](err); ok && failure.Cause == providers.Unavailable && failure.RetryAfter > 0 {
		return s.remind(ctx, checkDue, subject.Head)
	}
	return err
}

// remind has the queue raise an event about a commit.
func (s *site) remind(ctx context.Context, kind providers.EventKind, commit string) error {
	_, err := s.Queue.Accept(ctx, providers.Event{Key: rand.Text(), Kind: kind, Host: s.hostName, Repo: s.ref, Head: commit, At: time.Now()})
	return err
}

func (c call) onCheckDue(ctx context.Context) error {
	runs, err := c.runs(ctx, store.Filter{Head: c.Head}, kindTask, kindReview)
	if err != nil {
		return err
	}
	if len(runs) == 0 {
		return c.setCheck(ctx, providers.ChangeRequest{Head: c.Head})
	}
	return c.setCheck(ctx, subjectOf(runs[0]))
}

// setCheck works the check out from what the store knows now. A commit has one,
// so change requests that share it show the worst of their results.
func (s *site) setCheck(ctx context.Context, subject providers.ChangeRequest) error {
	defer s.lock(subject.Head)()
	changes, err := s.host.OpenChangeRequests(ctx, subject.Head)
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		changes = []providers.ChangeRequest{subject}
	}
	// Another node may decide something while this one writes. Whoever writes last looks again.
	var published providers.Check
	for {
		var worst providers.Check
		for _, change := range changes {
			check, _, err := s.checkOf(ctx, change)
			if err != nil {
				return err
			}
			if badness(check.State) > badness(worst.State) {
				worst = check
			}
		}
		if worst == published {
			return nil
		}
		if err := s.host.SetCheck(ctx, worst); err != nil {
			return err
		}
		published = worst
	}
}

func badness(state providers.CheckState) int {
	return slices.Index([]providers.CheckState{providers.CheckPassed, providers.CheckRunning, providers.CheckWaiting, providers.CheckFailed}, state)
}

// subjectOf is as much of a run's change request as its check depends on.
func subjectOf(r *run) providers.ChangeRequest {
	return providers.ChangeRequest{ID: r.Change, Head: r.Head, Base: r.Target, Branch: r.Branch}
}

// gateOf finds the run whose result stands for a change request's head and target, or nil.
func (s *site) gateOf(ctx context.Context, change providers.ChangeRequest) (*run, error) {
	runs, err := s.runs(ctx, store.Filter{Head: change.Head}, kindTask, kindReview)
	return first(runs, func(r *run) bool {
		// Where there is a review mode, only its gate can turn the check green.
		defers := r.Kind == kindTask && r.Terms.HasReviewMode && r.Record.Passed()
		return !defers && r.Target == change.Base && (r.Change == change.ID || r.Change == "")
	}), err
}

func (s *site) checkOf(ctx context.Context, change providers.ChangeRequest) (providers.Check, *run, error) {
	check := providers.Check{Head: change.Head, State: providers.CheckWaiting, Title: "Not reviewed yet; a writer can comment /snodo validate"}
	if !change.Fork {
		check.Branch = change.Branch
	}
	gate, err := s.gateOf(ctx, change)
	if gate == nil {
		return check, nil, err
	}
	record := &gate.Record
	check.URL, check.Title = s.pageOf(gate), "Under review"
	if gate.decided() {
		check.Title = report.Headline(record)
		if !gate.Issue.Confidential {
			check.Summary = s.Redactor.String(report.Status(record, check.URL))
		}
	}
	switch {
	case !gate.decided() || record.AwaitsCI && record.Halt == nil:
		check.State = providers.CheckRunning
	case record.Passed() && record.Commit == change.Head:
		if needed, err := s.needsSecondPerson(ctx, gate, change); needed || err != nil {
			check.Title = "Passed; waiting for approval from a writer who did not command the bot"
			return check, gate, err
		}
		check.State = providers.CheckPassed
	case record.Halt != nil && !record.Escalated() && record.Halt.Type != engine.Cancelled:
		check.State = providers.CheckFailed
	}
	return check, gate, nil
}

// needsSecondPerson keeps required review honest: whoever asked the bot for a
// change is its author in all but name, so their approval does not count.
func (s *site) needsSecondPerson(ctx context.Context, gate *run, change providers.ChangeRequest) (bool, error) {
	if !gate.Terms.SecondApprover || gate.MergeQueue || change.ID == "" {
		return false, nil
	}
	tasks, err := s.runs(ctx, store.Filter{Change: change.ID}, kindTask)
	if err != nil || first(tasks, func(r *run) bool { return r.Head != "" }) == nil {
		return false, err
	}
	if rules, err := s.branchRules(ctx, change.Base); err != nil || !rules.Approval {
		return false, err
	}
	discussion, err := s.host.ReadDiscussion(ctx, change.ID)
	if err != nil {
		return false, err
	}
	for _, review := range standing(discussion.Reviews) {
		commanded := func(r *run) bool { return slices.ContainsFunc(r.Commanders, review.Author.Is) }
		current := review.Head == "" || review.Head == change.Head
		if review.State != providers.Approved || !current || review.Author.Bot || review.Author.Is(s.self.User) || first(tasks, commanded) != nil {
			continue
		}
		if writer, err := s.host.CanWrite(ctx, review.Author); writer || err != nil {
			return false, err
		}
	}
	return true, nil
}

// branchRules asks once for each event or run.
func (s *site) branchRules(ctx context.Context, branch string) (providers.BranchRules, error) {
	if known, ok := s.rules.Load(branch); ok {
		return known.(providers.BranchRules), nil
	}
	rules, err := s.host.BranchRules(ctx, branch)
	if err == nil {
		s.rules.Store(branch, rules)
	}
	return rules, err
}

// standing is each reviewer's latest verdict. A remark changes none.
func standing(reviews []providers.Review) (latest []providers.Review) {
	for _, review := range slices.Backward(reviews) {
		if review.State != providers.Remarked && !slices.ContainsFunc(latest, func(r providers.Review) bool { return r.Author.Is(review.Author) }) {
			latest = append(latest, review)
		}
	}
	return latest
}

// onReviewed looks again at a check that may be waiting for an approval.
func (c call) onReviewed(ctx context.Context) error {
	tasks, err := c.runsOn(ctx, c.Thread, kindTask)
	if err != nil || len(tasks) == 0 {
		return err
	}
	change, err := c.host.ReadChangeRequest(ctx, c.Thread.ID)
	if err != nil || change.Closed {
		return err
	}
	gate, err := c.gateOf(ctx, change)
	if gate == nil {
		return err
	}
	if err := c.publishCheck(ctx, change); err != nil {
		return err
	}
	return c.mergeUnattended(ctx, gate)
}
