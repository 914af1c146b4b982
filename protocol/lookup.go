package protocol

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Mode finds a mode by id; the empty id means the initial mode.
func (p *Protocol) Mode(id string) (*Mode, error) {
	if id == "" {
		id = p.InitialMode
	}
	return find("mode", id, p.Modes, func(m Mode) string { return m.ID })
}

// Module finds a module by id.
func (p *Protocol) Module(id string) (*Module, error) {
	return find("module", id, p.Modules, func(m Module) string { return m.ID })
}

// Validator finds a validator by id.
func (p *Protocol) Validator(id string) (*Validator, error) {
	return find("validator", id, p.Validators, func(v Validator) string { return v.ID })
}

// ReviewMode is the mode whose gate reviews change requests, or nil.
func (p *Protocol) ReviewMode() *Mode {
	named := p.Metadata.Bot.ReviewMode
	for i := range p.Modes {
		if mode := &p.Modes[i]; mode.ID == named || named == "" && mode.Holds(GrantReview) {
			return mode
		}
	}
	return nil
}

// Delivery is how a mode's work is delivered: its own setting, or else the protocol's.
func (p *Protocol) Delivery(mode *Mode) Delivery {
	delivery, autoMerge := mode.Delivery, mode.AutoMerge
	if delivery == NoDelivery && autoMerge == nil {
		delivery, autoMerge = p.Execution.Delivery, p.Execution.AutoMerge
	}
	if autoMerge != nil && *autoMerge {
		return LocalMerge
	}
	return delivery
}

// RecoveryDepth is how many fix attempts may follow a mode's first attempt.
func (p *Protocol) RecoveryDepth(mode *Mode) int {
	depth := p.Execution.MaxRecoveryDepth
	if mode.MaxRecoveryDepth != nil {
		depth = *mode.MaxRecoveryDepth
	}
	return min(depth, p.Execution.MaxTotalFixAttempts)
}

func find[T any](kind, id string, items []T, idOf func(T) string) (*T, error) {
	if i := slices.IndexFunc(items, func(item T) bool { return idOf(item) == id }); i >= 0 {
		return &items[i], nil
	}
	known := make([]string, len(items))
	for i, item := range items {
		known[i] = idOf(item)
	}
	return nil, &UnknownError{Kind: kind, Name: id, Known: known}
}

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
