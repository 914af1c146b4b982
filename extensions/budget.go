package extensions

import (
	"context"
	"errors"
)

// Models opens the models that the operator has made available to a repository.
type Models interface {
	// Open returns the requested model, or the role's default when none is
	// requested or it is not available; substituted reports the latter. With no
	// model configured, the error comes at first use.
	Open(role Role, requested string, meter Meter) (model Model, substituted bool)
}

// Role is what a model is wanted for.
type Role string

// The roles, which may have different default models.
const (
	Judging Role = "judging"
	Coding  Role = "coding"
)

// Meter is told of every model call.
type Meter interface {
	// Allow is asked before a call, and fails with ErrOverBudget.
	Allow(ctx context.Context) error
	Spend(ctx context.Context, model string, usage Usage) error
}

// ErrOverBudget is wrapped by an error that names the budget that ran out.
var ErrOverBudget = errors.New("over budget")

// Usage counts tokens. Cached is the part of Input that a prompt cache served.
type Usage struct {
	Input  int64 `json:"input"`
	Cached int64 `json:"cached"`
	Output int64 `json:"output"`
}

// Total is what counts against a budget.
func (u Usage) Total() int64 { return u.Input + u.Output }

// Plus adds two usages.
func (u Usage) Plus(other Usage) Usage {
	return Usage{u.Input + other.Input, u.Cached + other.Cached, u.Output + other.Output}
}
