package cmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/briefing"
)

// taskFlags are what run and validate have in common.
type taskFlags struct {
	mode, module, base, issue, fromChange string
	mock                                  bool
}

func (f *taskFlags) register(command *cobra.Command, base string) {
	flags := command.Flags()
	flags.StringVar(&f.mode, "mode", "", "the protocol's `mode` to work in")
	flags.StringVar(&f.module, "module", "", "the `module` that the task belongs to")
	flags.StringVar(&f.base, "base", "", base)
	flags.StringVar(&f.issue, "issue", "", "take the task from the issue of this `number`")
	flags.StringVar(&f.fromChange, "from-pr", "", "add the discussion and diff of this change request `number` as context")
	flags.BoolVar(&f.mock, "mock", false, "need no model: skip the judges, and use the mock coder")
}

// brief gives the job its task, and returns the issue that it came from, if any.
func (pr *project) brief(ctx context.Context, job *engine.Job, f taskFlags, args []string) (issue providers.Issue, err error) {
	job.Mode, job.Module, job.SkipJudges = f.mode, f.module, f.mock
	job.Task.ID, job.Task.Text = job.ID, strings.TrimSpace(strings.Join(args, " "))
	job.ReadChangeRequest = func(ctx context.Context, id string) (string, error) {
		resolution, err := pr.provider(ctx, job.Protocol)
		if err != nil {
			return "", err
		}
		return briefing.Reader{Provider: resolution.Provider}.Quoted(ctx, id)
	}
	if f.issue == "" && f.fromChange == "" {
		return issue, nil
	}

	resolution, err := pr.provider(ctx, job.Protocol)
	if err != nil {
		return issue, err
	}
	if f.issue != "" {
		issues, ok := resolution.Provider.(providers.Issues)
		if !ok {
			return issue, fmt.Errorf("--issue: the provider is %s, since %s, and it has no issues", resolution.Name, resolution.Reason)
		}
		if issue, err = issues.ReadIssue(ctx, strings.TrimPrefix(f.issue, "#")); err != nil {
			return issue, fmt.Errorf("--issue: %w", err)
		}
		job.Task.ID, job.Task.Text = issue.ID, briefing.Text(issue.Title, issue.Body, job.Task.Text)
	}
	if f.fromChange != "" {
		reader := briefing.Reader{Provider: resolution.Provider}
		if job.Task.Context, err = reader.Reference(ctx, strings.TrimLeft(f.fromChange, "#!")); err != nil {
			return issue, fmt.Errorf("--from-pr: %w", err)
		}
	}
	return issue, nil
}

var errNoTask = errors.New("say what the task is, or name its issue with --issue")

// result is a job's record, as --json prints it.
type result struct {
	Outcome  string   `json:"outcome"`
	Headline string   `json:"headline"`
	ExitCode exitCode `json:"exit_code"`
	*engine.Record
}

// conclude prints a job's result and ends the command with the code.
func (p *program) conclude(record *engine.Record, code exitCode, next string) error {
	return p.finish(result{record.Outcome(), report.Headline(record), code, record}, report.Terminal(record, next), code)
}
