package protocol

import (
	"regexp"
	"slices"
	"strings"
)

// checkRules reports what makes a protocol ill formed. A required value that is
// still blank has had its error, so the rules pass over it.
func (l *loader) checkRules(p *Protocol, installed Catalog) {
	unique(l, "mode_id", p.Modes, func(m *Mode) *string { return &m.ID })
	unique(l, "validator_id", p.Validators, func(v *Validator) *string { return &v.ID })
	unique(l, "module_id", p.Modules, func(m *Module) *string { return &m.ID })
	unique(l, "role_id", p.Roles, func(r *Role) *string { return &r.ID })
	unique(l, "constraint_id", p.constraints(), func(c **Constraint) *string { return &(*c).ID })
	l.checkExclusiveTools(p)
	l.checkReferences(p)

	for i := range p.Validators {
		l.checkValidator(&p.Validators[i], installed)
	}
	for _, c := range p.constraints() {
		switch {
		case c.Predicate == "" && c.Expression == "":
			l.fail(c, "constraint %q needs a predicate or an expression (WF5)", c.ID)
		case c.Predicate != "" && !adopt(&c.Predicate, installed.Predicates):
			l.fail(&c.Predicate, "%v (WF5)%s", &UnknownError{"predicate", c.Predicate, installed.Predicates}, installed.failures())
		}
	}
	if p.Policy == Majority && len(p.Validators) == 1 {
		l.fail(&p.Policy, "the majority policy needs at least 2 validators (WF4)")
	}
	l.checkDelivery(p.Execution.Delivery, &p.Execution.AutoMerge)
	for i := range p.Modes {
		mode := &p.Modes[i]
		l.checkDelivery(mode.Delivery, &mode.AutoMerge)
		mode.Validators = once(mode.Validators) // no validator has two votes
		if mode.Holds(GrantDispatch) && p.voters(mode, PreExecute) == 0 {
			l.fail(mode, "mode %q holds dispatch, so it must list a pre_execute validator (WF3)", mode.ID)
		}
	}
	if _, err := regexp.Compile(p.Metadata.Bot.TitlePattern); err != nil {
		l.fail(&p.Metadata.Bot.TitlePattern, "title_pattern is not a regular expression: %v", err)
	}
}

func unique[T any](l *loader, key string, items []T, idOf func(*T) *string) {
	first := map[string]int{}
	for i := range items {
		id := idOf(&items[i])
		if line, taken := first[*id]; !taken {
			first[*id] = l.lines[id]
		} else if *id != "" {
			l.fail(id, "%s %q is already used on line %d", key, *id, line)
		}
	}
}

func (l *loader) checkExclusiveTools(p *Protocol) {
	p.ExclusiveTools = append(p.ExclusiveTools, GrantApprove, GrantMerge)
	slices.Sort(p.ExclusiveTools)
	p.ExclusiveTools = slices.Compact(p.ExclusiveTools)

	holders := map[Grant]string{}
	for _, mode := range p.Modes {
		for i, grant := range mode.Tools {
			if holder, held := holders[grant]; held {
				l.fail(&mode.Tools[i], "%q may be granted only once, and mode %q already holds it (WF1)", grant, holder)
			} else if _, exclusive := slices.BinarySearch(p.ExclusiveTools, grant); exclusive {
				holders[grant] = mode.ID
			}
		}
	}
}

func (l *loader) checkReferences(p *Protocol) {
	refer := func(kind string, name *string, known []string) {
		if *name != "" && len(known) > 0 && len(l.errors) <= maxProblems && !slices.Contains(known, *name) {
			l.fail(name, "%v", &UnknownError{kind, *name, known})
		}
	}
	modes := mapped(p.Modes, func(m Mode) string { return m.ID })
	refer("mode", &p.InitialMode, modes)
	refer("mode", &p.Metadata.Bot.ReviewMode, modes)

	var lists [][]string
	for _, mode := range p.Modes {
		lists = append(lists, mode.Validators)
	}
	for _, module := range p.Modules {
		lists = append(lists, module.Validators)
	}
	validators := mapped(p.Validators, func(v Validator) string { return v.ID })
	for _, list := range lists {
		for i := range list {
			if refer("validator", &list[i], validators); list[i] == "" {
				l.fail(&list[i], "an entry of validators must be a validator_id")
			}
		}
	}
}

func (l *loader) checkValidator(v *Validator, installed Catalog) {
	if v.Scope == "wave" && v.Phase != PreExecute {
		l.fail(&v.Scope, "scope wave is valid only with evaluation_phase pre_execute")
	}
	if v.Type == "" || adopt(&v.Type, installed.ValidatorTypes) {
		return
	}
	switch unknown := (&UnknownError{"validator_type", v.Type, installed.ValidatorTypes}); {
	case len(installed.FailedPlugins) > 0:
		l.fail(&v.Type, "%v%s", unknown, installed.failures())
	case len(v.Criteria) == 0:
		l.fail(&v.Type, "%v (with criteria it would run as a generic judge)", unknown)
	default:
		l.warn(&v.Type, "%v (it runs as a generic judge)", unknown)
	}
}

func (l *loader) checkDelivery(delivery Delivery, autoMerge **bool) {
	if delivery != NoDelivery && *autoMerge != nil {
		l.fail(autoMerge, "delivery and auto_merge are both set; remove auto_merge")
	}
}

// once drops repeats and keeps the order.
func once[T comparable](items []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(items, func(item T) (repeated bool) {
		repeated, seen[item] = seen[item], true
		return repeated
	})
}

// adopt reports whether name is known in any letter case, and gives it the known spelling.
func adopt(name *string, known []string) bool {
	i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, *name) })
	if i >= 0 && !slices.Contains(known, *name) {
		*name = known[i]
	}
	return i >= 0
}

func (c Catalog) failures() string {
	if len(c.FailedPlugins) == 0 {
		return ""
	}
	return " (it may belong to a plugin that failed to load: " + strings.Join(c.FailedPlugins, ", ") + ")"
}

// constraints lists those of all three levels.
func (p *Protocol) constraints() (all []*Constraint) {
	add := func(list []Constraint) {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	add(p.GlobalConstraints)
	for _, mode := range p.Modes {
		add(mode.Constraints)
	}
	for _, v := range p.Validators {
		add(v.Constraints)
	}
	return all
}

// voters counts the mode's validators of one phase.
func (p *Protocol) voters(mode *Mode, phase Phase) (n int) {
	listed := slices.Sorted(slices.Values(mode.Validators))
	for i := range p.Validators {
		if _, votes := slices.BinarySearch(listed, p.Validators[i].ID); votes && p.Validators[i].Phase == phase {
			n++
		}
	}
	return n
}
