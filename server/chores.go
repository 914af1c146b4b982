package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/webhook"
)

const (
	catchUpEvery = 5 * time.Minute
	// overlap allows for a host's clock, and for what its lists show late.
	overlap = 2 * time.Minute
)

func (s *Server) startChores(ctx context.Context, running *sync.WaitGroup) {
	start := func(what string, interval time.Duration, chore func(context.Context) error) {
		running.Go(func() { s.repeat(ctx, what, interval, chore) })
	}
	for _, kind := range s.source.Hosts {
		start("catch up with "+kind.Name, catchUpEvery, func(ctx context.Context) error { return s.catchUp(ctx, kind.Name) })
	}
	start("clear old data", time.Hour, s.clearOld)
	start("trim mirrors and caches", 10*time.Minute, func(context.Context) error {
		return s.Workspaces.Trim(int64(s.Live().Config.DiskGB) << 30)
	})
	if s.Store.Shared() {
		start("read saved settings", 2*time.Second, func(ctx context.Context) error { return s.reload(ctx, nil) })
	}
}

// repeat does a chore now and then at every interval, and sooner after a failure.
func (s *Server) repeat(ctx context.Context, what string, interval time.Duration, chore func(context.Context) error) {
	for wait, retry := time.Duration(0), time.Second; ; {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		err := chore(ctx)
		if err == nil || ctx.Err() != nil {
			wait, retry = interval, time.Second
			continue
		}
		s.Log.Warn().Err(err).Msg("could not " + what)
		wait, retry = retry, min(2*retry, interval)
		if failure, ok := errors.AsType[*providers.ProviderError](err); ok {
			wait = max(wait, min(failure.RetryAfter, interval))
		}
	}
}

// catchUp accepts what happened on a host since the last look. Events that also
// came by webhook, or that another node finds, count once.
func (s *Server) catchUp(ctx context.Context, host string) error {
	live, now := s.Live(), time.Now()
	if live.Connections[host] == nil {
		return nil
	}
	cursor, err := s.Store.Cursor(ctx, host)
	if err != nil {
		return err
	}
	// Hosts give times in whole seconds. Past retention, an event's key is forgotten and it would count twice.
	earliest := slices.MaxFunc([]time.Time{cursor.Began.Truncate(time.Second), s.retainedSince().Add(time.Hour)}, time.Time.Compare)
	since := slices.MaxFunc([]time.Time{cursor.Reached.Add(-overlap), earliest}, time.Time.Compare)
	events, incomplete := live.Connections[host].Missed(ctx, since, live.Config.Serves)
	for _, event := range events {
		event.Host, event.Missed = host, true
		if !event.At.IsZero() && event.At.Before(earliest) || !live.Config.Serves(event.Repo.Path) || webhook.Screen(event) != nil {
			continue
		}
		if fresh, err := s.Queue.Accept(ctx, event); err != nil {
			return err
		} else if fresh {
			s.logAccepted(event)
		}
	}
	if incomplete != nil {
		return incomplete
	}
	return s.Store.Advance(ctx, host, now)
}

func (s *Server) retainedSince() time.Time {
	return time.Now().AddDate(0, 0, -s.Live().Config.RetentionDays)
}

// clearOld does its work on one node each hour.
func (s *Server) clearOld(ctx context.Context) error {
	if first, err := s.Store.Once(ctx, fmt.Sprint("clear/", time.Now().Unix()/3600)); !first {
		return err
	}
	return errors.Join(s.Store.Prune(ctx, s.retainedSince()), s.Queue.Prune(ctx, time.Now().Add(-time.Hour)), s.handler.Sweep(ctx))
}
