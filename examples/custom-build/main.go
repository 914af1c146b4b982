// Command custom-build is snodo-bot with one more predicate, no_fixup, which
// reads the history as no plugin can.
package main

import (
	"context"
	"strings"

	"github.com/snodo-bot/snodo-bot/cmd"
	"github.com/snodo-bot/snodo-bot/extensions"
)

func main() {
	cmd.Main(func(r *extensions.Registry) error { return r.Predicates.Add(noFixup{}, "no_fixup") })
}

type noFixup struct{}

func (noFixup) Evaluate(ctx context.Context, q extensions.Question) (extensions.Answer, error) {
	if q.Phase == extensions.Governance {
		return extensions.Answer{Passed: true, Justification: "There is no change yet."}, nil
	}
	commits, err := q.Workspace.Log(ctx, 1)
	if err != nil {
		return extensions.Answer{}, err
	}
	if len(commits) > 0 && strings.HasPrefix(commits[0].Subject, "fixup!") {
		return extensions.Answer{Justification: "The head commit is a fixup. Squash it.", Evidence: []string{commits[0].ID}}, nil
	}
	return extensions.Answer{Passed: true, Justification: "The head commit is no fixup."}, nil
}
