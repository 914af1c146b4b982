package queue_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/queue"
	"github.com/snodo-bot/snodo-bot/server/store"
	"github.com/snodo-bot/snodo-bot/server/store/storetest"
)

// childOptions make the test binary a node in a process of its own.
type childOptions struct {
	Dir, URL, SecretKey string
	Lease               time.Duration
	// Run is started, and Event accepted.
	Run, Event string
	// Host gets a POST from the run for each line on standard input.
	Host string
}

func TestMain(m *testing.M) {
	var options childOptions
	if json.Unmarshal([]byte(os.Getenv("QUEUE_TEST_NODE")), &options) != nil {
		os.Exit(m.Run())
	}
	fmt.Println(options.serve(context.Background()))
	os.Exit(1)
}

func (c childOptions) serve(ctx context.Context) error {
	s, err := store.Open(ctx, store.Options{Dir: c.Dir, URL: c.URL, SecretKey: c.SecretKey})
	if err != nil {
		return err
	}
	q := queue.New(s, queue.Options{Workers: 1, Lease: c.Lease})
	if c.Event != "" {
		_, err = q.Accept(ctx, providers.Event{Key: c.Event})
	} else {
		_, err = q.Start(ctx, &store.Run{ID: c.Run, Thread: providers.Thread{ID: c.Run}})
	}
	if err == nil {
		err = q.Launch(c)
	}
	if err == nil {
		time.Sleep(10 * patience) // The test kills it long before.
	}
	return err
}

func (c childOptions) Handle(ctx context.Context, event providers.Event) error {
	fmt.Println("handle", event.Key)
	<-ctx.Done()
	return ctx.Err()
}

func (c childOptions) Execute(ctx context.Context, run *store.Run) error {
	fmt.Println("execute", run.ID)
	client := &http.Client{Transport: queue.Fenced(http.DefaultTransport)}
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		request, _ := http.NewRequestWithContext(context.WithoutCancel(ctx), http.MethodPost, c.Host, nil)
		response, err := client.Do(request)
		if err == nil {
			response.Body.Close()
		}
		fmt.Println("wrote", err == nil)
	}
	return nil
}

func (c childOptions) Abandon(_ context.Context, run *store.Run, reason string) error {
	fmt.Printf("abandon %s: %s\n", run.ID, reason)
	return nil
}

type child struct {
	*exec.Cmd
	orders io.Writer
	lines  chan string
}

func spawn(t *testing.T, where store.Options, options childOptions) child {
	options.Dir, options.URL, options.SecretKey = where.Dir, where.URL, where.SecretKey
	encoded, err := json.Marshal(options)
	require.NoError(t, err)
	c := child{Cmd: exec.Command(os.Args[0]), lines: make(chan string, 10)}
	c.Env = append(os.Environ(), "QUEUE_TEST_NODE="+string(encoded))
	c.orders, err = c.StdinPipe()
	require.NoError(t, err)
	output, err := c.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, c.Start())
	t.Cleanup(c.kill)
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			c.lines <- lines.Text()
		}
	}()
	return c
}

func (c child) kill() {
	_ = c.Process.Kill()
	_ = c.Wait()
}

func TestAKilledRunResumesFirstAndIsAbandonedAfterThreeCrashes(t *testing.T) {
	storetest.Each(t, func(t *testing.T, options store.Options) {
		// The lease is too long to be what brings the run back.
		for i, want := range []string{"execute 0", "execute 0", "execute 0", "abandon 0: the server died 3 times during one step of this run"} {
			c := spawn(t, options, childOptions{Run: fmt.Sprint(i), Lease: time.Hour})
			require.Equal(t, want, receive(t, c.lines))
			c.kill()
		}
	})
}

func TestAKilledEventIsHandledAgain(t *testing.T) {
	t.Parallel()
	options := store.Options{Dir: t.TempDir()}
	for range 2 {
		c := spawn(t, options, childOptions{Event: "label", Lease: time.Hour})
		require.Equal(t, "handle label", receive(t, c.lines))
		c.kill()
	}
}

func TestAFrozenNodeLosesItsRunAndCannotWrite(t *testing.T) {
	t.Parallel()
	var writes atomic.Int64
	host := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { writes.Add(1) }))
	defer host.Close()
	options := storetest.Postgres(t)
	frozen := spawn(t, options, childOptions{Run: "run", Lease: time.Second, Host: host.URL})
	require.Equal(t, "execute run", receive(t, frozen.lines))
	fmt.Fprintln(frozen.orders)
	require.Equal(t, "wrote true", receive(t, frozen.lines))
	require.NoError(t, frozen.Process.Signal(syscall.SIGSTOP))

	options.Dir = t.TempDir()
	heir := launch(t, options, queue.Options{Workers: 1, Lease: time.Hour})
	resumed := heir.expect("execute run")
	require.NoError(t, frozen.Process.Signal(syscall.SIGCONT))
	fmt.Fprintln(frozen.orders)
	require.Equal(t, "wrote false", receive(t, frozen.lines))
	assert.EqualValues(t, 1, writes.Load())
	require.NoError(t, queue.Fence(resumed.ctx))

	options.Dir = t.TempDir()
	third := queue.New(storetest.Open(t, options), queue.Options{Workers: 1})
	require.NoError(t, third.Stop(t.Context(), "run", "from afar"))
	assert.Equal(t, &queue.Stopped{Reason: "from afar"}, ended(t, resumed))
}
