package webhook_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitea"
	"github.com/snodo-bot/snodo-bot/providers/gitea/giteatest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
	"github.com/snodo-bot/snodo-bot/webhook"
)

func TestSlowGiteaDeliveries(t *testing.T) {
	testenv.Slow(t)
	testenv.Program(t, "gitea")
	server := giteatest.Start(t)
	conn, err := gitea.Connect(server.Account())
	require.NoError(t, err)
	followDeliveries(t, server, conn, webhook.Gitea{Secret: "plain"}, "plain")
	for name, test := range map[string]func(*testing.T, *giteaScene){
		"an old label is not taken for a new one":    oldLabel,
		"a reply in a thread is an event of its own": replyInThread,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newGiteaScene(t, server, conn))
		})
	}
}

// giteaScene is a repository on the real Gitea, whose deliveries are read.
type giteaScene struct {
	*giteatest.Repo
	t      *testing.T
	server *giteatest.Server
	conn   *gitea.Connection
	events chan providers.Event
}

// newGiteaScene installs twice, so its deliveries also show that the later secret wins.
func newGiteaScene(t *testing.T, server *giteatest.Server, conn *gitea.Connection) *giteaScene {
	repo := server.NewRepo(t, map[string]string{"README.md": "# Shop\n"}).(*giteatest.Repo)
	s := &giteaScene{Repo: repo, t: t, server: server, conn: conn, events: make(chan providers.Event, 100)}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if event, err := webhook.Read(webhook.Gitea{Secret: "second"}, r.Header, body); err == nil {
			s.events <- event
		}
	}))
	t.Cleanup(receiver.Close)
	for _, secret := range []string{"first", "second"} {
		require.NoError(t, conn.Install(t.Context(), repo.Ref(), receiver.URL, secret))
	}
	return s
}

// next resolves the next delivery of a kind.
func (s *giteaScene) next(kind providers.EventKind) []providers.Event {
	s.t.Helper()
	for {
		select {
		case event := <-s.events:
			if event.Kind == kind {
				events, err := s.conn.Open(s.Ref()).Resolve(s.t.Context(), event)
				require.NoError(s.t, err)
				return events
			}
		case <-time.After(time.Minute):
			s.t.Fatalf("no %s event came", kind)
		}
	}
}

// submitForm does on Gitea's pages what its API cannot.
func (s *giteaScene) submitForm(who stage.Person, address string, form url.Values) {
	jar, err := cookiejar.New(nil)
	require.NoError(s.t, err)
	browser := &http.Client{Jar: jar}
	read := func(response *http.Response, err error) string {
		require.NoError(s.t, err)
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		require.Equal(s.t, http.StatusOK, response.StatusCode)
		return string(page)
	}
	home := read(browser.PostForm(s.server.URL+"/user/login", url.Values{"user_name": {string(who)}, "password": {giteatest.Password}})) //nolint:bodyclose // read closes it
	if token := regexp.MustCompile(`csrfToken: '(.*?)'`).FindStringSubmatch(home); token != nil {
		form.Set("_csrf", token[1])
	}
	read(browser.PostForm(address, form)) //nolint:bodyclose // read closes it
}

func oldLabel(t *testing.T, s *giteaScene) {
	issue := s.OpenIssue(stage.Reader, "Fix it", "one")
	s.Label(stage.Reader, issue, "snodo")
	s.Label(stage.Writer, issue, "bug")
	events := append(s.next(providers.Labeled), s.next(providers.Labeled)...)
	require.Len(t, events, 1, "the writer's label must not adopt the reader's")
	assert.Equal(t, "reader", events[0].Actor.Login)

	for _, body := range []string{"two", "three", "four"} { // each takes a second
		s.EditIssue(stage.Reader, issue, body)
	}
	s.Label(stage.Reader, issue, "urgent")
	assert.Empty(t, s.next(providers.Labeled))
}

func replyInThread(t *testing.T, s *giteaScene) {
	start := time.Now()
	change, head := s.ProposeFile("topic/one", "a.txt", "one\ntwo\n")
	s.Review(stage.Colleague, change, providers.Remarked, "Some notes", providers.InlineNote{Path: "a.txt", Line: 2, Body: "Why?"})
	review := s.next(providers.Commented)
	require.Len(t, review, 1)
	require.Len(t, review[0].Comments, 2)
	assert.Equal(t, head, review[0].Head)

	s.submitForm(stage.Colleague, s.ThreadURL(change)+"/files/reviews/comments", url.Values{
		"origin": {"timeline"}, "content": {"/snodo run"}, "side": {"proposed"}, "line": {"2"}, "path": {"a.txt"},
		"single_review": {"true"}, "reply": {s.FirstReview(change)}, "latest_commit_id": {head},
	})
	reply := s.next(providers.Commented)
	require.Len(t, reply, 1)
	require.Len(t, reply[0].Comments, 1)
	assert.Equal(t, review[0].Comments[1].Inline, reply[0].Comments[0].Inline)

	missed, err := s.conn.Missed(t.Context(), start, func(path string) bool { return path == s.Ref().Path })
	require.NoError(t, err)
	require.Len(t, missed, 2)
	assert.Equal(t, []string{review[0].Key, reply[0].Key}, []string{missed[0].Key, missed[1].Key})
	assert.Len(t, missed[0].Comments, 2)
}
