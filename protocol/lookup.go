package protocol

import (
	"cmp"
	"slices"
)

// Mode finds a mode by id; the empty id means the initial mode.
func (p *Protocol) Mode(id string) (*Mode, error) {
	return find("mode", cmp.Or(id, p.InitialMode), p.Modes, func(m Mode) string { return m.ID })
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
	return nil, &UnknownError{Kind: kind, Name: id, Known: mapped(items, idOf)}
}
