package bot

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/store"
)

// sweepWindow is beyond the longest branch_ttl_days.
const sweepWindow = 45 * 24 * time.Hour

// Sweep deletes the bot's abandoned branches, and looks again at the CI that runs wait for.
func (b *Bot) Sweep(ctx context.Context) error {
	filter := store.Filter{Limit: 200}
	for {
		page, err := b.Store.Runs(ctx, filter)
		if err != nil || len(page) == 0 || time.Since(page[0].Created) > sweepWindow {
			return err
		}
		for _, stored := range page {
			optional(ctx, "sweep run "+stored.ID, b.sweep(ctx, stored))
		}
		filter.Before = page[len(page)-1].ID
	}
}

func (b *Bot) sweep(ctx context.Context, stored *store.Run) error {
	r, err := decode(stored)
	if err != nil || r.Head == "" || !b.Live().Config.Serves(r.Repo.Path) {
		return err
	}
	awaitsCI := r.waits() && r.Record.AwaitsCI
	ownBranch := r.Kind == kindTask && r.State == store.Done && r.Record.Delivery != nil && !r.Record.Delivery.Added && (!r.Thread.Change || r.Change != r.Thread.ID)
	if !awaitsCI && (!ownBranch || r.Swept || time.Since(r.Updated) < time.Duration(r.Terms.BranchTTLDays)*24*time.Hour) {
		return nil
	}
	at, err := b.visit(ctx, r.Host, r.Repo)
	if err != nil {
		return err
	}
	if awaitsCI {
		return at.lookAtCI(ctx, r)
	}
	return at.deleteBranch(ctx, r)
}

func (s *site) deleteBranch(ctx context.Context, r *run) error {
	open, err := s.host.OpenChangeRequests(ctx, providers.AnyHead)
	uses := func(change providers.ChangeRequest) bool { return change.Branch == r.Branch || change.Base == r.Branch }
	if err != nil || slices.ContainsFunc(open, uses) {
		return err
	}
	repository, err := s.host.Describe(ctx)
	if err != nil {
		return err
	}
	repo, err := s.mirror(ctx, repository)
	if err != nil {
		return err
	}
	defer repo.Close()
	// The branch goes only if its tip is still the bot's commit.
	if err := repo.Push(ctx, "", heads+r.Branch, r.Head); err != nil && !errors.Is(err, workspace.ErrMoved) {
		return err
	}
	r.Swept = true
	return s.save(ctx, r)
}
