package store

import (
	"context"
	"fmt"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// reviewShare is the percentage of each daily budget that only reviews may use.
const reviewShare = 20

// Budget is what one run may spend, in tokens. Days are those of UTC.
type Budget struct {
	Run, Repo string
	// Review lets the run use the share that is kept for reviews.
	Review                                  bool
	RunTokens, RepoDailyTokens, DailyTokens int64
}

// Meter counts a run's tokens against its budgets, across restarts and nodes.
func (s *Store) Meter(budget Budget) extensions.Meter { return meter{s, budget} }

type meter struct {
	store *Store
	Budget
}

func (m meter) Allow(ctx context.Context) error {
	type spent struct{ all, coding int64 }
	var run int64
	var repo, server spent
	err := m.store.db.QueryRowContext(ctx, `SELECT (SELECT COALESCE(SUM(tokens), 0) FROM spend WHERE run = $1),
		COALESCE(SUM(tokens) FILTER (WHERE repo = $2), 0), COALESCE(SUM(tokens) FILTER (WHERE repo = $2 AND NOT review), 0),
		COALESCE(SUM(tokens), 0), COALESCE(SUM(tokens) FILTER (WHERE NOT review), 0)
		FROM spend WHERE day = $3`, m.Run, m.Repo, day(time.Now())).Scan(&run, &repo.all, &repo.coding, &server.all, &server.coding)
	if err != nil {
		return failure(err)
	}
	if run >= m.RunTokens {
		return fmt.Errorf("%w: this run has used its %d tokens (SNODO_RUN_TOKENS)", extensions.ErrOverBudget, m.RunTokens)
	}
	for _, daily := range []struct {
		spent
		limit        int64
		who, setting string
	}{
		{repo, m.RepoDailyTokens, "this repository", "SNODO_REPO_DAILY_TOKENS"},
		{server, m.DailyTokens, "the server", "SNODO_DAILY_TOKENS"},
	} {
		if daily.all >= daily.limit {
			return fmt.Errorf("%w: %s has used its %d tokens for today (%s), which ends at midnight UTC",
				extensions.ErrOverBudget, daily.who, daily.limit, daily.setting)
		}
		if !m.Review && daily.coding >= daily.limit-daily.limit/100*reviewShare {
			return fmt.Errorf("%w: what %s has left of its %d tokens for today (%s) is kept for reviews until midnight UTC",
				extensions.ErrOverBudget, daily.who, daily.limit, daily.setting)
		}
	}
	return nil
}

func (m meter) Spend(ctx context.Context, model string, usage extensions.Usage) error {
	if m.store.options.Spent != nil {
		m.store.options.Spent(model, usage)
	}
	// Tokens are paid for even if the run was stopped during the call.
	return m.store.exec(context.WithoutCancel(ctx), m.store.relaxed, `INSERT INTO spend (run, day, repo, review, tokens) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (run, day, repo, review) DO UPDATE SET tokens = spend.tokens + excluded.tokens`,
		m.Run, day(time.Now()), m.Repo, m.Review, max(usage.Total(), 0))
}

func day(at time.Time) int64 { return at.Unix() / (24 * 60 * 60) }
