package bench_test

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func neverAnswer(llmtest.Call) llmtest.Reply { return llmtest.Reply{Wait: make(chan struct{})} }

func reaction(t testing.TB) []row {
	const workers = 4
	busy, idle := newWorld(t, project(t, nil), fmt.Sprint("SNODO_WORKERS=", workers)), newWorld(t, project(t, nil))
	busy.Play(neverAnswer)
	for range workers {
		busy.Ask("Keep a worker", newTask())
	}
	await(t, "every worker to be busy", func() bool { return len(busy.Model.Calls()) == workers })
	react := func(w world, then string) func() time.Duration {
		return func() time.Duration {
			issue := w.OpenIssue(stage.Writer, "Change the app", newTask())
			defer idle.Settle()
			defer w.Hear(issue, then)
			w.host.Deliveries()
			return timed(func() {
				w.Label(stage.Writer, issue, providers.Name)
				await(t, "the reaction", func() bool { return w.Reactions(issue) > 0 })
			})
		}
	}
	times := interleave(21, react(busy, ""), react(idle, "Opened"))
	return []row{timeRow("Label to first reaction, with every worker busy", times[0], times[1], 2)}
}

// ignoredEvents sends comments with no command. They cost the most to ignore, since they must be decoded.
func ignoredEvents(t testing.TB) []row {
	const events = 10_000
	w := newWorld(t, project(t, nil))
	issue := w.OpenIssue(stage.Writer, "Change the app", source(1, 20))
	var comment githost.Delivery
	for lines := 1; len(comment.Body) < 10_000; lines++ {
		w.Comment(stage.Writer, issue, source(2, lines))
		deliveries := w.host.Deliveries()
		comment = deliveries[len(deliveries)-1]
	}

	bare := exec.Command(baselineProgram(t, "bare"))
	bare.Env = []string{"SECRET=" + w.host.WebhookSecret}
	output, err := bare.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, bare.Start())
	defer func() { _, _ = bare.Process.Kill(), bare.Wait() }()
	var address string
	_, err = fmt.Fscanln(output, &address)
	require.NoError(t, err)

	flood := func(url string) func() time.Duration {
		return func() time.Duration {
			return post(t, url, slices.Repeat([]githost.Delivery{comment}, events), http.StatusOK)
		}
	}
	times := interleave(7, flood(comment.URL), flood("http://"+address))
	return []row{rateRow("Signed 10 KB events that ask for nothing, 16 connections", events, times[0], times[1], 0.6)}
}

// durableEvents sends real labels, on which the server starts work while more arrive.
func durableEvents(t testing.TB) []row {
	const events = 1000
	sink := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer sink.Close()
	accept := func() time.Duration {
		w := newWorld(t, project(t, nil))
		defer w.Server.Kill()
		w.Play(neverAnswer)
		w.SendWebhooks(sink.URL)
		for range events {
			w.Ask("Change the app", newTask())
		}
		labels := slices.DeleteFunc(w.host.Deliveries(), func(d githost.Delivery) bool { return !bytes.Contains(d.Body, []byte(`"action":"labeled"`)) })
		require.Len(t, labels, events)
		return post(t, w.Server.URL+"/webhooks/github", labels, http.StatusAccepted)
	}
	insert := func() time.Duration {
		db, err := sql.Open("sqlite", t.TempDir()+"/db?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
		require.NoError(t, err)
		defer db.Close()
		_, err = db.Exec(`CREATE TABLE events (body TEXT)`)
		defer func() { require.NoError(t, err) }()
		return timed(func() {
			for i := 0; i < events && err == nil; i++ {
				_, err = db.Exec(`INSERT INTO events VALUES ($1)`, rand.Text())
			}
		})
	}
	times := interleave(5, accept, insert)
	return []row{rateRow("Events that start runs, each durable before its 2xx", events, times[0], times[1], 0.3)}
}

// post sends the deliveries over 16 connections.
func post(t testing.TB, url string, deliveries []githost.Delivery, want int) time.Duration {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	defer client.CloseIdleConnections()
	var senders sync.WaitGroup
	var sent atomic.Int64
	send := func() {
		for i := int(sent.Add(1)); i <= len(deliveries) && !t.Failed(); i = int(sent.Add(1)) {
			request, _ := http.NewRequest(http.MethodPost, url, bytes.NewReader(deliveries[i-1].Body))
			request.Header = deliveries[i-1].Header
			if response, err := client.Do(request); assert.NoError(t, err) {
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
				assert.Equal(t, want, response.StatusCode)
			}
		}
	}
	return timed(func() {
		for range 16 {
			senders.Go(send)
		}
		senders.Wait()
	})
}

func idleServer(t testing.TB) []row {
	const window = 20 * time.Second
	w := newWorld(t, project(t, sources(1300, sourceLines)))
	w.run()
	pid := w.Server.Process.Pid
	before := cpuTime(t, pid)
	time.Sleep(window)
	return []row{
		{work: "Idle server after one run: `RssAnon`", unit: " MiB", result: memory(pid, "RssAnon"), target: 40},
		{work: "The same: share of a core", unit: "%", result: 100 * float64(cpuTime(t, pid)-before) / float64(window), target: 1},
	}
}

func startUp(t testing.TB) []row {
	dir, env := rig.NewRepository(t, project(t, nil)).Dir, rig.Environ(t)
	start := func(program string, args ...string) func() time.Duration {
		return func() time.Duration {
			command := exec.Command(program, args...)
			command.Dir, command.Env = dir, env
			return timed(func() { require.NoError(t, command.Run()) })
		}
	}
	times := interleave(201, start(baselineProgram(t, "empty")), start(rig.Binary(t), "version"), start(rig.Binary(t), "check"))
	return []row{timeRow("`version`", times[1], times[0], 15), timeRow("`check`", times[2], times[0], 15)}
}

func succeed(t testing.TB, dir string, env []string, args ...string) {
	exit := rig.Run(t, dir, env, args...)
	require.Zero(t, exit.Code, "%v: %s%s", args, exit.Stdout, exit.Stderr)
}
