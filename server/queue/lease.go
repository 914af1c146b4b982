package queue

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/snodo-bot/snodo-bot/server/store"
)

// watch keeps this node's leases, takes over from dead nodes, and notices what
// other nodes have queued or stopped.
func (q *Queue) watch() {
	ticker := time.NewTicker(min(500*time.Millisecond, q.options.Lease/4))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-q.life.Done():
			return
		}
		ctx, cancel := context.WithTimeout(q.life, q.options.Lease/2)
		if err := errors.Join(q.renew(ctx), q.takeOver(ctx)); err != nil && q.life.Err() == nil {
			q.options.Log.Error().Err(err).Msg("cannot keep leases")
		}
		cancel()
		q.wake()
	}
}

// hold keeps a claim's lease alive until the returned function is called.
func (q *Queue) hold(claim string, cancel context.CancelCauseFunc) func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held[claim] = cancel
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.held, claim)
		cancel(nil)
	}
}

// renew extends this node's leases, and cancels the work that is stopped or no longer its own.
func (q *Queue) renew(ctx context.Context) error {
	q.mu.Lock()
	claims := maps.Clone(q.held)
	q.mu.Unlock()
	if len(claims) == 0 {
		return nil
	}
	standing, err := q.store.Renew(ctx, q.options.Lease, slices.Sorted(maps.Keys(claims))...)
	if err != nil {
		return err
	}
	for _, held := range standing {
		if held.Stop != nil {
			claims[held.Claim](&Stopped{Reason: *held.Stop})
		}
		delete(claims, held.Claim)
	}
	for _, cancel := range claims {
		cancel(ErrHandedOver)
	}
	return nil
}

func (q *Queue) takeOver(ctx context.Context) error {
	workflows, err := q.store.Expire(ctx, q.options.Lease)
	if len(workflows) == 0 || err != nil {
		return err
	}
	q.options.Log.Warn().Strs("workflows", workflows).Msg("resuming the runs of a silent node")
	_, err = dbos.ResumeWorkflows[struct{}](dbos.From(q.dbos, ctx), workflows)
	return err
}

type fenceKey struct{}

func (q *Queue) fenced(ctx context.Context, claim string) context.Context {
	return context.WithValue(store.WithClaim(ctx, claim), fenceKey{}, func(ctx context.Context) error {
		asked := time.Now()
		held, err := q.store.Renew(ctx, q.options.Lease, claim)
		// A node that froze while it waited for the answer has an old one.
		if err == nil && (len(held) == 0 || time.Since(asked) >= q.options.Lease) {
			return store.ErrNotOwner
		}
		return err
	})
}

// Fence fails unless the work behind ctx still belongs to this node, which it
// then does for a whole lease. Outside a Handler's context it allows everything.
func Fence(ctx context.Context) error {
	if fence, ok := ctx.Value(fenceKey{}).(func(context.Context) error); ok {
		return fence(ctx)
	}
	return nil
}

// Fenced puts Fence before every request that may write.
func Fenced(next http.RoundTripper) http.RoundTripper { return fencedTransport{next} }

type fencedTransport struct{ next http.RoundTripper }

func (f fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && request.Method != http.MethodHead {
		if err := Fence(request.Context()); err != nil {
			if request.Body != nil {
				request.Body.Close()
			}
			return nil, err
		}
	}
	return f.next.RoundTrip(request)
}
