package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// Job is one run. Fill it in, call Implement, Vote or Review once, and read its Record.
type Job struct {
	// ID names the piece of work. A job with the ID of an earlier one finds that
	// one's coder attempts and test results among its finished steps.
	ID   string
	Task extensions.Task
	// Mode, Module and Coder are the person's choices, if they made any.
	Mode, Module, Coder string
	// LastMode is the mode in which the task was last taken up.
	LastMode string
	// Head is the commit that the coder starts on or the gate reviews, and Base
	// the one that the change is measured from.
	Base, Head string
	Kept       Kept
	Signatures []Signature
	// HostTests, unless nil, stands in for the test gate. It is keyed by tree.
	HostTests map[string]HostTest
	// SkipJudges passes over the validators that need a model, and says so.
	SkipJudges bool

	Protocol    *protocol.Protocol
	Repo        *workspace.Repo
	Environment *workspace.Environment
	Registry    *extensions.Registry
	Models      extensions.Models
	Steps       Steps
	// Redact removes secrets from text before it is recorded or shown to a model.
	Redact func(string) string

	// The rest is optional.
	Budget            extensions.Meter
	ReadChangeRequest func(ctx context.Context, id string) (string, error)
	// Progress is told of each change to the record, one call at a time, with a
	// line for a person to read. It must not keep the record.
	Progress func(record *Record, line string)

	Record Record

	mode   *protocol.Mode
	module *protocol.Module
	// mu guards the record while validators or a coder's tools run.
	mu sync.Mutex
}

// Kept is the work of an earlier run, to go on from.
type Kept struct {
	// Work is an Attempt's.
	Work string `json:"work,omitempty"`
	// Feedback sends the coder back to it. With none, it is judged as it is.
	Feedback []extensions.Document `json:"feedback,omitempty"`
}

// HostTest is what the host's CI made of a tree.
type HostTest struct {
	Passed  bool   `json:"passed"`
	Summary string `json:"summary"`
	// Log goes to the coder and is never shown.
	Log string `json:"log,omitempty"`
}

// run frames the work of a job. A halt is an outcome and goes in the record;
// the error is for a fault outside the loop, after which the job can be run again.
func (j *Job) run(ctx context.Context, kind Kind, work func(context.Context) error) error {
	j.Record.Kind, j.Record.Protocol, j.Record.Base, j.Record.Started = kind, j.Protocol.Digest, j.Base, time.Now()
	j.enter(Preparing)
	err := j.choose()
	if err == nil {
		err = work(ctx)
	}
	if err != nil && ctx.Err() != nil {
		// Whatever failed, it failed because the run was stopped.
		err = context.Cause(ctx)
	}
	j.Note(j.Environment.Notes()...)
	j.Record.Elapsed, j.Record.Stage = time.Since(j.Record.Started), Done
	if err == nil {
		if !j.Record.AwaitsCI {
			j.Log("task_complete", Details{Tree: j.Record.Tree})
		}
		return nil
	}

	halt, isOutcome := errors.AsType[*Halt](err)
	switch {
	case isOutcome:
		err = nil
	case errors.Is(err, workspace.ErrTooLarge):
		halt, err = BadEnvironment.Halt(err.Error()), nil
	default:
		halt = Internal.Halt(err.Error())
	}
	halt.Reason = j.Redact(halt.Reason)
	j.Record.Halt = halt
	j.Log("halt", Details{Halt: halt})
	return err
}

// choose looks up the mode and the module.
func (j *Job) choose() (err error) {
	if j.mode, err = j.Protocol.Mode(j.Mode); err != nil {
		return BadRequest.Halt(err.Error())
	}
	j.Record.Mode = j.mode.ID
	if j.Module != "" {
		if j.module, err = j.Protocol.Module(j.Module); err != nil {
			return BadRequest.Halt(err.Error())
		}
	}
	return nil
}

func (j *Job) at(commit string) *workspace.Workspace { return j.Repo.At(commit, j.Environment) }

// prepare installs the dependencies first, so that a broken environment costs no tokens.
func (j *Job) prepare(ctx context.Context, validators []*protocol.Validator) error {
	runsCode := func(v *protocol.Validator) bool {
		traits := extensions.TraitsOf(j.implementation(v))
		return traits.RunsCode && (!traits.RunsTests || j.HostTests == nil)
	}
	if !slices.ContainsFunc(validators, runsCode) {
		return nil
	}
	if err := j.at(j.Environment.Trusted).Prepare(ctx); err != nil {
		return NoVerdict.Halt(fmt.Sprintf("the dependencies could not be prepared: %v", err))
	}
	return nil
}

// update changes the record and tells whoever is watching.
func (j *Job) update(line string, change func(*Record)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.Record)
	if j.Progress != nil {
		j.Progress(&j.Record, line)
	}
}

func (j *Job) enter(stage Stage) {
	j.update(string(stage), func(r *Record) { r.Stage = stage })
}

// Note tells the reader something, once.
func (j *Job) Note(notes ...string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, note := range notes {
		if note = j.Redact(note); !slices.Contains(j.Record.Notes, note) {
			j.Record.Notes = append(j.Record.Notes, note)
		}
	}
}
