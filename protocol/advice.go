package protocol

import (
	"path"
	"slices"
	"strings"
)

// advise warns of what loads but is unlikely to do what its author meant.
func (l *loader) advise(p *Protocol, installed Catalog) {
	if len(l.inert) > 0 {
		l.warnings.add(l.inertLine, "these fields load but have no effect in snodo-bot: %s", strings.Join(l.inert, ", "))
	}
	for _, c := range p.constraints() {
		if c.Predicate == "" && c.Expression != "" {
			l.warn(c, "constraint %q has only prose, so nothing checks it; give it a predicate or make it a validator's criterion", c.ID)
		}
	}
	for _, v := range p.Validators {
		for i, tool := range v.ValidatorTools {
			if !slices.Contains(installed.Tools, tool.Name) {
				l.warn(&v.ValidatorTools[i], "the tool %q is not installed, and the judge will be told so", tool.Name)
			}
		}
	}
	l.adviseOnModes(p, installed)
	l.adviseOnPolicy(p)
	l.adviseOnModules(p)
}

func (l *loader) adviseOnModes(p *Protocol, installed Catalog) {
	canCode := false
	for i := range p.Modes {
		mode := &p.Modes[i]
		for j, grant := range mode.Tools {
			if !slices.Contains(knownGrants(), string(grant)) {
				l.warn(&mode.Tools[j], "unknown tool %q grants nothing; the tools are %s", grant, strings.Join(knownGrants(), ", "))
			}
		}
		if mode.Coder != "" && !adopt(&mode.Coder, installed.Coders) {
			l.warn(&mode.Coder, "%v (runs in this mode will halt)", &UnknownError{"coder", mode.Coder, installed.Coders})
		}
		switch {
		case !mode.Holds(GrantEdit):
		case p.voters(mode, PreExecute) == 0:
			l.warn(mode, "mode %q lists no pre_execute validator, so every run in it halts", mode.ID)
		default:
			canCode = true
		}
	}
	// A file that names its initial mode as the review mode means to review only.
	if !canCode && len(p.Modes) > 0 && p.Metadata.Bot.ReviewMode != p.InitialMode {
		l.warn(&p.Modes, "no mode can code: one must hold edit and list a pre_execute validator")
	}
}

func (l *loader) adviseOnPolicy(p *Protocol) {
	var afterwards, tests []*Validator
	for i := range p.Validators {
		v := &p.Validators[i]
		if v.Phase == PostExecute {
			afterwards = append(afterwards, v)
		}
		if v.Type == "quality" {
			tests = append(tests, v)
		}
	}
	if p.Policy == Unanimous && len(afterwards) == 1 {
		l.warn(afterwards[0], "%q is the only post_execute validator, so it decides alone (WF4)", afterwards[0].ID)
	}
	if p.Policy != Unanimous && len(tests) == 1 && tests[0].SeverityCap.rank() < Blocker.rank() {
		l.warn(&tests[0].SeverityCap, "with this cap and the %s policy, a change can pass while its tests fail (WF4)", p.Policy)
	}
	if p.Policy != Quorum {
		return
	}
	if len(p.Validators) < 3 {
		l.warn(&p.Policy, "quorum among fewer than 3 validators is the same as unanimous (WF4)")
	}
	for i := range p.Modes {
		for _, phase := range []Phase{PreExecute, PostExecute} {
			if n := p.voters(&p.Modes[i], phase); n > 0 && n%3 == 0 {
				l.warn(&p.Policy, "quorum is 67%%, so %d of %d %s validators do not carry mode %q; with majority they would", n/3*2, n, phase, p.Modes[i].ID)
			}
		}
	}
}

func (l *loader) adviseOnModules(p *Protocol) {
	folder := func(glob string) string { return path.Clean("/" + strings.TrimRight(glob, "*")) }
	owners := map[string]string{}
	for _, module := range p.Modules {
		for _, glob := range module.Paths {
			owners[folder(glob)] = module.ID
		}
	}
	for _, module := range p.Modules {
		for i, glob := range module.Paths {
			for dir, depth := folder(glob), 0; depth < maxDepth; dir, depth = path.Dir(dir), depth+1 {
				if owner, owned := owners[dir]; owned && owner != module.ID {
					l.warn(&module.Paths[i], "the paths of modules %q and %q overlap", module.ID, owner)
					break
				}
			}
		}
	}
}
