package gitea_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitea"
	"github.com/snodo-bot/snodo-bot/providers/gitea/giteatest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
	"github.com/snodo-bot/snodo-bot/webhook" //nolint:depguard // only in tests, to read the real deliveries
)

const org = giteatest.Organisation

// scene is a repository on the real Gitea, with the bot installed on it.
type scene struct {
	*giteatest.Repo
	t      *testing.T
	server *giteatest.Server
	conn   *gitea.Connection
	host   providers.Host
	events chan providers.Event
}

func newScene(t *testing.T, server *giteatest.Server) *scene {
	conn, err := gitea.Connect(server.Account())
	require.NoError(t, err)
	repo := server.NewRepo(t, map[string]string{"README.md": "# Shop\n"}).(*giteatest.Repo)
	s := &scene{Repo: repo, t: t, server: server, conn: conn, host: conn.Open(repo.Ref()), events: make(chan providers.Event, 100)}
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
func (s *scene) next(kind providers.EventKind) []providers.Event {
	s.t.Helper()
	for {
		select {
		case event := <-s.events:
			if event.Kind == kind {
				events, err := s.host.Resolve(s.t.Context(), event)
				require.NoError(s.t, err)
				return events
			}
		case <-time.After(time.Minute):
			s.t.Fatalf("no %s event came", kind)
		}
	}
}

func (s *scene) missed(since time.Time) []providers.Event {
	events, err := s.conn.Missed(s.t.Context(), since, func(path string) bool { return path == s.Ref().Path })
	require.NoError(s.t, err)
	return events
}

func (s *scene) propose(path, content string) (providers.Thread, string) {
	file, _, err := s.server.Client(stage.Writer).CreateFile(org, s.Name, path, sdk.CreateFileOptions{
		FileOptions: sdk.FileOptions{NewBranchName: "topic/one"}, Content: base64.StdEncoding.EncodeToString([]byte(content)),
	})
	require.NoError(s.t, err)
	return s.OpenChange(stage.Writer, providers.Proposal{Branch: "topic/one", Base: "trunk", Title: "One"}), file.Commit.SHA
}

// submitForm does on Gitea's pages what its API cannot.
func (s *scene) submitForm(who stage.Person, address string, form url.Values) {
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

func TestSlowGiteasOwnWays(t *testing.T) {
	testenv.Slow(t)
	testenv.Program(t, "gitea")
	server := giteatest.Start(t)
	for name, test := range map[string]func(*testing.T, *scene){
		"installing twice leaves one label and one webhook": installTwice,
		"an old label is not taken for a new one":           oldLabel,
		"a reply in a thread is an event of its own":        replyInThread,
		"a later comment hides no stranger's edit":          hiddenEdit,
		"writes follow a renamed repository":                renamed,
		"protection by team and by pattern":                 protectionByTeam,
		"a job of Actions is found":                         actionsJob,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newScene(t, server))
		})
	}
}

func installTwice(t *testing.T, s *scene) {
	owner := s.server.Client(stage.Maintainer)
	hooks, _, err := owner.ListRepoHooks(org, s.Name, sdk.ListHooksOptions{})
	require.NoError(t, err)
	assert.Len(t, hooks, 1)
	labels, _, err := owner.ListRepoLabels(org, s.Name, sdk.ListLabelsOptions{})
	require.NoError(t, err)
	assert.Len(t, labels, 1)

	repos, err := s.conn.ListRepositories(t.Context())
	require.NoError(t, err)
	assert.Contains(t, repos, providers.Repository{RepoRef: s.Ref(), DefaultBranch: "trunk", WebURL: s.WebURL(), CloneURL: s.WebURL() + ".git"})
	id, secret, err := s.conn.RegisterOAuth(t.Context(), "http://127.0.0.1/callback")
	require.NoError(t, err)
	assert.NotEmpty(t, id)
	assert.NotEmpty(t, secret)
	_, token, _ := strings.Cut(s.server.TerminalEnv(stage.Reader)[1], "=")
	person, err := s.conn.WhoIs(t.Context(), token)
	require.NoError(t, err)
	assert.Equal(t, "reader", person.Login)
	_, err = s.conn.WhoIs(t.Context(), "expired")
	assert.True(t, providers.Is(err, providers.Forbidden), err)
}

func oldLabel(t *testing.T, s *scene) {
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

func replyInThread(t *testing.T, s *scene) {
	start := time.Now()
	change, head := s.propose("a.txt", "one\ntwo\n")
	s.Review(stage.Colleague, change, providers.Remarked, "Some notes", providers.InlineNote{Path: "a.txt", Line: 2, Body: "Why?"})
	review := s.next(providers.Commented)
	require.Len(t, review, 1)
	require.Len(t, review[0].Comments, 2)
	assert.Equal(t, head, review[0].Head)

	reviews, _, err := s.server.Client(stage.Writer).ListPullReviews(org, s.Name, 1, sdk.ListPullReviewsOptions{})
	require.NoError(t, err)
	s.submitForm(stage.Colleague, s.ThreadURL(change)+"/files/reviews/comments", url.Values{
		"origin": {"timeline"}, "content": {"/snodo run"}, "side": {"proposed"}, "line": {"2"}, "path": {"a.txt"},
		"single_review": {"true"}, "reply": {strconv.FormatInt(reviews[0].ID, 10)}, "latest_commit_id": {head},
	})
	reply := s.next(providers.Commented)
	require.Len(t, reply, 1)
	require.Len(t, reply[0].Comments, 1)
	assert.Equal(t, review[0].Comments[1].Inline, reply[0].Comments[0].Inline)

	missed := s.missed(start)
	require.Len(t, missed, 2)
	assert.Equal(t, []string{review[0].Key, reply[0].Key}, []string{missed[0].Key, missed[1].Key})
	assert.Len(t, missed[0].Comments, 2)
}

func hiddenEdit(t *testing.T, s *scene) {
	start := time.Now()
	issue := s.OpenIssue(stage.Reader, "Fix it", "harmless")
	s.Label(stage.Writer, issue, "snodo")
	s.EditIssue(stage.Reader, issue, "something else")
	s.Comment(stage.Reader, issue, "Thanks")
	missed := s.missed(start)
	require.NotEmpty(t, missed)
	assert.Equal(t, providers.Labeled, missed[0].Kind)
	assert.True(t, missed[0].Edited)
}

func renamed(t *testing.T, s *scene) {
	issue := s.OpenIssue(stage.Writer, "Fix it", "")
	_, err := s.host.PostComment(t.Context(), issue, "before")
	require.NoError(t, err)
	_, _, err = s.server.Client(stage.Maintainer).EditRepo(org, s.Name, sdk.EditRepoOption{Name: new(s.Name + "-new")})
	require.NoError(t, err)
	s.Name += "-new"

	_, err = s.host.PostComment(t.Context(), issue, "after")
	require.NoError(t, err)
	assert.Len(t, s.Comments(issue), 2)
	repo, err := s.host.Describe(t.Context())
	require.NoError(t, err)
	assert.Equal(t, s.WebURL()+".git", repo.CloneURL)
}

func protectionByTeam(t *testing.T, s *scene) {
	s.propose("a.txt", "one\n")
	_, _, err := s.server.Client(stage.Maintainer).CreateBranchProtection(org, s.Name, sdk.CreateBranchProtectionOption{
		RuleName: "topic/*", EnableMergeWhitelist: true, MergeWhitelistTeams: []string{"developers"},
	})
	require.NoError(t, err)
	writer := providers.User{Login: "writer"}
	allowed := func(yes bool, err error) bool {
		require.NoError(t, err)
		return yes
	}
	for _, branch := range []string{"topic/one", "topic/not-yet"} {
		assert.False(t, allowed(s.host.CanPush(t.Context(), writer, branch)), branch)
		assert.True(t, allowed(s.host.CanMerge(t.Context(), writer, branch)), branch)
		assert.False(t, allowed(s.host.CanMerge(t.Context(), providers.User{Login: "maintainer"}, branch)), branch)
	}
	assert.True(t, allowed(s.host.CanPush(t.Context(), writer, "other")))
	assert.False(t, allowed(s.host.CanWrite(t.Context(), providers.User{ID: "999", Login: "writer"})), "the login is now another's")

	asWriter, err := gitea.Factory{}.New(t.Context(), providers.Project{Remote: s.GitURL(stage.Writer), Getenv: func(name string) string {
		for _, setting := range s.server.TerminalEnv(stage.Writer) {
			if value, found := strings.CutPrefix(setting, name+"="); found {
				return value
			}
		}
		return ""
	}})
	require.NoError(t, err)
	permissions := asWriter.(providers.Permissions)
	assert.True(t, allowed(permissions.CanWrite(t.Context(), writer)))
	assert.False(t, allowed(permissions.CanWrite(t.Context(), providers.User{Login: "stranger"})))
	_, err = permissions.CanWrite(t.Context(), providers.User{Login: "colleague"})
	assert.True(t, providers.Is(err, providers.Forbidden), "only an administrator may ask: %v", err)
}

// No runner takes the job, so this goes as far as the call for its log.
func actionsJob(t *testing.T, s *scene) {
	_, head := s.propose(".gitea/workflows/ci.yml", "name: ci\non: push\njobs:\n  unit:\n    runs-on: any\n    steps:\n      - run: exit 1\n")
	var jobs []providers.CIJob
	require.Eventually(t, func() bool {
		jobs, _ = s.host.CIJobs(t.Context(), head)
		return len(jobs) == 1
	}, time.Minute, 50*time.Millisecond)
	assert.Equal(t, providers.CheckRunning, jobs[0].State)

	account := s.server.Account()
	account.HTTP = &http.Client{Transport: logServer{}}
	conn, err := gitea.Connect(account)
	require.NoError(t, err)
	log, err := conn.Open(s.Ref()).CILog(t.Context(), jobs[0])
	require.NoError(t, err)
	assert.Len(t, log, providers.MaxCILog)
	assert.True(t, strings.HasSuffix(log, "FAIL\n"))
}

// logServer stands in for the log that a runner would have left.
type logServer struct{}

func (logServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if !regexp.MustCompile(`/actions/jobs/\d+/logs$`).MatchString(r.URL.Path) {
		return http.DefaultTransport.RoundTrip(r)
	}
	log := strings.Repeat("ok\n", providers.MaxCILog) + "FAIL\n"
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(log))}, nil
}

func TestSubPathPrivateCAAndRateLimit(t *testing.T) {
	proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/git/api/v1/user", r.URL.Path)
		w.Header().Set("Retry-After", "7")
		http.Error(w, "<html>slow down</html>", http.StatusTooManyRequests)
	}))
	defer proxy.Close()
	conn, err := gitea.Connect(providers.Account{URL: proxy.URL + "/git/", Token: "token\n", HTTP: proxy.Client()})
	require.NoError(t, err)

	_, err = conn.Identity(t.Context())
	var failure *providers.ProviderError
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, providers.RateLimited, failure.Cause)
	assert.Equal(t, 7*time.Second, failure.RetryAfter)
}
