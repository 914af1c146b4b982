package engine

import (
	"context"
	"fmt"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// Implement runs the loop up to the point of delivery: the validators vote on
// the task, the coder works, the validators judge the change, and what can be
// mended goes back to the coder.
func (j *Job) Implement(ctx context.Context) error {
	return j.run(ctx, Implementation, func(ctx context.Context) error {
		if !j.mode.Holds(protocol.GrantEdit) {
			return BadRequest.Halt(fmt.Sprintf("mode %q cannot code, as it does not hold the edit tool", j.mode.ID))
		}
		coder, err := j.chooseCoder()
		if err != nil {
			return err
		}
		if err := j.prepare(ctx, j.voters(j.mode, j.modules(nil), protocol.PostExecute)); err != nil {
			return err
		}
		cleared, err := j.clear(ctx)
		if err != nil {
			return err
		}
		for depth := 0; ; depth++ {
			if err := j.execute(ctx, cleared, coder); err != nil {
				return err
			}
			judged, err := j.judgeAttempt(ctx)
			if err != nil {
				return err
			}
			if again, err := j.recover(ctx, judged, depth); !again {
				return err
			}
		}
	})
}

// judgeAttempt judges the whole change from the base, not the last attempt's part of it.
func (j *Job) judgeAttempt(ctx context.Context) (*ballot, error) {
	b, err := j.changeBallot(ctx, j.Record.Commit)
	if err != nil {
		return nil, err
	}
	if b.byCoder = b.change; j.Head != j.Base {
		if b.byCoder, err = j.Repo.Diff(ctx, j.Head, b.commit); err != nil {
			return nil, err
		}
	}
	b.voters = j.voters(j.mode, b.modules, protocol.PostExecute)
	b.constraints = j.constraints(j.voters(j.mode, b.modules, protocol.PreExecute, protocol.PostExecute, protocol.ModeTransition))
	return b, j.hold(ctx, b, &j.Record.Last().Round)
}

// Review runs the gate on the change from Base to Head.
func (j *Job) Review(ctx context.Context) error {
	if mode := j.Protocol.ReviewMode(); j.Mode == "" && mode != nil {
		j.Mode = mode.ID
	}
	return j.run(ctx, Review, func(ctx context.Context) error {
		j.Record.Attempts = []Attempt{{}}
		b, err := j.changeBallot(ctx, j.Head)
		if err != nil {
			return err
		}
		if len(b.change) == 0 {
			return Internal.Halt("there is no change to review")
		}
		if b.voters = j.gate(b.modules); len(b.voters) == 0 {
			return NoVoters.Halt(fmt.Sprintf("the gate is empty: mode %q has no validator that can judge a diff", j.mode.ID))
		}
		b.constraints = j.constraints(b.voters)
		if initial, _ := j.Protocol.Mode(""); initial != j.mode {
			b.constraints = append(b.constraints, initial.Constraints...)
		}
		if err := j.prepare(ctx, b.voters); err != nil {
			return err
		}
		round := &j.Record.Last().Round
		if err := j.hold(ctx, b, round); err != nil {
			return err
		}
		return j.conclude(b, round)
	})
}

// conclude turns a round that is not going to be repeated into the run's outcome.
func (j *Job) conclude(b *ballot, round *Round) error {
	switch round.Decision.Action {
	case protocol.Halt:
		return round.halt(Blocked, protocol.Blocker)
	case protocol.Escalate:
		j.Log("disagreement_escalated", Details{Phase: string(b.phase), Text: round.Decision.Justification})
		return round.halt(Escalated, protocol.Warn)
	}
	j.Record.AwaitsCI = b.awaitsCI
	return nil
}

// evaluation is what every validator of a ballot is shown.
func (j *Job) evaluation(b *ballot) extensions.Evaluation {
	return extensions.Evaluation{
		Phase: b.phase, Protocol: j.Protocol, Mode: j.mode, Modules: b.modules, Task: j.Task, Change: b.change,
		Workspace: j.at(b.commit), Base: j.at(j.Base), Trusted: j.at(j.Environment.Trusted),
	}
}
