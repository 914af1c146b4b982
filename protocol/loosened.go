package protocol

import (
	"fmt"
	"reflect"
	"slices"
)

// Loosened says, a sentence for each, where after asks less than before. A
// change that cannot be ranked, such as another test command, is listed too.
func Loosened(before, after *Protocol) []string {
	var c comparison
	c.note(weaker(after.Policy, before.Policy), "The disagreement policy goes from %s to %s.", before.Policy, after.Policy)
	c.note(before.InitialMode != after.InitialMode, "The initial mode goes from %q to %q.", before.InitialMode, after.InitialMode)
	c.note(!reflect.DeepEqual(before.Execution.PrepareCommand, after.Execution.PrepareCommand), "The prepare command changes.")
	c.each(missing(before.ProtectedPaths, after.ProtectedPaths), "%q is no longer a protected path.")
	c.each(missing(texts(before.ExclusiveTools...), texts(after.ExclusiveTools...)), "More than one mode may now hold %q.")
	c.constraints("", before.GlobalConstraints, after.GlobalConstraints)
	c.validators(before, after)
	c.modes(before, after)
	c.modules(before, after)
	c.bot(before, after)
	return c
}

type comparison []string

func (c *comparison) note(loosened bool, format string, args ...any) {
	if loosened {
		*c = append(*c, fmt.Sprintf(format, args...))
	}
}

// each writes a sentence for every item, which is the format's last argument.
func (c *comparison) each(items []string, format string, args ...any) {
	for _, item := range items {
		c.note(true, format, append(args, item)...)
	}
}

func missing(items, from []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(from, item) })
}

func weaker(policy, than Policy) bool {
	const voters = 100
	return policy.PassesNeeded(voters) < than.PassesNeeded(voters)
}

func (c *comparison) validators(before, after *Protocol) {
	for _, old := range before.Validators {
		now, err := after.Validator(old.ID)
		if c.note(err != nil, "Validator %q is removed.", old.ID); err != nil {
			continue
		}
		c.note(old.Type != now.Type, "Validator %q changes type from %q to %q.", old.ID, old.Type, now.Type)
		c.note(old.Phase != now.Phase, "Validator %q moves from %s to %s.", old.ID, old.Phase, now.Phase)
		c.note(now.SeverityCap.rank() < old.SeverityCap.rank(), "Validator %q is now capped at %s.", old.ID, now.SeverityCap)
		c.note(old.Tooling != now.Tooling, "The test command or other tooling of validator %q changes.", old.ID)
		c.note(old.Model != now.Model, "Validator %q asks another model.", old.ID)
		c.note(now.JudgesSpec && !old.JudgesSpec, "Validator %q now judges only a task's wording, so reviews leave it out.", old.ID)
		c.note(old.CheckToolAccess && !now.CheckToolAccess, "Validator %q no longer blocks on a criterion that it cannot check.", old.ID)
		c.each(missing(old.Criteria, now.Criteria), "Validator %q drops or rewords the criterion %q.", old.ID)
		c.each(missing(old.toolNames(), now.toolNames()), "Validator %q loses the tool %q.", old.ID)
		c.constraints(fmt.Sprintf(" of validator %q", old.ID), old.Constraints, now.Constraints)
	}
}

func (v *Validator) toolNames() []string {
	return append(mapped(v.ValidatorTools, func(t ValidatorTool) string { return t.Name }), v.Tools...)
}

func (c *comparison) constraints(owner string, before, after []Constraint) {
	for _, old := range before {
		now, err := find("constraint", old.ID, after, func(c Constraint) string { return c.ID })
		if c.note(err != nil, "Constraint %q%s is removed.", old.ID, owner); err != nil {
			continue
		}
		c.note(now.Severity.rank() < old.Severity.rank(), "Constraint %q%s goes from %s to %s.", old.ID, owner, old.Severity, now.Severity)
		c.note(old.Predicate != now.Predicate || old.Params != now.Params, "The predicate or params of constraint %q%s change.", old.ID, owner)
	}
}

func (c *comparison) modes(before, after *Protocol) {
	for _, now := range after.Modes {
		// Any run can ask for a new mode, so it is held against the initial one.
		old, err := before.Mode(now.ID)
		if c.note(err != nil, "Mode %q is new, and is compared with the initial mode.", now.ID); err != nil {
			if old, err = before.Mode(""); err != nil {
				continue
			}
		}
		c.each(missing(texts(now.Tools...), texts(old.Tools...)), "Mode %q gains the grant %q.", now.ID)
		c.each(missing(old.Validators, now.Validators), "Mode %q no longer runs validator %q.", now.ID)
		c.constraints(fmt.Sprintf(" of mode %q", now.ID), old.Constraints, now.Constraints)
		was, is := before.Delivery(old), after.Delivery(&now)
		c.note(is != was && (is == LocalMerge || is == PushBranch && was != LocalMerge), "Mode %q now delivers by %s.", now.ID, is)
	}
}

func (c *comparison) modules(before, after *Protocol) {
	for _, now := range after.Modules {
		old, err := before.Module(now.ID)
		if c.note(err != nil, "Module %q is new, and can replace the scope and the test command.", now.ID); err != nil {
			continue
		}
		c.each(missing(now.Paths, old.Paths), "Module %q widens to %q.", now.ID)
		c.each(missing(old.Paths, now.Paths), "Module %q no longer covers %q.", now.ID)
		c.each(missing(old.Validators, now.Validators), "Module %q no longer runs validator %q.", now.ID)
		c.note(old.Tooling != now.Tooling, "The test command or other tooling of module %q changes.", now.ID)
	}
	for _, old := range before.Modules {
		_, err := after.Module(old.ID)
		c.note(err != nil, "Module %q is removed.", old.ID)
	}
}

func (c *comparison) bot(before, after *Protocol) {
	if old, now := before.ReviewMode(), after.ReviewMode(); old != nil {
		c.note(now == nil || now.ID != old.ID, "Mode %q no longer reviews change requests.", old.ID)
	}
	old, now := before.Metadata.Bot, after.Metadata.Bot
	c.note(old.SecondApprover && !now.SecondApprover, "A second approver is no longer needed.")
	c.note(old.Draft && !now.Draft, "Change requests no longer open as drafts.")
	c.note(now.CIRepair && !old.CIRepair, "The bot now repairs its failed builds unasked.")
	c.each(missing(now.TrustedAuthors, old.TrustedAuthors), "%q becomes a trusted author.")
	c.each(missing(now.CIChecks, old.CIChecks), "The host's check %q now stands in for the tests.")
	c.each(missing(old.CIChecks, now.CIChecks), "The host's check %q is no longer waited for.")

	raised := func(old, now int64) bool { return old > 0 && (now == 0 || now > old) }
	c.note(raised(old.RunTokens, now.RunTokens), "The token budget of a run goes up.")
	c.note(raised(old.DailyTokens, now.DailyTokens), "The daily token budget goes up.")
	c.note(raised(int64(old.RunTimeoutMinutes), int64(now.RunTimeoutMinutes)), "A run may take longer.")
}
