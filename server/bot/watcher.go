package bot

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/providers"
)

const (
	// storeEvery paces the dashboard's view of a run.
	storeEvery = 500 * time.Millisecond
	// showAfter spares the host an edit for a stage that is over in a moment.
	showAfter = 2 * time.Second
)

// watcher shows a run's progress, beside the work and never in its way.
type watcher struct {
	x    *execution
	quit chan struct{}
	done sync.WaitGroup

	mu sync.Mutex
	// latest is the record as JSON, if it has changed since it was stored.
	latest []byte
	// seen is the watcher's own copy of the run.
	seen *run
}

func (x *execution) watch(ctx context.Context) *watcher {
	w := &watcher{x: x, quit: make(chan struct{}), seen: x.clone()}
	w.seen.Record = engine.Record{Kind: engine.Kind(x.Kind), Stage: engine.Preparing}
	if x.Kind == kindTask || x.Kind == kindVote || x.Kind == kindReview {
		w.done.Go(func() { w.follow(ctx) })
	}
	return w
}

func (r *run) clone() *run {
	stored := *r.Run
	return &run{&stored, r.request}
}

// observe is the engine's Progress.
func (w *watcher) observe(record *engine.Record, _ string) {
	data, _ := json.Marshal(record) // plain types
	w.mu.Lock()
	defer w.mu.Unlock()
	w.latest = data
}

// store saves what the run has fixed, before any work depends on it.
func (w *watcher) store(ctx context.Context, r *run) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen.request, w.seen.Change, w.seen.Branch, w.seen.Head = r.request, r.Change, r.Branch, r.Head
	return w.x.save(ctx, w.seen)
}

func (w *watcher) follow(ctx context.Context) {
	ticker := time.NewTicker(storeEvery)
	defer ticker.Stop()
	began, shown, shownAt := time.Now(), "", time.Time{}
	for checked := false; ; {
		r := w.refresh(ctx)
		allowance, limited := w.x.host.(providers.Allowance)
		headline := report.Headline(&r.Record)
		if speaks := !r.Unasked || r.Kind == kindTask; speaks && headline != shown && time.Since(shownAt) >= showAfter && (!limited || !allowance.Low()) {
			shown, shownAt = headline, time.Now()
			w.show(ctx, r)
		}
		// The bot's own new commit has no check yet, and a quick review needs no word that it is running.
		if !checked && r.Kind == kindReview && r.Opened != nil && time.Since(began) >= showAfter {
			checked = true
			optional(ctx, "mark the check as running", w.x.publishCheck(ctx, subjectOf(r)))
		}
		select {
		case <-w.quit:
			return
		case <-ticker.C:
		}
	}
}

// refresh stores the record if it has changed, and returns a copy of the run.
func (w *watcher) refresh(ctx context.Context) *run {
	w.mu.Lock()
	defer w.mu.Unlock()
	var record engine.Record
	if w.latest != nil && json.Unmarshal(w.latest, &record) == nil {
		record.Elapsed = time.Since(record.Started)
		w.latest, w.seen.Record, w.seen.Tokens = nil, record, record.Tokens()
		optional(ctx, "store the run's progress", w.x.save(ctx, w.seen))
	}
	return w.seen.clone()
}

func (w *watcher) show(ctx context.Context, r *run) {
	defer w.x.lock(r.Marker)()
	optional(ctx, "show the run's progress", w.x.show(ctx, r, report.Status(&r.Record, w.x.pageOf(r))))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen.CommentID = r.CommentID
}

// stop waits for any edit under way, which would otherwise overwrite the outcome.
func (w *watcher) stop() {
	close(w.quit)
	w.done.Wait()
	w.x.CommentID = w.seen.CommentID
}
