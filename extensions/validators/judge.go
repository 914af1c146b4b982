package validators

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const (
	partsAtOnce      = 4
	maxFileList      = 8 << 10
	maxJustification = 4000
)

// judge asks a model whether the validator's criteria hold.
type judge struct{}

func (judge) Traits() extensions.Traits { return extensions.Traits{AsksModel: true} }

func (judge) Validate(ctx context.Context, e extensions.Evaluation) (protocol.Result, error) {
	if len(e.Validator.Criteria) == 0 {
		return withoutCriteria(), nil
	}
	return ask(ctx, e, "")
}

func withoutCriteria() protocol.Result {
	return protocol.Result{Severity: protocol.Warn, Justification: "Nothing was judged, since this validator has no criteria. Add some to the protocol."}
}

// material is what every judge of a round is shown. It comes first and holds
// nothing of the validator's, so that the vendor's cache serves all but one of them.
type material struct {
	Task                           extensions.Task
	Decisions, Files, Unread, Diff string
}

// hearing is one validator's judgement of a task or a change.
type hearing struct {
	extensions.Evaluation
	material material
	criteria string
}

// ask puts a question, if the type has one of its own, and the criteria to the model.
func ask(ctx context.Context, e extensions.Evaluation, question string) (protocol.Result, error) {
	criteria, err := render("criteria.txt", struct {
		Question    string
		Validator   *protocol.Validator
		Unavailable []string
	}{question, e.Validator, unavailableTools(e)})
	if err != nil {
		return protocol.Result{}, err
	}
	excerpts, unread := readable(e)
	h := hearing{e, material{Task: e.Task, Unread: clip(strings.Join(unread, "\n"), maxFileList)}, criteria}
	for _, module := range e.Modules {
		h.material.Decisions = strings.TrimSpace(h.material.Decisions + "\n" + module.DecisionsPath)
	}
	result, err := h.hear(ctx, pack(excerpts, partSize), partsAtOnce)
	result.Unread, result.Justification = unread, clip(result.Justification, maxJustification)
	return result, err
}

// hear judges each part of the diff, and halves one that the model has no room for.
func (h hearing) hear(ctx context.Context, parts []part, atOnce int) (protocol.Result, error) {
	if len(parts) > 1 {
		h.material.Files = clip(strings.Join(h.Change.Paths(), "\n"), maxFileList)
	}
	results := make([]protocol.Result, len(parts))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, part := range parts {
		group.Go(func() (err error) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			shown := h.material
			shown.Diff = part.String()
			results[i], err = h.converse(ctx, shown)
			if errors.Is(err, extensions.ErrContextFull) && part.size() > minPartSize {
				results[i], err = h.hear(ctx, pack(part, part.size()*3/5), 1)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return protocol.Result{}, err
	}
	return worst(results), nil
}

// worst joins verdicts: the worst severity, its reasons, and everyone's findings.
func worst(results []protocol.Result) protocol.Result {
	joined := slices.MaxFunc(results, func(a, b protocol.Result) int { return a.Severity.Compare(b.Severity) })
	joined.Findings = nil
	for _, result := range results {
		joined.Findings = append(joined.Findings, result.Findings...)
		joined.ToolAccessMissing = cmp.Or(joined.ToolAccessMissing, result.ToolAccessMissing)
		if result.Severity == joined.Severity && result.Severity != protocol.Pass && !strings.Contains(joined.Justification, result.Justification) {
			joined.Justification += " " + result.Justification
		}
	}
	return joined
}

func unavailableTools(e extensions.Evaluation) (names []string) {
	for _, listed := range e.Validator.ValidatorTools {
		if e.Tools[listed.Name] == nil {
			names = append(names, listed.Name)
		}
	}
	return names
}
