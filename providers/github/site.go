// Package github serves github.com and GitHub Enterprise Server: as an App on
// the server, and with a person's token at the terminal.
package github

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/snodo-bot/snodo-bot/providers"
)

const publicHost = "github.com"

// site is one GitHub's addresses, all derived from the operator's, and the way there.
type site struct {
	web, api *url.URL
	wire     http.RoundTripper
	timeout  time.Duration
}

func newSite(account providers.Account) (site, error) {
	web, err := url.Parse(strings.TrimSuffix(strings.TrimRight(cmp.Or(strings.TrimSpace(account.URL), "https://"+publicHost), "/"), "/api/v3"))
	if err != nil || web.Host == "" || web.User != nil || (web.Scheme != "https" && web.Scheme != "http") {
		return site{}, errors.New("GitHub's address must be its root, such as https://github.example.com")
	}
	web.Host = strings.ToLower(web.Host)
	api := &url.URL{Scheme: web.Scheme, Host: web.Host, Path: web.Path + "/api/v3/"}
	// GitHub's own cloud, data residency included, has its API on a host of its own.
	if host := strings.TrimPrefix(web.Host, "api."); host == publicHost || strings.HasSuffix(host, ".ghe.com") {
		web, api = &url.URL{Scheme: "https", Host: host}, &url.URL{Scheme: "https", Host: "api." + host, Path: "/"}
	}
	client := cmp.Or(account.HTTP, http.DefaultClient)
	return site{web: web, api: api, wire: cmp.Or(client.Transport, http.DefaultTransport), timeout: cmp.Or(client.Timeout, providers.CallTimeout)}, nil
}

// client reaches the API with the given credentials.
func (s site) client(credentials credentials) *gh.Client {
	client := gh.NewClient(&http.Client{
		Transport: transport{site: s, credentials: credentials},
		Timeout:   s.timeout,
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			// A write that came back as a read would seem to have worked.
			if next.Method != via[0].Method || len(via) > 5 {
				return providers.Errorf("redirect", providers.Refused, "GitHub redirects the call to %s; check its address", next.URL.Host)
			}
			return nil
		},
	})
	client.BaseURL = s.api
	return client
}

// fail names the operation in an error that the transport has classified.
func fail(op string, err error) error { return providers.Failure(op, nil, err) }

// everyPage gathers a whole list.
func everyPage[T any](list func(gh.ListOptions) ([]T, *gh.Response, error)) ([]T, error) {
	var all []T
	for page := (gh.ListOptions{Page: 1, PerPage: 100}); page.Page != 0; {
		items, response, err := list(page)
		if err != nil {
			return nil, err
		}
		all, page.Page = append(all, items...), response.NextPage
	}
	return all, nil
}
