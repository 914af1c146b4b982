package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/project"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// maxShownDiff bounds the diff that a record keeps for people to read.
const maxShownDiff = 64 << 10

// ballot is what one round decides on, and who decides.
type ballot struct {
	phase       protocol.Phase
	voters      []*protocol.Validator
	constraints []protocol.Constraint
	modules     []*protocol.Module

	commit, tree, baseTree string
	change                 extensions.Change
	// byCoder is the part of the change that this run's coder made.
	byCoder extensions.Change
	// awaitsCI means that the vote is provisional until the host's CI has run.
	awaitsCI bool
}

func (j *Job) taskBallot(phase protocol.Phase) *ballot {
	modules := j.modules(nil)
	return &ballot{phase: phase, modules: modules, voters: j.voters(j.mode, modules, phase), commit: j.Head}
}

// changeBallot also describes the change in the record's last attempt.
func (j *Job) changeBallot(ctx context.Context, commit string) (b *ballot, err error) {
	b = &ballot{phase: protocol.PostExecute, commit: commit}
	if b.tree, err = j.Repo.Tree(commit); err != nil {
		return nil, err
	}
	if b.baseTree, err = j.Repo.Tree(j.Base); err != nil {
		return nil, err
	}
	if b.change, err = j.Repo.Diff(ctx, j.Base, commit); err != nil {
		return nil, err
	}
	b.modules = j.modules(b.change.Paths())

	attempt, diff := j.Record.Last(), b.change.String()
	if len(diff) > maxShownDiff {
		diff = diff[:strings.LastIndexByte(diff[:maxShownDiff], '\n')+1] + "[the rest of the diff is left out]\n"
	}
	attempt.Tree, attempt.Files, attempt.Diff = b.tree, b.change.Paths(), j.Redact(diff)
	attempt.Concerns = project.Concerns(b.change, j.testCommands())
	j.Record.Commit, j.Record.Tree = commit, b.tree
	j.enter(Judging)
	return b, nil
}

// testCommands is every command that could judge a change, as one script.
func (j *Job) testCommands() string {
	commands := project.TestCommand(j.at(j.Environment.Trusted))
	for _, v := range j.Protocol.Validators {
		commands += "\n" + project.DeclaredTestCommand(v.Tooling)
	}
	for _, module := range j.Protocol.Modules {
		commands += "\n" + project.DeclaredTestCommand(module.Tooling)
	}
	return strings.TrimSpace(commands)
}

// modules is the one that the task names and those that hold the paths, so that naming one skips no other's tests.
func (j *Job) modules(paths []string) (modules []*protocol.Module) {
	for i := range j.Protocol.Modules {
		module := &j.Protocol.Modules[i]
		if module == j.module || slices.ContainsFunc(paths, func(path string) bool { return protocol.Covers(module.Paths, path) }) {
			modules = append(modules, module)
		}
	}
	return modules
}

// voters is a mode's validators of the given phases. A module can only add to them.
func (j *Job) voters(mode *protocol.Mode, modules []*protocol.Module, phases ...protocol.Phase) (voters []*protocol.Validator) {
	ids := mode.Validators
	for _, module := range modules {
		ids = slices.Concat(ids, module.Validators)
	}
	for _, id := range ids {
		// The loader has checked every id.
		if v, _ := j.Protocol.Validator(id); slices.Contains(phases, v.Phase) && !slices.Contains(voters, v) {
			voters = append(voters, v)
		}
	}
	return voters
}

// gate is who reviews a change: the running mode's validators and those that
// judge the initial mode's work, less those that judge a task's wording.
func (j *Job) gate(modules []*protocol.Module) (gate []*protocol.Validator) {
	initial, _ := j.Protocol.Mode("")
	for _, v := range slices.Concat(
		j.voters(j.mode, modules, protocol.PreExecute, protocol.PostExecute),
		j.voters(initial, nil, protocol.PostExecute),
	) {
		if !v.JudgesSpec && !j.traits(v).JudgesTask && !slices.Contains(gate, v) {
			gate = append(gate, v)
		}
	}
	return gate
}

// constraints gathers the three levels.
func (j *Job) constraints(validators []*protocol.Validator) []protocol.Constraint {
	constraints := slices.Concat(j.Protocol.GlobalConstraints, j.mode.Constraints)
	for _, v := range validators {
		constraints = append(constraints, v.Constraints...)
	}
	return constraints
}

// rules puts in words what the change will be held to.
func (j *Job) rules() (rules []string) {
	if j.module != nil {
		rules = append(rules, fmt.Sprintf("The task belongs to module %s: %s.", j.module.ID, strings.Join(j.module.Paths, ", ")))
	}
	if paths := j.Protocol.ProtectedPaths; len(paths) > 0 {
		rules = append(rules, "Leave these unchanged: "+strings.Join(paths, ", ")+".")
	}
	rules = append(rules, "Leave .snodo/ and the CI configuration unchanged.")
	for _, constraint := range j.constraints(j.voters(j.mode, j.modules(nil), protocol.PreExecute, protocol.PostExecute)) {
		if rule := constraint.Description; constraint.Params == "" || constraint.Params == "{}" {
			rules = append(rules, rule)
		} else {
			rules = append(rules, rule+" "+string(constraint.Params))
		}
	}
	return rules
}
