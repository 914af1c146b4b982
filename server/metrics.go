package server

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/server/store"
)

type metrics struct {
	registry                 *prometheus.Registry
	deliveries, runs, tokens *prometheus.CounterVec
	steps                    *prometheus.HistogramVec
	rateLimit                *prometheus.GaugeVec
	running                  prometheus.Gauge
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &metrics{
		registry:   registry,
		deliveries: counter("snodo_deliveries_total", "Webhooks, by HTTP status.", "host", "status"),
		runs:       counter("snodo_runs_total", "Runs that ended or began to wait.", "kind", "outcome"),
		tokens:     counter("snodo_tokens_total", "Model tokens. Cached ones are part of input.", "model", "type"),
		running:    add.NewGauge(prometheus.GaugeOpts{Name: "snodo_runs_running", Help: "Runs that this node is executing."}),
		steps: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "snodo_step_seconds", Help: "Time taken by the steps of runs.", Buckets: prometheus.ExponentialBuckets(0.05, 3, 11),
		}, []string{"step"}),
		rateLimit: add.NewGaugeVec(prometheus.GaugeOpts{Name: "snodo_rate_limit_remaining", Help: "Calls left, as the host last said."}, []string{"host"}),
	}
}

// handler adds the queue's gauges, which are read from the store at each scrape.
func (m *metrics) handler(s *store.Store) http.Handler {
	for _, pool := range []store.Pool{store.Quick, store.Workers} {
		gauge := func(name, help string, pick func(store.Backlog) float64) {
			options := prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: prometheus.Labels{"pool": string(pool)}}
			promauto.With(m.registry).NewGaugeFunc(options, func() float64 {
				ctx, cancel := context.WithTimeout(context.Background(), time.Second)
				defer cancel()
				if backlog, err := s.Backlog(ctx, pool); err == nil {
					return pick(backlog)
				}
				return math.NaN()
			})
		}
		gauge("snodo_queue_length", "Jobs that wait, on all nodes.", func(b store.Backlog) float64 { return float64(b.Jobs) })
		gauge("snodo_queue_jobs", "Jobs that wait or are being done, on all nodes.", func(b store.Backlog) float64 { return float64(b.Open) })
		gauge("snodo_queue_age_seconds", "Age of the oldest job that waits.", func(b store.Backlog) float64 { return b.Age.Seconds() })
	}
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) delivered(delivery Delivery) {
	m.deliveries.WithLabelValues(delivery.Host, strconv.Itoa(delivery.Status)).Inc()
}

func (m *metrics) spent(model string, usage extensions.Usage) {
	for kind, tokens := range map[string]int64{"input": usage.Input, "cached": usage.Cached, "output": usage.Output} {
		m.tokens.WithLabelValues(model, kind).Add(float64(max(tokens, 0)))
	}
}

// watch reads the rate limit from a host's replies.
func (m *metrics) watch(host string, next http.RoundTripper) http.RoundTripper {
	return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err == nil {
			if left, err := strconv.Atoi(cmp.Or(response.Header.Get("X-RateLimit-Remaining"), response.Header.Get("RateLimit-Remaining"))); err == nil {
				m.rateLimit.WithLabelValues(host).Set(float64(left))
			}
		}
		return response, err
	})
}

// observed counts and logs the runs that a handler ends.
type observed struct {
	Handler
	metrics *metrics
}

func (o observed) Execute(ctx context.Context, run *store.Run) error {
	o.metrics.running.Inc()
	defer o.metrics.running.Dec()
	return o.ended(ctx, run, o.Handler.Execute(ctx, run))
}

func (o observed) Abandon(ctx context.Context, run *store.Run, reason string) error {
	return o.ended(ctx, run, o.Handler.Abandon(ctx, run, reason))
}

func (o observed) ended(ctx context.Context, run *store.Run, err error) error {
	if err != nil {
		return err
	}
	zerolog.Ctx(ctx).Info().Str("repo", run.Repo.Path).Str("kind", run.Kind).Str("outcome", run.Outcome).Int64("tokens", run.Tokens).Msg("run ended")
	o.metrics.runs.WithLabelValues(run.Kind, run.Outcome).Inc()
	took := func(step string, elapsed time.Duration) {
		if elapsed > 0 {
			o.metrics.steps.WithLabelValues(step).Observe(elapsed.Seconds())
		}
	}
	took("run", run.Record.Elapsed)
	if run.Record.Vote != nil {
		took("voting", run.Record.Vote.Elapsed)
	}
	for _, attempt := range run.Record.Attempts {
		took("coding", attempt.Coding)
		took("judging", attempt.Elapsed)
	}
	return nil
}
