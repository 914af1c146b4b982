package engine

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// checkAmendment looks at a reviewed change to the protocol itself. The old
// protocol judges the change; the new one only has to load, and the reader is
// told what it gives up.
func (j *Job) checkAmendment(b *ballot) []ConstraintResult {
	if j.Record.Kind != Review || !slices.Contains(b.change.Paths(), protocol.Path) {
		return nil
	}
	data, err := fs.ReadFile(j.at(b.commit), protocol.Path)
	if errors.Is(err, fs.ErrNotExist) {
		j.Record.Last().Loosened = []string{"The protocol is deleted."}
		return nil
	}
	var amended *protocol.Protocol
	if err == nil {
		amended, _, err = protocol.Load(protocol.Path, data, j.Registry.Catalog())
	}
	answer := extensions.Answer{Passed: err == nil, Justification: "The new protocol loads."}
	if err != nil {
		answer.Justification = "The new protocol does not load: " + err.Error()
	} else {
		j.Record.Last().Loosened = protocol.Loosened(j.Protocol, amended)
	}
	return []ConstraintResult{{"protocol_loads", protocol.Blocker, answer}}
}
