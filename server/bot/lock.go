package bot

import "sync"

// locks orders this node's writes to one comment or one check.
type locks struct {
	mu   sync.Mutex
	held map[string]chan struct{}
}

func (l *locks) lock(name string) (unlock func()) {
	l.mu.Lock()
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	before, mine := l.held[name], make(chan struct{})
	l.held[name] = mine
	l.mu.Unlock()
	if before != nil {
		<-before
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.held[name] == mine {
			delete(l.held, name)
		}
		close(mine)
	}
}
