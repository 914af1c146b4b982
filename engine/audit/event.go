// Package audit keeps the hash-chained log of what the loop did, in Snodo's
// format, and signs receipts for the commits that it judged.
package audit

import (
	"encoding/json"
	"time"
)

// Event is something that happened in a run, before it has a place in a chain.
type Event struct {
	Type string    `json:"type"`
	At   time.Time `json:"at"`
	// Data is a JSON object.
	Data json.RawMessage `json:"data"`
}
