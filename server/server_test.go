package server_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server"
	"github.com/snodo-bot/snodo-bot/server/config"
	"github.com/snodo-bot/snodo-bot/server/store"
	"github.com/snodo-bot/snodo-bot/server/store/storetest"
	"github.com/snodo-bot/snodo-bot/webhook"
)

const (
	patience = 30 * time.Second
	secret   = "the-hook-secret"
)

// forge is a host whose payloads are events in JSON, and the bot that answers them.
type forge struct {
	providers.Connection
	*server.Server
	url    string
	stop   func()
	client *http.Client
	missed []providers.Event
	events chan providers.Event
	swept  chan struct{}

	mu  sync.Mutex
	log bytes.Buffer
}

func sign(body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}

func (*forge) Verify(header http.Header, body []byte) error {
	if header.Get("Signature") != sign(body) {
		return webhook.ErrSignature
	}
	return nil
}

func (*forge) Parse(_ http.Header, body []byte) (event providers.Event, err error) {
	if bytes.HasPrefix(body, []byte("ping")) {
		return event, webhook.Ignored("a ping")
	}
	err = json.Unmarshal(body, &event)
	return event, err
}

// Missed answers with all that it has, however old.
func (f *forge) Missed(context.Context, time.Time, func(string) bool) ([]providers.Event, error) {
	return f.missed, nil
}

func (f *forge) Handle(_ context.Context, event providers.Event) error {
	select {
	case f.events <- event:
	default:
	}
	return nil
}

func (f *forge) Execute(ctx context.Context, run *store.Run) error {
	run.State, run.Outcome, run.Record = store.Done, "passed", engine.Record{Attempts: []engine.Attempt{{Coding: time.Second}}}
	return errors.Join(f.Store.Meter(store.Budget{}).Spend(ctx, "m", extensions.Usage{Input: 7}), f.Store.SaveRun(ctx, run))
}

func (*forge) Abandon(context.Context, *store.Run, string) error { return nil }

func (f *forge) Sweep(context.Context) error {
	close(f.swept)
	return nil
}

func (f *forge) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *forge) options(dir string, environ ...string) server.Options {
	f.events, f.swept = make(chan providers.Event, 10), make(chan struct{})
	return server.Options{
		Environ: append(environ, "SNODO_LISTEN=127.0.0.1:0", "SNODO_DATA_DIR="+dir), Log: f,
		Sandbox: func() (sandbox.Tier, string) { return sandbox.Full, "" },
		Handler: func(*server.Server) (server.Handler, error) { return f, nil },
		Hosts: []config.HostKind{{
			Name: "forge", Required: []config.Key{config.Token, config.WebhookSecret},
			Connect: func(host config.Host) (providers.Connection, webhook.Source, error) {
				f.client = host.HTTP
				return f, f, nil
			},
		}},
	}
}

func (f *forge) serve(t testing.TB, dir string, environ ...string) *forge {
	var err error
	f.Server, err = server.Open(t.Context(), f.options(dir, environ...))
	require.NoError(t, err)
	listener, err := f.Listen()
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- f.Serve(ctx, listener) }()
	f.url, f.stop = "http://"+listener.Addr().String(), sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-served)
		_ = f.Close() // A test may have closed the store.
	})
	t.Cleanup(f.stop)
	status, _ := f.get(t, "/healthz", "")
	require.Equal(t, http.StatusOK, status)
	return f
}

func configured(more ...string) []string {
	return append(more, "SNODO_FORGE_TOKEN=the-host-token", "SNODO_FORGE_WEBHOOK_SECRET="+secret, "SNODO_ALLOW=acme/*")
}

func send(t testing.TB, method, url string, header http.Header, body io.Reader) (int, string) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, body)
	require.NoError(t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func (f *forge) get(t testing.TB, path, token string) (int, string) {
	return send(t, http.MethodGet, f.url+path, http.Header{"Authorization": {"Bearer " + token}}, nil)
}

func (f *forge) deliver(t testing.TB, body string) int {
	status, _ := send(t, http.MethodPost, f.url+"/webhooks/forge", http.Header{"Signature": {sign([]byte(body))}}, strings.NewReader(body))
	return status
}

func (f *forge) handled(t *testing.T) providers.Event {
	select {
	case event := <-f.events:
		return event
	case <-time.After(patience):
		require.FailNow(t, "no event was handled")
		panic("unreachable")
	}
}

func label(key, repo string) providers.Event {
	return providers.Event{Key: key, Kind: providers.Labeled, Label: "snodo", Repo: providers.RepoRef{ID: repo, Path: repo}, At: time.Now()}
}

func payload(event providers.Event) string {
	body, _ := json.Marshal(event)
	return string(body)
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	f := new(forge).serve(t, t.TempDir(), configured()...)
	event := payload(label("one", "acme/app"))
	post := func(path string, body io.Reader) int {
		answer := httptest.NewRecorder()
		f.Echo.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, path, body))
		return answer.Code
	}
	huge := make([]byte, webhook.MaxBody+1)
	assert.Equal(t, http.StatusNotFound, post("/webhooks/other", strings.NewReader(event)))
	assert.Equal(t, http.StatusUnauthorized, post("/webhooks/forge", strings.NewReader(event)))
	assert.Equal(t, http.StatusUnauthorized, post("/webhooks/forge/", bytes.NewReader(huge[1:])))
	assert.Equal(t, http.StatusRequestEntityTooLarge, post("/webhooks/forge", bytes.NewReader(huge)))
	assert.Equal(t, http.StatusRequestEntityTooLarge, post("/webhooks/forge", io.MultiReader(bytes.NewReader(huge))), "of unknown length")
	assert.Equal(t, http.StatusBadRequest, f.deliver(t, "{"))
	assert.Equal(t, http.StatusAccepted, f.deliver(t, event), "the forged one was not stored")
	assert.Equal(t, "forge", f.handled(t).Host)
	assert.Equal(t, http.StatusOK, f.deliver(t, event))
	assert.Equal(t, "ignored: already received", f.Deliveries()[0].Reason)
	<-f.swept

	require.NoError(t, f.Store.Close())
	assert.Equal(t, http.StatusServiceUnavailable, f.deliver(t, payload(label("two", "acme/app"))))
	status, text := f.get(t, "/readyz", "")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.JSONEq(t, `{"ready": false, "database": "unavailable", "sandbox": "full"}`, text)
	assert.Equal(t, http.StatusOK, f.deliver(t, payload(label("three", "stranger/app"))), "it needs no store")
	assert.Equal(t, "ignored: the repository is not in SNODO_ALLOW", f.Deliveries()[0].Reason)
	for range 150 {
		require.Equal(t, http.StatusOK, f.deliver(t, "ping"))
	}
	assert.Len(t, f.Deliveries(), 107, "a flood pushes out only its own kind")
}

func TestMetricsAndLogs(t *testing.T) {
	t.Parallel()
	f := new(forge).serve(t, t.TempDir(), configured("SNODO_ADMIN_TOKEN=the-admin-token")...)
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("RateLimit-Remaining", "42") }))
	defer host.Close()
	response, err := f.client.Get(host.URL)
	require.NoError(t, err)
	response.Body.Close()
	f.deliver(t, payload(label("one", "acme/app")))
	_, err = f.Queue.Start(t.Context(), &store.Run{ID: "first", Kind: "run"})
	require.NoError(t, err)

	status, _ := f.get(t, "/metrics", "the-wrong-token")
	assert.Equal(t, http.StatusUnauthorized, status)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, text := f.get(t, "/metrics", "the-admin-token")
		for _, want := range []string{
			`snodo_runs_total{kind="run",outcome="passed"} 1`, `snodo_tokens_total{model="m",type="input"} 7`,
			`snodo_step_seconds_sum{step="coding"} 1`, `snodo_queue_age_seconds{pool="workers"} 0`,
			`snodo_rate_limit_remaining{host="forge"} 42`, `snodo_deliveries_total{host="forge",status="202"} 1`,
		} {
			assert.Contains(c, text, want+"\n")
		}
	}, patience, 10*time.Millisecond)

	f.Log.Error().Msg("sent the-host-token")
	f.stop()
	for line := range bytes.Lines(f.log.Bytes()) {
		assert.True(t, json.Valid(line), "%s", line)
	}
	for _, want := range []string{`"delivery":"one"`, `"run":"first"`, "sent [redacted]"} {
		assert.Contains(t, f.log.String(), want)
	}
}

func TestCatchingUpActsOnceAndOnNothingOld(t *testing.T) {
	t.Parallel()
	dir, old := t.TempDir(), label("old", "acme/app")
	old.At = old.At.Add(-time.Minute)
	first := (&forge{missed: []providers.Event{old}}).serve(t, dir, configured()...)
	delivered := label("delivered", "acme/app")
	first.deliver(t, payload(delivered))
	assert.Equal(t, "delivered", first.handled(t).Key)
	first.stop()

	byBot := label("by a bot", "acme/app")
	byBot.Actor.Bot = true
	missed := []providers.Event{old, delivered, byBot, label("elsewhere", "stranger/app"), label("a", "acme/app"), label("b", "acme/app")}
	second := (&forge{missed: missed}).serve(t, dir, configured()...)
	for _, want := range []string{"a", "b"} {
		event := second.handled(t)
		assert.Equal(t, want, event.Key)
		assert.True(t, event.Missed)
	}
}

func TestSavedSettingsNeedNoRestart(t *testing.T) {
	storetest.Each(t, func(t *testing.T, where store.Options) {
		environ := []string{"SNODO_DATABASE_URL=" + where.URL, "SNODO_SECRET_KEY=" + where.SecretKey}
		f := new(forge).serve(t, where.Dir, environ...)
		other := f
		if where.URL != "" {
			other = new(forge).serve(t, t.TempDir(), environ...)
		}
		status, _ := f.get(t, "/metrics", "")
		assert.Equal(t, http.StatusUnauthorized, status, "with no admin token, none is right")
		require.ErrorContains(t, f.SaveSettings(t.Context(), map[string]string{"SNODO_WORKERS": "1"}), "cannot be saved")
		require.ErrorContains(t, f.SaveSettings(t.Context(), map[string]string{"SNODO_FORGE_TOKEN": "t"}), "SNODO_FORGE_WEBHOOK_SECRET")
		saved, err := f.Store.Settings(t.Context())
		require.NoError(t, err)
		assert.Empty(t, saved)

		require.NoError(t, f.SaveSettings(t.Context(), map[string]string{"SNODO_FORGE_TOKEN": "saved-token", "SNODO_FORGE_WEBHOOK_SECRET": secret}))
		assert.Equal(t, http.StatusOK, f.deliver(t, "ping"))
		require.Eventually(t, func() bool { return other.deliver(t, "ping") == http.StatusOK }, patience, 20*time.Millisecond)
		assert.Equal(t, "[redacted]", other.Redactor.String("saved-token"))

		f.stop()
		f = new(forge).serve(t, where.Dir, append(environ, "SNODO_FORGE_TOKEN=new-token")...)
		assert.Equal(t, "new-token", f.Live().Config.Hosts[0].Token, "the saved secret completes the host")
	})
}

func TestRefusesToStart(t *testing.T) {
	t.Parallel()
	options := new(forge).options(t.TempDir(), "SNODO_FORGE_TOKEN=t")
	_, err := server.Open(t.Context(), options)
	require.EqualError(t, err, "forge is configured by half: also set SNODO_FORGE_WEBHOOK_SECRET")
	options.Sandbox = func() (sandbox.Tier, string) { return sandbox.None, "an old kernel" }
	_, err = server.Open(t.Context(), options)
	require.ErrorContains(t, err, "Landlock: an old kernel")
}

// sixteen calls a function from 16 goroutines, b.N times in all.
func sixteen(b *testing.B, do func(client *http.Client, i int)) {
	var senders sync.WaitGroup
	b.ResetTimer()
	for sender := range 16 {
		senders.Go(func() {
			client := &http.Client{Transport: &http.Transport{}}
			defer client.CloseIdleConnections()
			for i := sender; i < b.N; i += 16 {
				do(client, i)
			}
		})
	}
	senders.Wait()
	b.StopTimer()
}

func post(b *testing.B, client *http.Client, url, body, signature string, want int) {
	request, _ := http.NewRequest(http.MethodPost, url+"/webhooks/forge", strings.NewReader(body))
	request.Header.Set("Signature", signature)
	if response, err := client.Do(request); assert.NoError(b, err) {
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		assert.Equal(b, want, response.StatusCode)
	}
}

func BenchmarkIgnoredEvents(b *testing.B) {
	body := strings.Repeat("ping ", 2000)
	signature := sign([]byte(body))
	bare := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); sign(body) != r.Header.Get("Signature") {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer bare.Close()
	for name, url := range map[string]string{"bare": bare.URL, "server": new(forge).serve(b, b.TempDir(), configured()...).url} {
		b.Run(name, func(b *testing.B) {
			sixteen(b, func(client *http.Client, _ int) { post(b, client, url, body, signature, http.StatusOK) })
		})
	}
}

func BenchmarkDurableEvents(b *testing.B) {
	b.Run("insert", func(b *testing.B) {
		db, err := sql.Open("sqlite", b.TempDir()+"/db?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
		require.NoError(b, err)
		defer db.Close()
		_, err = db.Exec(`CREATE TABLE events (body TEXT)`)
		for i := 0; err == nil && b.Loop(); i++ {
			_, err = db.Exec(`INSERT INTO events VALUES ($1)`, payload(label(fmt.Sprint(i), "acme/app")))
		}
		require.NoError(b, err)
	})
	b.Run("server", func(b *testing.B) {
		f := new(forge).serve(b, b.TempDir(), configured()...)
		sixteen(b, func(client *http.Client, i int) {
			event := label(fmt.Sprint(i), "acme/app")
			event.Thread.ID = event.Key
			body := payload(event)
			post(b, client, f.url, body, sign([]byte(body)), http.StatusAccepted)
		})
	})
}
