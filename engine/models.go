package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// stepMeter counts one step's tokens on their way to the job's budget.
type stepMeter struct {
	budget extensions.Meter
	mu     sync.Mutex
	usage  map[string]extensions.Usage
}

func (m *stepMeter) Allow(ctx context.Context) error {
	if m.budget == nil {
		return nil
	}
	return m.budget.Allow(ctx)
}

func (m *stepMeter) Spend(ctx context.Context, model string, usage extensions.Usage) error {
	m.mu.Lock()
	m.usage[model] = m.usage[model].Plus(usage)
	m.mu.Unlock()
	if m.budget == nil {
		return nil
	}
	return m.budget.Spend(ctx, model, usage)
}

func (m *stepMeter) total() map[string]extensions.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.usage)
}

func (j *Job) count(usage map[string]extensions.Usage) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for model, used := range usage {
		if j.Record.Usage == nil {
			j.Record.Usage = map[string]extensions.Usage{}
		}
		j.Record.Usage[model] = j.Record.Usage[model].Plus(used)
	}
}

// modelName is the model that a request gets. The report says when that is another.
func (j *Job) modelName(role extensions.Role, requested string) string {
	model, substituted := j.Models.Open(role, requested, nil)
	if substituted {
		j.Note(fmt.Sprintf("The model %s is not available here, so %s took its place.", requested, model.Name()))
	}
	return model.Name()
}

// Ask puts one question to the judges' model, once for the same input. The
// callers can do without an answer, so a model that fails gives an empty one.
func (j *Job) Ask(ctx context.Context, instructions, data string) (string, error) {
	if j.SkipJudges {
		return "", nil
	}
	var failure error
	key := Key("ask", j.modelName(extensions.Judging, ""), instructions, data)
	answer, _, err := Step(ctx, j, key, func(meter extensions.Meter) (string, error) {
		model, _ := j.Models.Open(extensions.Judging, "", meter)
		var response extensions.Response
		response, failure = model.Complete(ctx, extensions.Request{
			System: instructions, Messages: []extensions.Message{{Text: data}}, MaxTokens: 1500,
		})
		return strings.TrimSpace(response.Text), failure
	})
	if failure != nil && ctx.Err() == nil {
		return "", nil
	}
	return answer, err
}

// causeOf tells a budget that ran out from the failure that it caused.
func causeOf(err error, otherwise Cause) Cause {
	if errors.Is(err, extensions.ErrOverBudget) {
		return OverBudget
	}
	return otherwise
}
