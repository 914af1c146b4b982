package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const (
	maxInstructions = 32 << 10
	maxSteps        = 500
)

// chosenCoder is who codes, and with which model.
type chosenCoder struct {
	extensions.Coder
	name, model string
}

// work is a finished attempt. Its patch holds all of the run's work so far, so
// that any node can rebuild the tree from Head.
type work struct {
	Patch  []byte        `json:"patch"`
	Head   string        `json:"head"`
	Tree   string        `json:"tree"`
	Took   time.Duration `json:"took"`
	Steps  []string      `json:"steps"`
	Report extensions.Work
}

func (j *Job) chooseCoder() (coder chosenCoder, err error) {
	var config struct{ Model string }
	if err := j.mode.CoderConfig.Decode(&config); err != nil {
		return coder, BadProtocol.Halt("coder_config: " + err.Error())
	}
	coder.name = cmp.Or(j.Coder, j.mode.Coder, j.Registry.DefaultCoder(config.Model))
	if coder.Coder, err = j.Registry.Coders.Get("coder", coder.name); err != nil {
		return coder, BadEnvironment.Halt(err.Error())
	}
	// A prefix that picked the coder is no part of the model's name, unless it is the vendor's too.
	coder.model = config.Model
	if _, substituted := j.Models.Open(extensions.Coding, config.Model, nil); substituted {
		coder.model = strings.TrimPrefix(config.Model, j.Registry.DefaultCoder(config.Model)+"/")
	}
	return coder, nil
}

// execute makes the next attempt, and leaves its commit in the record.
func (j *Job) execute(ctx context.Context, cleared clearance, coder chosenCoder) error {
	j.Log("token_consumed", Details{Text: cleared.vote.Decision.Justification})
	depth, start := len(j.Record.Attempts), cmp.Or(j.Record.Commit, j.Head)
	key := Key("work", j.ID, depth, j.Task.Quote(), start, j.Kept)
	feedback := j.feedback(cleared.vote)
	j.update(fmt.Sprintf("attempt %d: %s", depth+1, coder.name), func(r *Record) {
		r.Stage, r.Attempts = Coding, append(r.Attempts, Attempt{Coder: coder.name})
	})

	done, _, err := Step(ctx, j, key, func(meter extensions.Meter) (work, error) {
		if depth == 0 && j.Kept.Work != "" {
			kept, commit, err := j.restoreKept(ctx)
			if err != nil || commit != "" && len(j.Kept.Feedback) == 0 {
				return kept, err
			}
			start = cmp.Or(commit, start)
		}
		return j.code(ctx, coder, start, feedback, meter)
	})
	if err != nil {
		return err
	}
	if done.Tree, err = j.treeOf(ctx, done); err != nil {
		return err
	}
	j.Note(done.Report.Notes...)
	attempt := j.Record.Last()
	attempt.Summary, attempt.Steps, attempt.Read, attempt.Coding = done.Report.Summary, done.Steps, done.Report.Read, done.Took
	if len(done.Patch) == 0 {
		return NoChange.Halt("the coder changed nothing")
	}
	attempt.Work = key
	if j.Record.Commit, err = j.commit(ctx, done.Tree); err != nil {
		return err
	}
	files := strings.Count("\n"+string(done.Patch), "\ndiff --git ")
	j.Log("dispatch", Details{
		Mode: j.mode.ID, Coder: coder.name, Artifacts: &files, Depth: depth,
		CoderModel: j.modelName(extensions.Coding, coder.model), JudgingModel: j.modelName(extensions.Judging, ""),
	})
	return nil
}

// code runs the coder, and then sees for itself what changed.
func (j *Job) code(ctx context.Context, coder chosenCoder, start string, feedback []extensions.Document, meter extensions.Meter) (work, error) {
	began := time.Now()
	checkout, err := j.at(start).Edit(ctx)
	if err != nil {
		return work{}, err
	}
	defer checkout.Close()

	// Whatever the coder started, such as a model relay, ends with it.
	coding, stop := context.WithCancel(ctx)
	defer stop()
	assignment := j.assignment(checkout, feedback)
	assignment.Model, _ = j.Models.Open(extensions.Coding, coder.model, meter)
	report, failure := contain(func() (extensions.Work, error) { return coder.Implement(coding, assignment) })
	stop()
	cutShort := errors.Is(failure, extensions.ErrOutOfTurns) || errors.Is(failure, extensions.ErrOutOfTime)
	if failure != nil && !cutShort {
		return work{}, causeOf(failure, CoderFailed).Halt(fmt.Sprintf("the coder %s failed: %v", coder.name, failure))
	}
	if err := write(checkout, report.Files); err != nil {
		return work{}, CoderFailed.Halt(fmt.Sprintf("the coder %s returned a file that cannot be written: %v", coder.name, err))
	}
	report.Files = nil

	done := work{Head: j.Head, Took: time.Since(began), Steps: slices.Clone(j.Record.Last().Steps), Report: report}
	if done.Tree, err = checkout.Snapshot(ctx); err != nil {
		return work{}, err
	}
	if done.Patch, err = j.Repo.Patch(ctx, j.Head, done.Tree); err != nil {
		return work{}, err
	}
	switch {
	case !cutShort:
	case len(done.Patch) > 0:
		done.Report.Notes = append(done.Report.Notes, fmt.Sprintf("The work was judged as it stood, since %v.", failure))
	case errors.Is(failure, extensions.ErrOutOfTurns):
		return work{}, OutOfTurns.Halt(failure.Error())
	default:
		return work{}, BadEnvironment.Halt(failure.Error())
	}
	return done, nil
}

func (j *Job) assignment(checkout extensions.Checkout, feedback []extensions.Document) extensions.Assignment {
	instructions, _ := fs.ReadFile(j.at(j.Environment.Trusted), "AGENTS.md") // most repositories have none
	assignment := extensions.Assignment{
		JobID: j.ID, Task: j.Task, Constraints: j.rules(), Feedback: feedback, Config: j.mode.CoderConfig,
		Instructions: strings.ToValidUTF8(string(instructions[:min(len(instructions), maxInstructions)]), ""),
		Checkout:     checkout,
		Protected:    j.Protocol.Protects,
		Progress: func(line string) {
			line = j.Redact(line)
			j.update(line, func(r *Record) {
				if attempt := r.Last(); len(attempt.Steps) < maxSteps {
					attempt.Steps = append(attempt.Steps, line)
				}
			})
		},
	}
	if j.mode.Holds(protocol.GrantPR) {
		assignment.ReadChangeRequest = j.ReadChangeRequest
	}
	return assignment
}

func write(checkout extensions.Checkout, files []extensions.FileEdit) (err error) {
	for _, file := range files {
		switch file.Action {
		case "", "write":
			err = checkout.WriteFile(file.Path, []byte(file.Content))
		case "delete":
			err = checkout.Remove(file.Path)
		default:
			err = fmt.Errorf("%s: the action %q is neither write nor delete", file.Path, file.Action)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restoreKept puts an earlier run's work on Head. The commit is empty if that
// work is gone or no longer fits.
func (j *Job) restoreKept(ctx context.Context) (kept work, commit string, err error) {
	stored, found, err := load[work](ctx, j, j.Kept.Work)
	if err != nil {
		return kept, "", err
	}
	if kept = stored.Value; found {
		kept.Tree, err = j.treeOf(ctx, kept)
	}
	if !found || errors.Is(err, workspace.ErrConflict) {
		j.Note("The earlier work has expired or no longer fits the branch, so the coder started afresh.")
		return work{}, "", nil
	}
	if err != nil {
		return kept, "", err
	}
	kept.Head = j.Head
	commit, err = j.commit(ctx, kept.Tree)
	return kept, commit, err
}

// treeOf applies the patch only where the mirror does not hold the result already.
func (j *Job) treeOf(ctx context.Context, w work) (string, error) {
	if w.Head == j.Head && j.Repo.HasTree(w.Tree) {
		return w.Tree, nil
	}
	return j.Repo.Apply(ctx, j.Head, w.Patch)
}

// commit wraps a tree for judging. The same tree always gives the same commit.
func (j *Job) commit(ctx context.Context, tree string) (string, error) {
	return j.Repo.Commit(ctx, workspace.NewCommit{
		Tree: tree, Parent: j.Head, Message: "The change under judgement\n",
		Name: "snodo-bot", Email: "snodo-bot@localhost", When: time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC),
	})
}
