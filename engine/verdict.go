package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// verdict is a result, with the failure behind it if it is an error.
type verdict struct {
	protocol.Result
	failure error
}

func (v verdict) word() string {
	switch {
	case v.Error:
		return "error"
	case v.Skipped:
		return "skipped"
	case v.Severity == protocol.Pass && objects(v.Result):
		return "note"
	}
	return string(v.Severity)
}

// implementation is what runs a declared validator.
func (j *Job) implementation(v *protocol.Validator) extensions.Validator {
	installed, err := j.Registry.Validators.Get("validator type", v.Type)
	if err != nil || len(v.ValidatorTools) > 0 && !extensions.TraitsOf(installed).AsksModel {
		return j.Registry.Judge
	}
	return installed
}

func (j *Job) traits(v *protocol.Validator) extensions.Traits {
	return extensions.TraitsOf(j.implementation(v))
}

// consult gets one validator's verdict. A validator that fails gives an error
// result; the error returned is a fault outside it.
func (j *Job) consult(ctx context.Context, b *ballot, v *protocol.Validator, e extensions.Evaluation) (verdict, error) {
	e.Validator, e.Tools = v, j.tools(v)
	var failure error
	result, reused, err := Step(ctx, j, j.verdictKey(b, e), func(meter extensions.Meter) (result protocol.Result, _ error) {
		own := &stepMeter{budget: meter, usage: map[string]extensions.Usage{}}
		e.Model, _ = j.Models.Open(extensions.Judging, v.Model, own)
		result, failure = contain(func() (protocol.Result, error) { return j.implementation(v).Validate(ctx, e) })
		result.Tokens = (&Record{Usage: own.total()}).Tokens()
		known := slices.Contains([]protocol.Severity{protocol.Pass, protocol.Warn, protocol.Blocker}, result.Severity)
		if failure == nil && (result.Error || !known) {
			failure = fmt.Errorf("no verdict (severity %q): %s", result.Severity, result.Justification)
		}
		return result, failure
	})
	if failure != nil && ctx.Err() == nil {
		result = protocol.Result{Error: true, Justification: failure.Error(), Tests: result.Tests, Tokens: result.Tokens}
		j.redact(&result)
		return verdict{result, failure}, nil
	}
	result.Reused, result.OriginalSeverity = reused, ""
	return verdict{Result: result}, err
}

// verdictKey covers all that a validator is shown. A judge's verdict serves any
// job with the same input; anything else may vary between runs, so its result
// serves only to resume this job.
func (j *Job) verdictKey(b *ballot, e extensions.Evaluation) string {
	traits := j.traits(e.Validator)
	input := []any{
		"verdict", j.Protocol.ID, j.Protocol.Version, e.Validator, e.Phase, e.Modules, e.Task.Quote(), b.baseTree, b.tree,
		j.modelName(extensions.Judging, e.Validator.Model), slices.Sorted(maps.Keys(e.Tools)),
	}
	if !traits.AsksModel {
		input = append(input, j.ID, j.Protocol.Digest)
	}
	if traits.JudgesTask || !traits.AsksModel && !traits.RunsCode {
		input = append(input, e.Mode.ID, e.Protocol.Modes)
	}
	if b.tree == "" && (len(e.Tools) > 0 || !traits.AsksModel) {
		input = append(input, b.commit)
	}
	for _, test := range e.Tests {
		// The output is left out: it holds timings.
		input = append(input, test.ValidatorID, test.Severity, test.Justification)
	}
	return Key(input...)
}

// tools finds what the validator lists. The judge is told of any that is missing.
func (j *Job) tools(v *protocol.Validator) map[string]extensions.Tool {
	names := slices.Clone(v.Tools)
	for _, listed := range v.ValidatorTools {
		names = append(names, listed.Name)
	}
	tools := map[string]extensions.Tool{}
	for _, name := range names {
		if tool, err := j.Registry.Tools.Get("validator tool", name); err == nil {
			tools[name] = tool
		}
	}
	return tools
}

// objects reports whether a validator found fault, whatever its cap made of that.
func objects(result protocol.Result) bool {
	return cmp.Or(result.OriginalSeverity, result.Severity) != protocol.Pass
}

// contain turns an extension's panic into its error, so that other runs go on.
func contain[T any](call func() (T, error)) (value T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it crashed: %v", cause)
		}
	}()
	return call()
}
