package gitea_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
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
)

const org = giteatest.Organisation

// scene is a repository on the real Gitea.
type scene struct {
	*giteatest.Repo
	t      *testing.T
	server *giteatest.Server
	conn   *gitea.Connection
	host   providers.Host
}

func newScene(t *testing.T, server *giteatest.Server) *scene {
	conn, err := gitea.Connect(server.Account())
	require.NoError(t, err)
	repo := server.NewRepo(t, map[string]string{"README.md": "# Shop\n"}).(*giteatest.Repo)
	return &scene{Repo: repo, t: t, server: server, conn: conn, host: conn.Open(repo.Ref())}
}

func TestSlowGiteasOwnWays(t *testing.T) {
	testenv.Slow(t)
	testenv.Program(t, "gitea")
	server := giteatest.Start(t)
	for name, test := range map[string]func(*testing.T, *scene){
		"installing twice leaves one label and one webhook": installTwice,
		"a later comment hides no stranger's edit":          hiddenEdit,
		"writes follow a renamed repository":                renamed,
		"protection by team and by pattern":                 protectionByTeam,
		"a person who is no administrator":                  noAdministrator,
		"a job of Actions is found":                         actionsJob,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newScene(t, server))
		})
	}
}

func installTwice(t *testing.T, s *scene) {
	for _, secret := range []string{"first", "second"} {
		require.NoError(t, s.conn.Install(t.Context(), s.Ref(), s.server.URL+"/unused", secret))
	}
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

func hiddenEdit(t *testing.T, s *scene) {
	start := time.Now()
	issue := s.OpenIssue(stage.Reader, "Fix it", "harmless")
	s.Label(stage.Writer, issue, "snodo")
	s.EditIssue(stage.Reader, issue, "something else")
	s.Comment(stage.Reader, issue, "Thanks")
	missed, err := s.conn.Missed(t.Context(), start, func(path string) bool { return path == s.Ref().Path })
	require.NoError(t, err)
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
	s.ProposeFile("topic/one", "a.txt", "one\n")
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
}

func noAdministrator(t *testing.T, s *scene) {
	_, token, _ := strings.Cut(s.server.TerminalEnv(stage.Writer)[1], "=")
	env := map[string]string{"GITEA_URL": s.server.URL, "GITEA_TOKEN": token}
	atTerminal, err := gitea.Factory{}.New(t.Context(), providers.Project{Remote: s.GitURL(stage.Writer), Getenv: func(name string) string { return env[name] }})
	require.NoError(t, err)
	for login, want := range map[string]bool{"writer": true, "colleague": true, "maintainer": true, "reader": true, "stranger": false} {
		heard, err := atTerminal.(providers.Permissions).CanWrite(t.Context(), providers.User{Login: login})
		require.NoError(t, err, login)
		assert.Equal(t, want, heard, login)
	}

	// A server takes commands on the answer, so it never guesses.
	conn, err := gitea.Connect(providers.Account{URL: s.server.URL, Token: token})
	require.NoError(t, err)
	for login, want := range map[string]bool{"writer": true, "stranger": false} {
		writer, err := conn.Open(s.Ref()).CanWrite(t.Context(), providers.User{Login: login})
		require.NoError(t, err, login)
		assert.Equal(t, want, writer, login)
	}
	_, err = conn.Open(s.Ref()).CanWrite(t.Context(), providers.User{Login: "colleague"})
	assert.True(t, providers.Is(err, providers.Forbidden), "only an administrator may ask: %v", err)
}

// No runner takes the job, so this goes as far as the call for its log.
func actionsJob(t *testing.T, s *scene) {
	_, head := s.ProposeFile("topic/one", ".gitea/workflows/ci.yml", "name: ci\non: push\njobs:\n  unit:\n    runs-on: any\n    steps:\n      - run: exit 1\n")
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
