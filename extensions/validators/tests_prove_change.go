package validators

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const notBuilding = "The tests do not build on the base, so they show only that the code is new"

// testsProveChange checks that a change's tests fail without it.
type testsProveChange struct{}

func (testsProveChange) Traits() extensions.Traits { return extensions.Traits{RunsCode: true} }

// Validate makes any trouble a warning. An error cannot be capped, and would
// hold back a change where this validator is meant only to inform.
func (testsProveChange) Validate(ctx context.Context, e extensions.Evaluation) (protocol.Result, error) {
	result, err := prove(ctx, e)
	if err != nil {
		result = unproven("Nothing was proved: %v.", err)
	}
	return result, ctx.Err()
}

func unproven(format string, args ...any) protocol.Result {
	return protocol.Result{Severity: protocol.Warn, Justification: fmt.Sprintf(format, args...)}
}

func prove(ctx context.Context, e extensions.Evaluation) (result protocol.Result, err error) {
	change, err := separate(e)
	switch {
	case err != nil:
		return result, err
	case !change.hasCode:
		return protocol.Result{Severity: protocol.Pass, Skipped: true, Justification: "There is nothing to prove: only docs or tests change."}, nil
	case !change.hasTests && change.strandedTests:
		return unproven(notBuilding + "."), nil
	case !change.hasTests:
		return unproven("The change adds or edits no test."), nil
	}
	suites, err := provingSuites(e)
	if err != nil || len(suites) == 0 {
		return unproven(noCommand), err
	}
	result = unproven("The tests also pass without the change, so they do not prove it.")
	for _, suite := range suites {
		before, err := suite.run(ctx, change.tree)
		switch {
		case err != nil:
			return result, fmt.Errorf("without the change, %w", err)
		case !before.failed():
			continue
		case before.output.neverRan():
			result = unproven(notBuilding+": %s", before.output.headline())
			continue
		}
		if inherited, err := failsAnyway(ctx, e.Base, suite, before, change.addedToTests); err != nil {
			return result, err
		} else if inherited {
			result = unproven("The base fails in the same way without the new tests, so they prove nothing: %s", before.output.headline())
			continue
		}
		after, err := suite.run(ctx, tree{commit: e.Workspace})
		if err != nil || after.failed() {
			return unproven("The tests fail with the change too: %s", after.output.headline()), err
		}
		proof := "The tests fail without the change and pass with it"
		if len(before.output.failures()) > 0 {
			proof += ": " + before.output.headline()
		}
		return protocol.Result{Severity: protocol.Pass, Justification: proof + "."}, nil
	}
	return result, nil
}

// failsAnyway reports whether the failures are the base's own. The base is run
// only when none of them is a test that the change adds.
func failsAnyway(ctx context.Context, base extensions.Workspace, s suite, with testRun, added string) (bool, error) {
	failures := with.output.failures()
	if slices.ContainsFunc(failures, func(name string) bool {
		name = name[strings.LastIndex(name, ":")+1:]
		return name != "" && (strings.Contains(added, " "+name+"(") || strings.Contains(added, "('"+name+"'") || strings.Contains(added, `("`+name+`"`))
	}) {
		return false, nil
	}
	checkout, err := base.Checkout(ctx)
	if err != nil {
		return false, err
	}
	defer checkout.Close()
	without, err := s.once(ctx, checkout)
	switch {
	case err != nil || !without.failed():
		return false, ctx.Err() // a base with no suite to run has no failures
	case len(failures) == 0:
		return without.output.headline() == with.output.headline(), nil
	}
	old := without.output.failures()
	return !slices.ContainsFunc(failures, func(name string) bool { return !slices.Contains(old, name) }), nil
}

// provingSuites is the validator's own command, or else whatever quality would run.
func provingSuites(e extensions.Evaluation) ([]suite, error) {
	own, err := declaredSuite(e.Validator.Tooling)
	if err != nil || own.command != "" {
		return []suite{own}, err
	}
	var gate protocol.Validator
	for _, v := range e.Protocol.Validators {
		if v.Type == qualityType && (gate.ID == "" || slices.Contains(e.Mode.Validators, v.ID) && !slices.Contains(e.Mode.Validators, gate.ID)) {
			gate = v
		}
	}
	general, errDeclared := declaredSuite(gate.Tooling)
	suites, err := suitesFor(e, own.or(general))
	return suites, errors.Join(errDeclared, err)
}
