package github_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func TestSettings(t *testing.T) {
	t.Parallel()
	good := githubtest.New(t).Account()
	block, _ := pem.Decode([]byte(good.PrivateKey))
	key, err := x509.ParsePKCS1PrivateKey(block.Bytes)
	require.NoError(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	for _, text := range []string{
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8})),
		strings.ReplaceAll(good.PrivateKey, "\n", `\n`), strings.ReplaceAll(good.PrivateKey, "\n", "\r\n"),
	} {
		identity, err := connect(t, providers.Account{URL: good.URL + "/", AppID: good.AppID + "\n", PrivateKey: text}).Identity(t.Context())
		require.NoError(t, err)
		require.Equal(t, identity.ID+"+snodo-bot[bot]@users.noreply.127.0.0.1", identity.Email)
	}
	_, err = connect(t, providers.Account{URL: good.URL, AppID: "7", PrivateKey: good.PrivateKey}).Identity(t.Context())
	requireCause(t, err, providers.Forbidden)

	for want, bad := range map[string]providers.Account{
		"must be its root": {URL: "github.example.com", AppID: "1", PrivateKey: good.PrivateKey},
		"App ID":           {AppID: "Iv23liClientID", PrivateKey: good.PrivateKey},
		".pem file":        {AppID: "1", PrivateKey: "/path/to/key.pem"},
	} {
		_, err := github.Connect(bad)
		require.ErrorContains(t, err, want)
	}

	for root, want := range map[string]string{
		"":                            "https://api.github.com/user",
		"https://GitHub.com/":         "https://api.github.com/user",
		"https://api.github.com":      "https://api.github.com/user",
		"https://acme.ghe.com":        "https://api.acme.ghe.com/user",
		"http://git.example:81/hub":   "http://git.example:81/hub/api/v3/user",
		"https://git.example/api/v3/": "https://git.example/api/v3/user",
	} {
		var called string
		good.URL, good.HTTP = root, &http.Client{Transport: wire(func(r *http.Request) (*http.Response, error) {
			called = r.URL.String()
			return nil, errors.New("unplugged")
		})}
		_, err := connect(t, good).WhoIs(t.Context(), "token")
		requireCause(t, err, providers.Unavailable)
		require.Equal(t, want, called)
	}
}

func TestTokens(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	minted := func() (count int) {
		for _, call := range w.Calls() {
			count += strings.Count(call.Path, "/access_tokens")
		}
		return count
	}
	ref := w.repo.Ref()
	ref.Installation = ""
	connection := connect(t, w.Account())
	var group sync.WaitGroup
	for range 5 {
		group.Go(func() {
			repository, err := connection.Open(ref).Describe(ctx)
			assert.NoError(t, err)
			assert.Equal(t, w.repo.Ref(), repository.RepoRef)
		})
	}
	group.Wait()
	require.Equal(t, 1, minted())

	w.ExpireTokens()
	issue := w.repo.OpenIssue(stage.Writer, "Title", "")
	_, err := connection.Open(ref).PostComment(ctx, issue, "Once.")
	require.NoError(t, err)
	require.Equal(t, []int{2, 1}, []int{minted(), len(w.repo.Comments(issue))})

	user, password, err := w.host.GitCredentials(ctx)
	require.NoError(t, err)
	remote := func(repo *githubtest.Repo) string {
		return strings.Replace(w.URL, "://", "://"+user+":"+password+"@", 1) + "/" + repo.Ref().Path + ".git"
	}
	w.commit(".github/workflows/ci.yml", "on: push\n")
	w.repo.Protect("trunk", providers.BranchRules{})
	for want, args := range map[string][]string{
		"not found":                 {"ls-remote", remote(w.newRepo())},
		"create or update workflow": {"push", remote(w.repo), "HEAD:refs/heads/ci"},
		"Protected branch":          {"push", "origin", "HEAD:trunk"},
		"hidden ref":                {"push", "origin", "HEAD:refs/pull/1/head"},
		"403":                       {"push", w.repo.GitURL(stage.Reader), "HEAD:refs/heads/mine"},
	} {
		out, err := w.git(args...)
		require.Error(t, err)
		require.Contains(t, out, want)
	}
}

func TestRepositoryMoves(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for name, move := range map[string]func(repo *githubtest.Repo, old string){
		"renamed":     func(repo *githubtest.Repo, old string) { repo.Rename(old + "-new") },
		"transferred": func(repo *githubtest.Repo, _ string) { repo.Rename("other/app") },
		"name taken":  func(repo *githubtest.Repo, old string) { repo.Rename(old + "-new"); w.newRepo().Rename(old) },
		"name taken in public": func(repo *githubtest.Repo, old string) {
			repo.Rename(old + "-new")
			usurper := w.newRepo()
			usurper.Rename(old)
			usurper.Publish()
		},
	} {
		repo := w.newRepo()
		issue, before := repo.OpenIssue(stage.Writer, "Title", ""), repo.Ref()
		warm, cold := w.connection.Open(before), connect(t, w.Account()).Open(before)
		_, _, err := warm.GitCredentials(t.Context())
		require.NoError(t, err)
		move(repo, before.Path)
		for _, host := range []providers.Host{warm, cold} {
			described, err := host.Describe(t.Context())
			require.NoError(t, err, name)
			require.Equal(t, repo.Ref(), described.RepoRef, name)
			_, err = host.PostComment(t.Context(), issue, "Still here.")
			require.NoError(t, err, name)
		}
		require.Len(t, repo.Comments(issue), 2, name)
	}

	_, err := w.host.Describe(t.Context())
	require.NoError(t, err)
	w.repo.Uninstall()
	_, err = w.host.CanWrite(t.Context(), providers.User{Login: "writer"})
	requireCause(t, err, providers.NotFound)
	require.ErrorContains(t, err, "not installed on acme/app-1")
}

func TestRateLimitsAreKeptByInstallation(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	sibling, elsewhere := w.connection.Open(w.newRepo().Ref()), w.newRepo()
	elsewhere.Rename("other/app")
	_, err := sibling.Describe(ctx)
	require.NoError(t, err)
	require.False(t, sibling.(providers.Allowance).Low())

	w.repo.ExhaustRateLimit(time.Hour)
	_, err = w.host.Describe(ctx)
	requireCause(t, err, providers.RateLimited)
	before := len(w.Calls())
	_, err = sibling.Describe(ctx)
	failure, _ := errors.AsType[*providers.ProviderError](err)
	require.InDelta(t, time.Hour, failure.RetryAfter, float64(5*time.Minute))
	require.Len(t, w.Calls(), before, "no call is made while limited")
	require.True(t, sibling.(providers.Allowance).Low())

	free, issue := w.connection.Open(elsewhere.Ref()), elsewhere.OpenIssue(stage.Writer, "Title", "")
	for i := range 60 {
		require.False(t, free.(providers.Allowance).Low())
		_, err = free.PostComment(ctx, issue, strconv.Itoa(i))
		require.NoError(t, err)
	}
	require.True(t, free.(providers.Allowance).Low())
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status     int
		retryAfter string
		body, want string
		cause      providers.Cause
		wait       time.Duration
	}{
		{422, "", `{"message":"Failed","errors":[{"message":"one"},{"field":"base","code":"invalid"}]}`, "Failed: one: base invalid", providers.Refused, 0},
		{422, "", `{"message":"Failed","errors":["one","two"]}`, "Failed: one: two", providers.Refused, 0},
		{422, "", `{"message":"Failed","errors":"one"}`, "Failed: one", providers.Refused, 0},
		{502, "", `<html>`, "502: Bad Gateway", providers.Unavailable, 0},
		{403, "", `{"message":"Resource not accessible"}`, "not accessible", providers.Forbidden, 0},
		{403, "", `{"message":"You have exceeded a secondary rate limit"}`, "secondary", providers.RateLimited, time.Minute},
		{403, "7", `{}`, "403", providers.RateLimited, 7 * time.Second},
		{429, "", ``, "429", providers.RateLimited, time.Minute},
		{301, "", ``, "redirects", providers.Refused, 0},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", c.retryAfter)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			_, _ = w.Write([]byte(c.body))
		}))
		provider, err := github.Factory{}.New(t.Context(), project(server.URL+"/acme/app", nil, "GITHUB_TOKEN=secret"))
		require.NoError(t, err)
		err = provider.Comment(t.Context(), "1", "Hello")
		server.Close()
		failure, _ := errors.AsType[*providers.ProviderError](err)
		require.ErrorContains(t, err, c.want)
		require.Equal(t, []any{"comment", c.cause, c.wait}, []any{failure.Op, failure.Cause, failure.RetryAfter})
	}
}

func TestManifestAndSignIn(t *testing.T) {
	t.Parallel()
	server := githubtest.New(t)
	manifestAndSignIn(t, server, providers.Account{URL: server.URL})
}

func manifestAndSignIn(t *testing.T, server *githubtest.Server, account providers.Account) {
	ctx := t.Context()
	browser := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	visit := func(address, backTo string, form url.Values) url.Values {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, strings.NewReader(form.Encode()))
		require.NoError(t, err)
		if form != nil {
			request.Method = http.MethodPost
			request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		}
		response, err := browser.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		next, err := response.Location()
		require.NoError(t, err)
		require.True(t, strings.HasPrefix(next.String(), backTo+"?"), next)
		return next.Query()
	}

	manifest := github.Manifest("snodo", server.URL+"/bot/")
	require.Equal(t, server.URL+"/bot/webhooks/github", manifest.Hook.URL)
	require.NotContains(t, manifest.Permissions, "workflows")
	encoded, err := json.Marshal(manifest)
	require.NoError(t, err)
	target, err := github.ManifestTarget(account, "acme", "a&b")
	require.NoError(t, err)
	back := visit(target, manifest.RedirectURL, url.Values{"manifest": {string(encoded)}})
	require.Equal(t, "a&b", back.Get("state"))
	app, err := github.Convert(ctx, account, back.Get("code"))
	require.NoError(t, err)
	require.Equal(t, server.WebhookSecret, app.WebhookSecret)
	_, err = github.Convert(ctx, account, back.Get("code"))
	requireCause(t, err, providers.NotFound)
	visit(app.InstallURL, manifest.SetupURL, nil)

	account.AppID, account.PrivateKey = app.ID, app.PrivateKey
	connection := connect(t, account)
	_, err = connection.Identity(ctx)
	require.NoError(t, err)
	flow := oauth2.Config{
		ClientID: app.ClientID, ClientSecret: app.ClientSecret, RedirectURL: manifest.CallbackURLs[0],
		Endpoint: oauth2.Endpoint{AuthURL: connection.OAuth().AuthURL, TokenURL: connection.OAuth().TokenURL},
	}
	server.BrowseAs(stage.Colleague)
	token, err := flow.Exchange(ctx, visit(flow.AuthCodeURL("state"), flow.RedirectURL, nil).Get("code"))
	require.NoError(t, err)
	person, err := connection.WhoIs(ctx, token.AccessToken)
	require.NoError(t, err)
	require.Equal(t, "colleague", person.Login)
	_, err = connection.WhoIs(ctx, "guessed")
	requireCause(t, err, providers.Forbidden)
}
