package llm

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
)

const (
	// A prefix of fewer bytes saves too little to wait for.
	largePrefix = 8 << 10
	// The vendors keep a cache entry for at least this long.
	cacheLife = 5 * time.Minute
)

// prefixes orders the requests that share a large prefix. A vendor's cache can
// serve it only once a first response has begun, so one request goes ahead and
// the others follow at its first token.
type prefixes struct {
	mu   sync.Mutex
	sent map[[sha256.Size]byte]prefix
}

type prefix struct {
	begun chan struct{}
	at    time.Time
}

// await returns when the request may go. The first call of begun lets the
// others follow, and says whether the vendor has read the prefix.
func (p *prefixes) await(ctx context.Context, model string, request extensions.Request) (begun func(read bool), err error) {
	shared := request
	shared.MaxTokens, shared.Temperature, shared.Messages = 0, nil, nil
	for i, message := range request.Messages {
		if message.Shared {
			shared.Messages = request.Messages[:i+1]
		}
	}
	if shared.Messages == nil || sizeOf(shared) < largePrefix {
		return func(bool) {}, nil
	}
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode([]any{model, shared}); err != nil {
		return nil, err
	}
	key := [sha256.Size]byte(hash.Sum(nil))

	entry, first := p.enter(key)
	if !first {
		select {
		case <-entry.begun:
		case <-ctx.Done():
		}
		return func(bool) {}, ctx.Err()
	}
	var once sync.Once
	return func(read bool) {
		once.Do(func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if !read {
				delete(p.sent, key)
			}
			close(entry.begun)
		})
	}, nil
}

func (p *prefixes) enter(key [sha256.Size]byte) (entry prefix, first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.sent, func(_ [sha256.Size]byte, old prefix) bool { return time.Since(old.at) > cacheLife })
	if entry, ok := p.sent[key]; ok {
		return entry, false
	}
	if p.sent == nil {
		p.sent = map[[sha256.Size]byte]prefix{}
	}
	p.sent[key] = prefix{make(chan struct{}), time.Now()}
	return p.sent[key], true
}
