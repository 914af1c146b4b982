// Package engine runs the loop: governance, a vote on the task, the coder,
// judgement of the change, recovery and delivery. It knows no host, database
// or server, and no extension by name.
package engine

import "context"

// Steps keeps the results of finished steps, so that none is paid for twice.
//
// A key is a digest of the step's whole input. That one rule gives the verdict
// cache, resumption after a crash, and continuation after a person's answer:
// the loop runs again from the top, and what has not changed is found here.
type Steps interface {
	// Load returns nil for a step that has not finished.
	Load(ctx context.Context, key string) ([]byte, error)
	// Save returns once the result would survive a crash.
	Save(ctx context.Context, key string, result []byte) error
}
