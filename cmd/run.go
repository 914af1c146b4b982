package cmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// The exit codes of run are Snodo's.
const (
	exitFailed exitCode = iota + 1
	exitUnmerged
)

type runFlags struct {
	taskFlags
	coder          string
	proceed, retry bool
}

func (p *program) runCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:   "run [SPEC]",
		Short: "Take a task through the loop, in a checkout of its own",
		Long: "Take a task through the loop, from the last commit of the current branch, and deliver it as the protocol says.\n\n" +
			"Exit codes: 0 completed, 1 failed, 2 passed but not delivered.",
		RunE: func(command *cobra.Command, args []string) error { return p.run(command.Context(), flags, args) },
	}
	flags.register(command, "the `branch` to start from and deliver to")
	command.Flags().StringVar(&flags.coder, "coder", "", "use this `coder` in place of the mode's")
	command.Flags().BoolVar(&flags.proceed, "proceed", false, "accept the warnings that the last run showed, and continue it")
	command.Flags().BoolVar(&flags.retry, "retry", false, "go on from the last run's work; SPEC is then added guidance")
	command.MarkFlagsMutuallyExclusive("proceed", "retry")
	return command
}

// lastRun is what --proceed and --retry continue from.
type lastRun struct {
	ID, Head, Mode, Module, Coder string
	Mock                          bool
	Task                          extensions.Task
	Kept                          engine.Kept
	Record                        engine.Record
	Shipment                      shipment
}

const lastRunKey = "last-run"

func (p *program) run(ctx context.Context, flags runFlags, args []string) error {
	pr, job, err := p.openJob(ctx, protocolPath(), cmp.Or(flags.base, "HEAD"))
	if err != nil {
		return err
	}
	defer pr.close()
	to := shipment{Base: flags.base}
	if to.Base == "" {
		to.Base, _ = git(ctx, "symbolic-ref", "--quiet", "--short", "HEAD") // a detached HEAD is on no branch
	}
	if to.Issue, err = pr.brief(ctx, job, flags.taskFlags, args); err != nil {
		return err
	}
	if job.Coder = flags.coder; flags.mock {
		job.Coder = "mock"
	}
	if flags.proceed || flags.retry {
		to, err = pr.resume(ctx, job, flags)
	} else if job.Task.Text == "" {
		err = errNoTask
	}
	if err != nil {
		return err
	}

	noteUncommitted(ctx, job)
	last := lastRun{ID: job.ID, Head: job.Head, Mode: job.Mode, Module: job.Module, Coder: job.Coder, Mock: job.SkipJudges, Task: job.Task, Kept: job.Kept}
	if err = pr.perform(ctx, job, job.Implement); err == nil && job.Record.Deliverable() {
		pr.ship(ctx, job, &to)
	}
	last.Record, last.Shipment = job.Record, to
	data, _ := json.Marshal(last) // plain types
	if err := errors.Join(err, job.Steps.Save(ctx, lastRunKey, data), pr.record(ctx, job)); err != nil {
		return err
	}
	code, next := runOutcome(&job.Record)
	return p.conclude(&job.Record, code, next)
}

// resume makes the job a continuation of the last run in this repository.
func (pr *project) resume(ctx context.Context, job *engine.Job, flags runFlags) (shipment, error) {
	var last lastRun
	if data, _ := job.Steps.Load(ctx, lastRunKey); json.Unmarshal(data, &last) != nil {
		return shipment{}, errors.New("there is no earlier run in this repository to continue")
	}
	guidance, record := job.Task.Text, &last.Record
	job.Task, job.SkipJudges, job.Signatures, job.LastMode = last.Task, last.Mock || flags.mock, record.Signatures, record.Mode
	job.Mode, job.Module, job.Coder = cmp.Or(job.Mode, last.Mode), cmp.Or(job.Module, last.Module), cmp.Or(job.Coder, last.Coder)
	if flags.proceed && !record.Escalated() {
		return shipment{}, errors.New("the last run has no warnings waiting; a blocker or an error cannot be signed away")
	}
	if flags.retry && guidance == "" && record.Outcome() == "passed" {
		return shipment{}, errors.New("the last run is complete; say what more to do with `snodo-bot run --retry GUIDANCE`")
	}
	last.Shipment.Base = cmp.Or(flags.base, last.Shipment.Base)
	head, err := pr.commit(ctx, cmp.Or(last.Shipment.Base, "HEAD"))
	if err != nil {
		return shipment{}, err
	}
	job.Head, job.Base, job.Environment.Trusted = head, head, head

	// A merge only fast-forwards, so work that its base has left behind is moved there and judged again.
	mode, _ := job.Protocol.Mode(job.Mode)
	behind := head != last.Head && mode != nil && job.Protocol.Delivery(mode) == protocol.LocalMerge
	if flags.proceed || record.Outcome() == "undelivered" && guidance == "" && !behind {
		job.ID, job.Base, job.Head, job.Kept = last.ID, last.Head, last.Head, last.Kept
		for _, warning := range record.Unsigned() {
			if flags.proceed {
				job.Signatures = append(job.Signatures, engine.Signature{Warning: warning, Signer: author(ctx).Name, Reason: guidance})
			}
		}
		return last.Shipment, nil
	}

	if record.Delivery != nil && record.Delivery.Merged {
		record, last.Kept = &engine.Record{}, engine.Kept{} // that work is in the base now
	}
	if job.Kept = record.Keep(last.Kept, guidance != ""); guidance != "" {
		job.Task.Text += "\n\n" + guidance
	}
	return last.Shipment, nil
}

func runOutcome(record *engine.Record) (code exitCode, next string) {
	const guide = "`snodo-bot run --retry GUIDANCE`"
	switch halt := record.Halt; {
	case halt == nil && record.Delivery.Failure != "":
		return exitUnmerged, "put that right, and `snodo-bot run --retry` delivers the same work."
	case halt == nil:
		return 0, ""
	case len(halt.Questions) > 0:
		return exitFailed, "answer with `snodo-bot run --retry ANSWERS`."
	case halt.Type == engine.Escalate:
		return exitFailed, "`snodo-bot run --proceed` accepts the warnings, and " + guide + " tries again."
	case halt.Type == engine.Cancelled:
		return exitFailed, "`snodo-bot run --retry` goes on from the finished work."
	case halt.Cause == engine.NoChange:
		return exitFailed, "if there is still something to do, say what with " + guide + "."
	case halt.Type != engine.Blocker:
		return exitFailed, "put that right, and `snodo-bot run --retry` goes on from the finished work."
	case len(record.Attempts) > 0:
		return exitFailed, "the work is kept, and " + guide + " goes on from it."
	case len(halt.By) > 0:
		return exitFailed, "revise the task to answer the objection."
	}
	return exitFailed, ""
}
