package engine

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

//go:embed prompts/reauthor.txt
var reauthorPrompt string

const (
	maxRewrites  = 2
	maxQuestions = 3
)

// clearance is the proof that a task won its vote. Only clear makes one, and
// the coder cannot be started without it.
type clearance struct{ vote *Round }

// Vote has the validators vote on the task, and stops there.
func (j *Job) Vote(ctx context.Context) error {
	return j.run(ctx, TaskVote, func(ctx context.Context) error {
		_, err := j.clear(ctx)
		return err
	})
}

func (j *Job) clear(ctx context.Context) (clearance, error) {
	b := j.taskBallot(protocol.PreExecute)
	if len(b.voters) == 0 {
		return clearance{}, NoVoters.Halt(fmt.Sprintf("mode %q lists no pre_execute validator, so nothing can clear a task", j.mode.ID))
	}
	j.enter(Voting)
	if err := j.voteOnTransition(ctx); err != nil {
		return clearance{}, err
	}
	b.constraints = j.constraints(j.voters(j.mode, b.modules, protocol.PreExecute, protocol.PostExecute, protocol.ModeTransition))

	var questions []string
	for rewrites := 0; ; rewrites++ {
		j.Record.Vote = &Round{}
		if err := j.hold(ctx, b, j.Record.Vote); err != nil {
			return clearance{}, err
		}
		critique := critiqueOfWording(b, j.Record.Vote)
		// Validating a task reports on it as it was written.
		if j.Record.Vote.Decision.Action != protocol.Escalate || len(critique) == 0 || rewrites == maxRewrites || j.Record.Kind == TaskVote {
			break
		}
		answer, err := j.Ask(ctx, reauthorPrompt, j.Task.Quote()+extensions.Quote(critique...))
		if err != nil {
			return clearance{}, err
		}
		if questions = questionsIn(answer); len(questions) > 0 || answer == "" {
			break
		}
		j.Task.Refined, j.Record.Refined = answer, answer
		j.Log("spec_authored", Details{Text: answer})
	}

	if err := j.conclude(b, j.Record.Vote); err != nil {
		if len(questions) > 0 {
			halt := j.Record.Vote.halt(Escalated, protocol.Warn)
			halt.Reason, halt.Questions = "the task is too vague to do as it stands", questions
			return clearance{}, halt
		}
		return clearance{}, err
	}
	j.Log("token_issued", Details{Text: j.Record.Vote.Decision.Justification})
	return clearance{j.Record.Vote}, nil
}

func (j *Job) voteOnTransition(ctx context.Context) error {
	b := j.taskBallot(protocol.ModeTransition)
	if j.LastMode == "" || j.LastMode == j.mode.ID || len(b.voters) == 0 {
		return nil
	}
	j.Record.Transition = &Round{}
	if err := j.hold(ctx, b, j.Record.Transition); err != nil {
		return err
	}
	return j.conclude(b, j.Record.Transition)
}

func critiqueOfWording(b *ballot, vote *Round) (critique []extensions.Document) {
	for i, result := range vote.Results {
		if b.voters[i].JudgesSpec && result.Severity != protocol.Pass {
			critique = append(critique, extensions.Document{Label: "critique", Text: result.Justification})
		}
	}
	return critique
}

func questionsIn(answer string) (questions []string) {
	for line := range strings.Lines(answer) {
		if question, ok := strings.CutPrefix(strings.TrimLeft(line, " -*0123456789."), "QUESTION:"); ok {
			questions = append(questions, strings.Trim(question, " *\r\n"))
		}
	}
	return slices.Clip(questions[:min(len(questions), maxQuestions)])
}
