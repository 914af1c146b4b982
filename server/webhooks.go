package server

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/config"
	"github.com/snodo-bot/snodo-bot/webhook"
)

// Delivery is a webhook that arrived, and what became of it.
type Delivery struct {
	At   time.Time
	Host string
	// Key, Kind and Repo are empty unless the delivery was genuine and readable.
	Key, Repo string
	Kind      providers.EventKind
	// Status is the HTTP answer. Only 202 leads to work.
	Status int
	Reason string
}

// Deliveries returns this node's latest deliveries, newest first.
func (s *Server) Deliveries() []Delivery { return s.deliveries.list() }

func (s *Server) receive(c echo.Context) error {
	live, host := s.Live(), c.Param("host")
	if live.Sources[host] == nil {
		return c.String(http.StatusNotFound, "no host of this name is configured")
	}
	delivery := Delivery{At: time.Now(), Host: host}
	delivery.Status, delivery.Reason = s.admit(c, live, &delivery)
	s.deliveries.add(delivery)
	s.metrics.delivered(delivery)
	return c.String(delivery.Status, delivery.Reason)
}

// admit does no I/O beyond the request unless the delivery asks for something.
func (s *Server) admit(c echo.Context, live *config.Live, delivery *Delivery) (status int, reason string) {
	request := c.Request()
	// A stranger's Content-Length reserves little.
	body := bytes.NewBuffer(make([]byte, 0, min(max(request.ContentLength, 0), 64<<10)+bytes.MinRead))
	var err error
	if request.ContentLength > webhook.MaxBody {
		err = &http.MaxBytesError{}
	} else {
		_, err = body.ReadFrom(http.MaxBytesReader(c.Response().Writer, request.Body, webhook.MaxBody))
	}
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return http.StatusRequestEntityTooLarge, "the body is over 25 MB"
	} else if err != nil {
		return http.StatusBadRequest, "the body could not be read"
	}

	event, err := webhook.Read(live.Sources[delivery.Host], request.Header, body.Bytes())
	event.Host = delivery.Host
	delivery.Key, delivery.Kind, delivery.Repo = event.Key, event.Kind, event.Repo.Path
	switch ignored, ok := errors.AsType[webhook.Ignored](err); {
	case ok:
		return http.StatusOK, "ignored: " + string(ignored)
	case errors.Is(err, webhook.ErrSignature):
		return http.StatusUnauthorized, err.Error()
	case err != nil:
		return http.StatusBadRequest, fmt.Sprintf("%.200s", err)
	case !live.Config.Serves(event.Repo.Path):
		return http.StatusOK, "ignored: the repository is not in SNODO_ALLOW"
	}

	fresh, err := s.Queue.Accept(request.Context(), event)
	switch {
	case err != nil:
		s.Log.Error().Err(err).Str("host", event.Host).Str("delivery", event.Key).Msg("cannot store a delivery")
		return http.StatusServiceUnavailable, "the delivery could not be stored"
	case !fresh:
		return http.StatusOK, "ignored: already received"
	}
	s.logAccepted(event)
	return http.StatusAccepted, "accepted"
}

func (s *Server) logAccepted(event providers.Event) {
	s.Log.Info().Str("host", event.Host).Str("delivery", event.Key).Str("kind", string(event.Kind)).
		Str("repo", event.Repo.Path).Bool("missed", event.Missed).Msg("accepted")
}

// ring keeps the latest deliveries of each status, so that a flood of ignored
// or forged ones does not push out those that led to work.
type ring struct {
	mu       sync.Mutex
	byStatus map[int][]Delivery
}

const ringSize = 100

func (r *ring) add(delivery Delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byStatus == nil {
		r.byStatus = map[int][]Delivery{}
	}
	kept := r.byStatus[delivery.Status]
	r.byStatus[delivery.Status] = append(kept[max(0, len(kept)+1-ringSize):], delivery)
}

func (r *ring) list() (all []Delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, kept := range r.byStatus {
		all = append(all, kept...)
	}
	slices.SortFunc(all, func(a, b Delivery) int { return b.At.Compare(a.At) })
	return all
}
