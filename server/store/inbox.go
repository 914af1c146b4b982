package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
)

// inbox gathers the events that arrive during one commit, to share the next.
type inbox struct {
	sync.Mutex
	waiting    []*arrival
	committing bool
}

type arrival struct {
	event providers.Event
	body  []byte
	fresh bool
	done  chan error
}

// AddEvent makes a job of an event, unless its host and key were seen before.
// The job is on disk when it returns.
func (s *Store) AddEvent(ctx context.Context, event providers.Event) (fresh bool, err error) {
	body, err := json.Marshal(event)
	if err != nil || event.Key == "" {
		return false, cmp.Or(err, errors.New("the event has no key"))
	}
	mine := &arrival{event: event, body: body, done: make(chan error, 1)}
	s.inbox.Lock()
	s.inbox.waiting = append(s.inbox.waiting, mine)
	if !s.inbox.committing {
		s.inbox.committing = true
		go s.drainInbox()
	}
	s.inbox.Unlock()
	select {
	case err := <-mine.done:
		return mine.fresh && err == nil, err
	case <-ctx.Done():
		return false, failure(ctx.Err())
	}
}

func (s *Store) drainInbox() {
	for {
		s.inbox.Lock()
		batch := s.inbox.waiting
		s.inbox.waiting, s.inbox.committing = nil, len(batch) > 0
		s.inbox.Unlock()
		if len(batch) == 0 {
			return
		}
		err := s.addEvents(batch)
		for _, a := range batch {
			a.done <- err
		}
	}
}

func (s *Store) addEvents(batch []*arrival) error {
	// Hosts wait ten seconds for their answer.
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Second)
	defer cancel()
	return s.write(ctx, s.db, func(t *transaction) {
		for _, a := range batch {
			// What a partial event turns out to be may well have the same key.
			name := "event/" + a.event.Host + "/" + a.event.Key
			if a.event.Partial {
				name += "/partial"
			}
			if a.fresh = t.mark(name); a.fresh {
				repo := a.event.Host + "/" + a.event.Repo.ID
				t.exec(`INSERT INTO jobs (pool, repo, lane, created, event) VALUES ($1, $2, $3, $4, $5)`,
					Quick, repo, "event/"+repo+"/"+cmp.Or(threadKey(a.event.Thread), a.event.Head), time.Now().UnixMilli(), a.body)
			}
		}
	})
}
