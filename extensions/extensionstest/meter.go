package extensionstest

import (
	"context"
	"sync"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// Meter adds up what is spent. With a Limit, it allows no call past it.
type Meter struct {
	Limit int64

	mu    sync.Mutex
	spent extensions.Usage
}

// Allow implements extensions.Meter.
func (m *Meter) Allow(context.Context) error {
	if m.Limit > 0 && m.Spent().Total() >= m.Limit {
		return extensions.ErrOverBudget
	}
	return nil
}

// Spend implements extensions.Meter.
func (m *Meter) Spend(_ context.Context, _ string, usage extensions.Usage) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spent = m.spent.Plus(usage)
	return nil
}

// Spent is the sum so far.
func (m *Meter) Spent() extensions.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.spent
}
