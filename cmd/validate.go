package cmd

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/snodo-bot/snodo-bot/engine"
)

// The exit codes of validate are Snodo's.
const (
	exitBlocker exitCode = iota + 1
	exitEscalate
	exitNoVerdict
	exitInternal
)

func (p *program) validateCommand() *cobra.Command {
	var flags taskFlags
	command := &cobra.Command{
		Use:   "validate [SPEC]",
		Short: "Have the validators vote on a task, or review the commits since --base",
		Long: "With SPEC or --issue, the pre-execute validators vote on the task. With --base, the review gate judges\n" +
			"the commits since the merge base.\n\nExit codes: 0 pass, 1 blocker, 2 escalate, 3 validator error, 4 any other error.",
		RunE: func(command *cobra.Command, args []string) error { return p.validate(command.Context(), flags, args) },
	}
	flags.register(command, "review the change from this `revision` to HEAD")
	return command
}

func (p *program) validate(ctx context.Context, flags taskFlags, args []string) error {
	pr, job, err := p.openJob(ctx, protocolPath(), cmp.Or(flags.base, "HEAD"))
	if err != nil {
		return err
	}
	defer pr.close()
	if _, err := pr.brief(ctx, job, flags, args); err != nil {
		return err
	}
	do := job.Vote
	if flags.base != "" {
		noteUncommitted(ctx, job)
		do, err = job.Review, pr.aimAtHead(ctx, job)
	} else if job.Task.Text == "" {
		err = errNoTask
	}
	if err != nil {
		return err
	}
	if err := errors.Join(pr.perform(ctx, job, do), pr.record(ctx, job)); err != nil {
		return err
	}
	return p.conclude(&job.Record, verdictCode(job.Record.Halt), "")
}

// aimAtHead makes the job a review of HEAD. With no task given, the commits' own messages say what they are for.
func (pr *project) aimAtHead(ctx context.Context, job *engine.Job) (err error) {
	if job.Head, err = pr.commit(ctx, "HEAD"); err != nil {
		return err
	}
	if job.Base, err = pr.repo.MergeBase(ctx, job.Base, job.Head); err != nil || job.Task.Text != "" {
		return err
	}
	commits, err := history(ctx, job.Base+".."+job.Head, "--reverse", "--max-count=50")
	for _, commit := range commits {
		job.Task.Text += commit.message + "\n\n"
	}
	return err
}

func verdictCode(halt *engine.Halt) exitCode {
	switch {
	case halt == nil:
		return 0
	case halt.Type == engine.Blocker && halt.Cause != engine.BadRequest:
		return exitBlocker
	case halt.Type == engine.Escalate:
		return exitEscalate
	case halt.Type == engine.ValidatorError:
		return exitNoVerdict
	}
	return exitInternal
}
