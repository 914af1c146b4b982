package githost

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

// deadline is how long a host waits for a webhook's answer.
const deadline = 10 * time.Second

// Delivery is one attempt to deliver a webhook.
type Delivery struct {
	URL    string
	Header http.Header
	Body   []byte
	At     time.Time
	// Status is the answer, or zero if none came.
	Status int
}

// Sender delivers webhooks in the background, in order, and never retries.
// The zero value is ready, and it keeps no goroutine while idle.
type Sender struct {
	mu    sync.Mutex
	queue []Delivery
	log   []Delivery
	idle  chan struct{} // nil while there is nothing to send
}

// Send queues a delivery.
func (s *Sender) Send(url string, header http.Header, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, Delivery{URL: url, Header: header, Body: body, At: time.Now()})
	if s.idle == nil {
		s.idle = make(chan struct{})
		go s.drain()
	}
}

// Wait returns once the queue is empty. The caller must hold no lock that the
// receiver's calls to the host need.
func (s *Sender) Wait() {
	s.mu.Lock()
	idle := s.idle
	s.mu.Unlock()
	if idle != nil {
		<-idle
	}
}

// Deliveries lists the finished attempts, oldest first.
func (s *Sender) Deliveries() []Delivery {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log)
}

func (s *Sender) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 {
		next := s.queue[0]
		s.queue = s.queue[1:]
		s.mu.Unlock()
		next.Status = post(next)
		s.mu.Lock()
		s.log = append(s.log, next)
	}
	close(s.idle)
	s.idle = nil
}

func post(delivery Delivery) int {
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, delivery.URL, bytes.NewReader(delivery.Body))
	if err != nil {
		return 0
	}
	request.Header, request.Close = delivery.Header.Clone(), true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}
