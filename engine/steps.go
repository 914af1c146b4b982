// Package engine runs the loop: governance, a vote on the task, the coder,
// judgement of the change, recovery and delivery. It knows no host, database
// or server, and no extension by name.
package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"

	"github.com/snodo-bot/snodo-bot/extensions"
)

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

// finished is a step's result as it is stored.
type finished[T any] struct {
	Job   string                      `json:"job"`
	Usage map[string]extensions.Usage `json:"usage,omitempty"`
	Value T                           `json:"value"`
}

// Key is the digest of a step's input.
func Key(input ...any) string {
	digest := sha256.New()
	if err := json.NewEncoder(digest).Encode(input); err != nil {
		panic(err) // every input is one of our own plain types
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// Step returns the result stored under the key, or else does the work and
// stores it. A failure is not stored, so the next run tries again. Reused means
// that another job paid for the result.
func Step[T any](ctx context.Context, j *Job, key string, work func(extensions.Meter) (T, error)) (value T, reused bool, err error) {
	stored, found, err := load[T](ctx, j, key)
	if err != nil {
		return value, false, err
	}
	if found {
		if stored.Job == j.ID {
			j.count(stored.Usage)
		}
		return stored.Value, stored.Job != j.ID, nil
	}

	meter := &stepMeter{budget: j.Budget, usage: map[string]extensions.Usage{}}
	value, err = work(meter)
	j.count(meter.total())
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return value, false, err
	}
	j.redact(&value)
	data, err := json.Marshal(finished[T]{j.ID, meter.total(), value})
	if err != nil {
		return value, false, err
	}
	if err := j.Steps.Save(ctx, key, data); err != nil {
		return value, false, err
	}
	// A replay must see the same value, and JSON mends broken UTF-8.
	err = json.Unmarshal(data, &stored)
	return stored.Value, false, err
}

// load treats a result that this build cannot read as a step not yet done.
func load[T any](ctx context.Context, j *Job, key string) (stored finished[T], found bool, err error) {
	data, err := j.Steps.Load(ctx, key)
	if err != nil || json.Unmarshal(data, &stored) != nil {
		return finished[T]{}, false, err
	}
	return stored, true, nil
}

// redact removes secrets from every string in what the pointer leads to.
func (j *Job) redact(pointer any) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch {
		case v.Kind() == reflect.String && v.CanSet():
			v.SetString(j.Redact(v.String()))
		case v.Kind() == reflect.Pointer:
			walk(v.Elem())
		case v.Kind() == reflect.Struct:
			for _, field := range v.Fields() {
				walk(field)
			}
		case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		}
	}
	walk(reflect.ValueOf(pointer))
}
