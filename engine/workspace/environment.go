package workspace

import (
	"fmt"
	"slices"
	"sync"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
)

const maxNotes = 20

// Environment is what one run's commands are given.
type Environment struct {
	// Trusted is the default branch's commit. Only its code builds what runs share.
	Trusted string
	// PrepareCommand replaces the detected command, unless it is nil. Empty or none prepares nothing.
	PrepareCommand *string
	Policy         sandbox.Policy

	resolve  sync.Once
	resolved sandbox.Policy
	invalid  error

	mu    sync.Mutex
	notes []string
}

// Notes are things about the environment that a reader should know.
func (e *Environment) Notes() []string {
	if e == nil {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.notes)
}

func (e *Environment) note(text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.notes) < maxNotes && !slices.Contains(e.notes, text) {
		e.notes = append(e.notes, text)
	}
}

func (e *Environment) policy() (sandbox.Policy, error) {
	e.resolve.Do(func() { e.resolved, e.invalid = e.Policy.Resolve() })
	return e.resolved, e.invalid
}

func refusal(host string) string {
	return fmt.Sprintf("The sandbox refused a connection to %s. To allow it, add %[1]s to SNODO_EGRESS.", host)
}
