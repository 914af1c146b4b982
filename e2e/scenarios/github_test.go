package scenarios_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// onGitHub is for what only GitHub has, or only its double can be made to do.
func onGitHub(t *testing.T, env ...string) (*rig.World, *githubtest.Server, *githubtest.Repo) {
	t.Parallel()
	host := githubtest.New(t)
	w := newWorld(t, host, env...)
	return w, host, w.Repo.(*githubtest.Repo)
}

func TestRedeliveryChangesNothing(t *testing.T) {
	w, host, _ := onGitHub(t)
	opened(w, "WRITE app.txt: y")
	deliveries := host.Deliveries()
	w.Settle()
	calls, _ := host.Count()
	for _, delivery := range deliveries {
		host.Redeliver(delivery)
	}
	for _, delivery := range host.Deliveries()[len(deliveries):] {
		assert.Equal(t, http.StatusOK, delivery.Status)
	}
	w.Settle()
	after, _ := host.Count()
	assert.Equal(t, calls, after)
}

func TestKillAfterTheAnswerLosesNothing(t *testing.T) {
	w, host, _ := onGitHub(t)
	issue := w.Ask("Change it", "WRITE app.txt: y")
	deliveries := host.Deliveries()
	w.Server.Kill()
	require.Equal(t, http.StatusAccepted, deliveries[len(deliveries)-1].Status)
	w.Server.Start()
	w.Hear(issue, "✅ Opened")
	w.Settle()
	w.Change()
	assert.Len(t, w.Said(issue), 1)
}

func TestStatusCommentIsFoundAfterManyOthers(t *testing.T) {
	w, host, _ := onGitHub(t)
	issue := w.OpenIssue(stage.Writer, "Change it", "WRITE app.txt: y")
	for range 120 {
		w.Comment(stage.Reader, issue, "me too")
	}
	// The host takes the comment and loses the answer, so the bot never learns its id.
	host.Inject(githost.Faults{Drops: 1, Only: func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/comments") }})
	called, release := w.HoldCoder()
	w.Label(stage.Writer, issue, "snodo")
	called()
	w.Comment(stage.Reader, issue, w.Hear(issue, "⏳"))
	release()
	w.Hear(issue, "✅ Opened")
	assert.Len(t, w.Said(issue), 1)
}

func TestATokenExpiresWhileTheCoderWorks(t *testing.T) {
	w, host, _ := onGitHub(t)
	called, release := w.HoldCoder()
	issue := w.Ask("Change it", "WRITE app.txt: y")
	called()
	host.ExpireTokens()
	release()
	w.Hear(issue, "✅ Opened")
	assert.Equal(t, 1, w.CoderCalls())
}

func TestRetryOpensWhatCouldNotBeOpened(t *testing.T) {
	w, host, _ := onGitHub(t)
	host.Inject(githost.Faults{Errors: 1, Only: func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/pulls") }})
	issue := w.Ask("Change it", "WRITE app.txt: y")
	w.Hear(issue, "but could not open a change request")
	pushed, _, _ := strings.Cut(w.Clone(stage.Writer).Git("ls-remote", "origin", "refs/heads/task/*"), "\t")

	host.Inject(githost.Faults{})
	w.Comment(stage.Writer, issue, "/snodo retry")
	w.Hear(issue, "✅ Opened")
	w.Settle()
	change, _ := w.Change()
	assert.Equal(t, pushed, change.Head)
	assert.Len(t, w.Model.Calls(), 5, "two judges and the coder's two turns, then the review's own judge")
}

func TestRerunButtonAndMergeQueue(t *testing.T) {
	w, _, repo := onGitHub(t)
	head, thread := propose(w, stage.Writer, app("fine\n"))
	w.AwaitCheck(head, passed, "")
	w.AwaitCheck(repo.QueueMerge(stage.Maintainer, thread), passed, "")

	// The change is unchanged, and no longer passes together with the default branch.
	w.Clone(stage.Maintainer).Push("trunk", map[string]string{"other.txt": "BROKEN\n"})
	w.AwaitCheck(repo.QueueMerge(stage.Maintainer, thread), failed, "tests")
	assert.Equal(t, passed, w.Check(head).State)

	w.Clone(stage.Maintainer).Push("trunk", rig.Files(strings.Replace(rig.Protocol, "sh test.sh", "exit 1", 1)))
	w.Comment(stage.Maintainer, thread, "/snodo merge")
	w.Hear(thread, "has changed since the review")
	repo.Rerun(stage.Writer, head)
	w.AwaitCheck(head, failed, "tests")
}

func TestDefaultProtocolAndModeLabel(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, githubtest.New(t), app("x\n"), "SNODO_DEFAULT_PROTOCOL=default")
	w.Hear(w.Ask("Change it", "WRITE app.txt: y"), "but no tests ran")
	issue := w.OpenIssue(stage.Writer, "Change it", "WRITE app.txt: z")
	w.Label(stage.Writer, issue, providers.Name+":review")
	w.Hear(issue, `mode "review" cannot code`)
}

func TestBadDeliveries(t *testing.T) {
	w, host, _ := onGitHub(t, "SNODO_ALLOW=*")
	send := func(t *testing.T, event, secret string, body []byte) (int, string) {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(body)
		request, err := http.NewRequest(http.MethodPost, w.Server.URL+"/webhooks/github", bytes.NewReader(body))
		require.NoError(t, err)
		request.Header = http.Header{
			"X-Github-Event": {event}, "X-Github-Delivery": {t.Name()}, "Content-Type": {"application/json"}, "Expect": {"100-continue"},
			"X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))},
		}
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		return response.StatusCode, string(answer)
	}
	status, _ := send(t, "sponsorship", host.WebhookSecret, []byte(`{}`))
	assert.Equal(t, http.StatusOK, status)
	status, _ = send(t, "issues", host.WebhookSecret, make([]byte, 25<<20+1))
	assert.Equal(t, http.StatusRequestEntityTooLarge, status)

	w.SendWebhooks(w.Server.URL + "/nowhere")
	issue := w.Ask("Change it", "WRITE app.txt: y")
	deliveries := host.Deliveries()
	labelled := deliveries[len(deliveries)-1].Body
	status, _ = send(t, "issues", "wrong", labelled)
	assert.Equal(t, http.StatusUnauthorized, status)
	status, _ = send(t, "issues", host.WebhookSecret, labelled)
	assert.Equal(t, http.StatusAccepted, status, "the forged one was not stored")
	w.Hear(issue, "✅ Opened")

	t.Run("samples", func(t *testing.T) {
		for _, path := range testenv.Samples(t, "webhooks/github/*.json") {
			body, err := os.ReadFile(path)
			require.NoError(t, err)
			event, _, _ := strings.Cut(filepath.Base(path), ".")
			status, answer := send(t, event, host.WebhookSecret, body)
			assert.Equal(t, 2, status/100, "%s: %s", path, answer)
		}
	})
}

func TestAHostConfiguredByHalf(t *testing.T) {
	t.Parallel()
	exit := rig.Run(t, t.TempDir(), rig.Environ(t, "SNODO_GITHUB_APP_ID=1"), "serve")
	assert.Equal(t, 1, exit.Code)
	assert.Contains(t, exit.Stderr, "SNODO_GITHUB_PRIVATE_KEY, SNODO_GITHUB_WEBHOOK_SECRET")
}

func TestDemo(t *testing.T) {
	t.Parallel()
	exit := rig.Run(t, t.TempDir(), rig.Environ(t), "demo", "--once")
	require.Zero(t, exit.Code, exit.Stderr)
	assert.Contains(t, exit.Stderr, "stand-in")
	assert.Regexp(t, `(?s)Opened #2.*2 attempts.*FAIL: the slug.*Its check has passed`, exit.Stdout)
}

func TestAnAcceptedWarningDoesNotStopTheMergeQueue(t *testing.T) {
	w, _, repo := onGitHub(t)
	head, thread := propose(w, stage.Writer, app("UGLY\n"))
	w.AwaitCheck(head, waiting, "warned")
	w.Comment(stage.Writer, thread, "/snodo proceed")
	w.AwaitCheck(head, passed, "")
	w.AwaitCheck(repo.QueueMerge(stage.Maintainer, thread), passed, "")
}
