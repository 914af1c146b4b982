package queue_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/queue"
	"github.com/snodo-bot/snodo-bot/server/store"
	"github.com/snodo-bot/snodo-bot/server/store/storetest"
)

// relay starts a run for each event, as the bot does.
type relay struct {
	queue   *queue.Queue
	store   *store.Store
	execute func(*store.Run) error
}

func (r relay) Handle(ctx context.Context, event providers.Event) error {
	_, err := r.queue.Start(ctx, &store.Run{ID: event.Key, Repo: event.Repo, Thread: event.Thread})
	return err
}

func (r relay) Execute(ctx context.Context, run *store.Run) error {
	if err := r.execute(run); err != nil {
		return err
	}
	run.State = store.Done
	return r.store.SaveRun(ctx, run)
}

func (relay) Abandon(_ context.Context, _ *store.Run, reason string) error { panic(reason) }

func launchRelay(t testing.TB, options store.Options, execute func(*store.Run) error) *queue.Queue {
	s := storetest.Open(t, options)
	q := queue.New(s, queue.Options{Workers: 4})
	require.NoError(t, q.Launch(relay{q, s, execute}))
	t.Cleanup(func() { assert.NoError(t, q.Close(context.Background())) })
	return q
}

func TestThreeNodesDoEachRunOnceAndInOrder(t *testing.T) {
	t.Parallel()
	const repos, each = 30, 4
	options, done := storetest.Postgres(t), make(chan struct{}, 2*repos*each)
	var mu sync.Mutex
	random, order := rand.New(rand.NewPCG(1, 2)), map[string][]string{}
	var nodes []*queue.Queue
	for range 3 {
		options.Dir = t.TempDir()
		nodes = append(nodes, launchRelay(t, options, func(run *store.Run) error {
			mu.Lock()
			defer mu.Unlock()
			if random.IntN(10) == 0 {
				return failure(providers.Unavailable, 0)
			}
			order[run.Repo.ID] = append(order[run.Repo.ID], run.ID)
			done <- struct{}{}
			return nil
		}))
	}
	want := map[string][]string{}
	for i := range repos * each {
		event := providers.Event{Key: fmt.Sprint(i), Repo: providers.RepoRef{ID: fmt.Sprint(i / each)}, Thread: providers.Thread{ID: "1"}}
		want[event.Repo.ID] = append(want[event.Repo.ID], event.Key)
		for _, node := range []*queue.Queue{nodes[i%3], nodes[(i+1)%3]} {
			_, err := node.Accept(t.Context(), event)
			require.NoError(t, err)
		}
	}
	for range repos * each {
		receive(t, done)
	}
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, want, order)
}

func BenchmarkEventToRun(b *testing.B) {
	executing := make(chan struct{})
	q := launchRelay(b, store.Options{Dir: b.TempDir()}, func(*store.Run) error {
		executing <- struct{}{}
		return nil
	})
	for i := 0; b.Loop(); i++ {
		_, err := q.Accept(b.Context(), providers.Event{Key: fmt.Sprint(i), Thread: providers.Thread{ID: fmt.Sprint(i)}})
		require.NoError(b, err)
		<-executing
	}
}
