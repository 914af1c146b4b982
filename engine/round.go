package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// validatorsAtOnce is above any usual phase, so that its judges run together.
const validatorsAtOnce = 32

// hold runs one round. It fails if a constraint blocks or a validator gives no
// verdict; what a completed vote means is for the caller to say.
func (j *Job) hold(ctx context.Context, b *ballot, round *Round) error {
	defer func(start time.Time) { round.Elapsed = time.Since(start) }(time.Now())
	round.Phase = b.phase
	if round.Subject = Key(b.baseTree, b.tree); b.phase != protocol.PostExecute {
		round.Subject = Key(b.phase, j.mode.ID, j.Task.Quote())
	}
	if err := j.govern(ctx, b, round); err != nil || len(b.voters) == 0 {
		return err
	}
	results, err := j.poll(ctx, b)
	if err != nil {
		return err
	}

	round.Results = make([]protocol.Result, len(results))
	var halt *Halt
	for i, result := range results {
		if j.traits(b.voters[i]).RunsTests {
			round.TestGate = append(round.TestGate, result.ValidatorID)
		}
		if round.Results[i] = result.Result; result.Error && halt == nil {
			halt = causeOf(result.failure, NoVerdict).Halt(result.Justification, result.ValidatorID)
		}
	}
	round.Decision = j.Protocol.Policy.Decide(round.Results, j.signed(round))
	j.logVote(b, round)
	if halt != nil {
		return halt
	}
	return nil
}

// poll asks every voter at once, but those that wait for the tests.
func (j *Job) poll(ctx context.Context, b *ballot) ([]verdict, error) {
	verdicts := make([]verdict, len(b.voters))
	fromHost, hostHasRun := j.HostTests[b.tree]
	testsOnHost := j.HostTests != nil && b.phase == protocol.PostExecute &&
		slices.ContainsFunc(b.voters, func(v *protocol.Validator) bool { return j.traits(v).RunsTests })
	b.awaitsCI = testsOnHost && !hostHasRun

	e := j.evaluation(b)
	start := func(group *errgroup.Group, chosen func(extensions.Traits) bool) {
		for i, v := range b.voters {
			traits, e := j.traits(v), e
			if !chosen(traits) {
				continue
			}
			group.Go(func() (err error) {
				switch {
				case b.awaitsCI && (traits.RunsTests || traits.AfterTests):
					verdicts[i].Result = skipped("Waits for the host's CI.")
				case testsOnHost && traits.RunsTests:
					verdicts[i].Result = fromHost.result()
				case j.SkipJudges && traits.AsksModel:
					verdicts[i].Result = skipped("No model was asked.")
				default:
					verdicts[i], err = j.consult(ctx, b, v, e)
				}
				verdicts[i].ValidatorID = v.ID
				verdicts[i].Result = v.Adjust(verdicts[i].Result)
				j.update(v.ID+": "+verdicts[i].word(), func(*Record) {})
				return err
			})
		}
	}

	var tests, judges errgroup.Group
	judges.SetLimit(validatorsAtOnce)
	start(&tests, func(t extensions.Traits) bool { return t.RunsTests })
	start(&judges, func(t extensions.Traits) bool { return !t.RunsTests && !t.AfterTests })
	err := tests.Wait()
	for i, v := range b.voters {
		if j.traits(v).RunsTests {
			e.Tests = append(e.Tests, verdicts[i].Result)
		}
	}
	if err == nil {
		start(&judges, func(t extensions.Traits) bool { return !t.RunsTests && t.AfterTests })
	}
	return verdicts, cmp.Or(judges.Wait(), err)
}

func skipped(why string) protocol.Result {
	return protocol.Result{Severity: protocol.Pass, Skipped: true, Justification: why}
}

func (t HostTest) result() protocol.Result {
	if t.Passed {
		return protocol.Result{Severity: protocol.Pass, Justification: t.Summary}
	}
	return protocol.Result{Severity: protocol.Blocker, Justification: t.Summary}
}

// signed names the validators whose warnings in this round a person accepted.
func (j *Job) signed(round *Round) (validators []string) {
	for _, warning := range round.Warnings() {
		for _, signature := range j.Signatures {
			if signature.Warning == warning {
				validators = append(validators, warning.Validator)
				j.Record.Signatures = append(j.Record.Signatures, signature)
				j.Log("decision_record_issued", Details{
					Validator: warning.Validator, Outcome: "proceed", Signer: signature.Signer, Text: j.Redact(signature.Reason),
				})
				break
			}
		}
	}
	return validators
}

// halt blames the validators that gave the severity.
func (r *Round) halt(cause Cause, severity protocol.Severity) *Halt {
	halt := cause.Halt("")
	for _, result := range r.Results {
		if result.Severity == severity {
			halt.Reason, halt.By = cmp.Or(halt.Reason, result.Justification), append(halt.By, result.ValidatorID)
		}
	}
	return halt
}
