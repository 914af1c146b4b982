// Package validators holds the validator types that ship: the judges, which
// ask a model, and the two that run a repository's tests.
package validators

import (
	"errors"

	"github.com/snodo-bot/snodo-bot/extensions"
)

const qualityType = "quality"

// Register installs every type, and the judge that stands in for unknown ones.
func Register(r *extensions.Registry) error {
	r.Judge = judge{}
	return errors.Join(
		r.Validators.Add(judge{}, "security", "architecture", "conventions", "performance", "testing", "planning", "llm"),
		r.Validators.Add(modeJudge{}, "protocol"),
		r.Validators.Add(acceptance{}, "acceptance"),
		r.Validators.Add(quality{}, qualityType),
		r.Validators.Add(testsProveChange{}, "tests_prove_change"),
	)
}
