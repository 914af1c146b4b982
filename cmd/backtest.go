package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/snodo-bot/snodo-bot/engine/report"
)

type backtestFlags struct {
	protocol   string
	last, jobs int
	judges     bool
	budget     int64
}

func (p *program) backtestCommand() *cobra.Command {
	var f backtestFlags
	command := &cobra.Command{
		Use:   "backtest [BRANCH]",
		Short: "Run the review gate over a branch's latest changes, and report what it would have stopped",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return p.backtest(command.Context(), append(args, "HEAD")[0], f)
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.protocol, "protocol", "", "try this `file` in place of the repository's protocol")
	flags.IntVar(&f.last, "last", 20, "how many changes to review")
	flags.IntVar(&f.jobs, "jobs", 0, "how many to review at once (default: one for each CPU, up to 8)")
	flags.BoolVar(&f.judges, "judges", false, "also ask the validators that need a model")
	flags.Int64Var(&f.budget, "budget", 0, "the `tokens` that the judges may use in all (default: one run's budget)")
	return command
}

func (p *program) backtest(ctx context.Context, branch string, f backtestFlags) error {
	if f.last < 1 || f.jobs < 0 || f.budget < 0 {
		return errors.New("--last, --jobs and --budget must be above zero")
	}
	pr, tip, err := p.openJob(ctx, cmp.Or(f.protocol, protocolPath()), branch)
	if err != nil {
		return err
	}
	defer pr.close()
	changes, err := history(ctx, tip.Head, "--first-parent", "--min-parents=1", fmt.Sprint("--max-count=", f.last))
	if err != nil || len(changes) == 0 {
		return cmp.Or(err, fmt.Errorf("%s has no change to review; a shallow clone needs git fetch --unshallow", branch))
	}
	if f.budget > 0 {
		tip.Budget = &tokenBudget{limit: f.budget, setting: "--budget"}
	}

	trials, advance := make([]report.Trial, len(changes)), progressBar(len(changes))
	var group errgroup.Group
	group.SetLimit(cmp.Or(f.jobs, min(runtime.NumCPU(), 8)))
	for i, change := range changes {
		group.Go(func() error {
			defer advance()
			job, err := pr.job(tip.Protocol, change.parents[0])
			job.Head, job.Task.Text, job.SkipJudges = change.Commit, change.message, !f.judges
			job.Budget, job.Progress = tip.Budget, nil
			trials[i] = report.Trial{Commit: change.Commit, Subject: change.Subject, Outcome: "empty", Review: &job.Record}
			if base, _ := pr.repo.Tree(job.Base); err == nil && base != change.tree {
				err = pr.perform(ctx, job, job.Review)
				trials[i].Outcome = job.Record.Outcome()
			}
			return err
		})
	}
	if err := cmp.Or(group.Wait(), context.Cause(ctx), pr.trim()); err != nil {
		return err
	}
	result := report.NewBacktest(trials)
	return p.print(result, result.Text())
}

// progressBar returns the function to call as each of total things ends. It draws only on a terminal.
func progressBar(total int) (advance func()) {
	const width = 30
	var mu sync.Mutex
	done := -1
	advance = func() {
		mu.Lock()
		defer mu.Unlock()
		if done++; isatty.IsTerminal(os.Stderr.Fd()) {
			fmt.Fprint(os.Stderr, "\r\x1b[K")
			if filled := width * done / total; done < total {
				fmt.Fprintf(os.Stderr, "%s%s %d of %d", strings.Repeat("█", filled), strings.Repeat("░", width-filled), done, total)
			}
		}
	}
	advance()
	return advance
}
