// Package predicates holds the predicates that ship.
package predicates

import (
	"errors"
	"fmt"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/project"
	"github.com/snodo-bot/snodo-bot/extensions/secrets"
)

// Register installs them.
func Register(r *extensions.Registry, scanner *secrets.Scanner) error {
	return errors.Join(
		r.Predicates.Add(filesInScope{}, "files_in_scope"),
		r.Predicates.Add(testsExist{}, "tests_exist_for_modified"),
		r.Predicates.Add(noSecrets{scanner}, "no_secrets_in_diff"),
	)
}

// readParams fails before the coder starts too, so a bad setting costs nothing.
func readParams(q extensions.Question, into any, shape string) error {
	if q.Params.Decode(into) != nil {
		return fmt.Errorf("the constraint's params are not valid: %s", shape)
	}
	return nil
}

// answer passes when there are no offences, and otherwise names the first few.
func answer(offences []string, passed, failed string) extensions.Answer {
	const kept = 100
	if len(offences) == 0 {
		return extensions.Answer{Passed: true, Justification: passed}
	}
	return extensions.Answer{Justification: failed + ": " + project.FirstFew(offences), Evidence: offences[:min(len(offences), kept)]}
}
