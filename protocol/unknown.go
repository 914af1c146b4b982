package protocol

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// UnknownError is a name that matches none of the known ones.
type UnknownError struct {
	Kind, Name string
	Known      []string
}

func (e *UnknownError) Error() string {
	if len(e.Known) == 0 {
		return fmt.Sprintf("unknown %s %q; there are none", e.Kind, e.Name)
	}
	nearest, edits := Nearest(e.Name, e.Known)
	if edits > max(typoEdits, len(e.Name)/2) && len(e.Known) <= 12 {
		return fmt.Sprintf("unknown %s %q; the choices are %s", e.Kind, e.Name, strings.Join(e.Known, ", "))
	}
	return fmt.Sprintf("unknown %s %q; did you mean %q?", e.Kind, e.Name, nearest)
}

// Nearest returns the candidate that is the fewest edits from name.
func Nearest(name string, candidates []string) (nearest string, edits int) {
	// No real name is this long, and the distance costs length times length.
	fold := func(s string) string { return strings.ToLower(s[:min(len(s), 64)]) }
	name, edits = fold(name), -1
	for _, candidate := range candidates {
		if d := levenshtein.ComputeDistance(name, fold(candidate)); edits < 0 || d < edits {
			nearest, edits = candidate, d
		}
	}
	return nearest, edits
}
