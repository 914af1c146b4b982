package github

import (
	"context"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/snodo-bot/snodo-bot/providers"
)

// AppManifest describes the App to GitHub. A browser posts it to
// ManifestTarget as JSON, in the form field "manifest".
type AppManifest struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	Hook struct {
		URL string `json:"url"`
	} `json:"hook_attributes"`
	// RedirectURL gets the code for Convert, and SetupURL the browser after an installation.
	RedirectURL string `json:"redirect_url"`
	SetupURL    string `json:"setup_url"`
	// CallbackURLs are where a sign-in may return.
	CallbackURLs []string          `json:"callback_urls"`
	Public       bool              `json:"public"`
	Permissions  map[string]string `json:"default_permissions"`
	Events       []string          `json:"default_events"`
}

// Manifest asks for the least that the bot works with.
func Manifest(name, publicURL string) AppManifest {
	root := strings.TrimRight(publicURL, "/")
	manifest := AppManifest{
		Name: name, URL: root,
		RedirectURL: root + "/setup/github/callback", SetupURL: root + "/setup", CallbackURLs: []string{root + "/login/github/callback"},
		Permissions: map[string]string{
			"contents": "write", "issues": "write", "pull_requests": "write", "checks": "write",
			"metadata": "read", "statuses": "read", "actions": "read", "merge_queues": "read",
		},
		Events: []string{"issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment", "check_run", "check_suite", "status", "merge_group"},
	}
	manifest.Hook.URL = root + "/webhooks/github"
	return manifest
}

// ManifestTarget is where the form goes. With no organisation, the App belongs to the person.
func ManifestTarget(account providers.Account, organisation, state string) (string, error) {
	site, err := newSite(account)
	if err != nil {
		return "", err
	}
	target := site.web.String()
	if organisation != "" {
		target += "/organizations/" + url.PathEscape(organisation)
	}
	return target + "/settings/apps/new?state=" + url.QueryEscape(state), nil
}

// App is a newly registered App.
type App struct {
	ID, PrivateKey, WebhookSecret string
	ClientID, ClientSecret        string
	// InstallURL is the page on which its owner picks repositories.
	InstallURL string
}

// Convert trades the code that GitHub sent to the manifest's RedirectURL, once,
// for the App. Only the account's URL and HTTP are used.
func Convert(ctx context.Context, account providers.Account, code string) (App, error) {
	site, err := newSite(account)
	if err != nil {
		return App{}, err
	}
	made, _, err := site.client(fixed(pass{})).Apps.CompleteAppManifest(ctx, url.PathEscape(code))
	if err != nil {
		return App{}, fail("create the GitHub App", err)
	}
	apps := "/apps/"
	if site.api.Host == site.web.Host {
		apps = "/github-apps/" // an Enterprise Server's name for the page
	}
	return App{
		ID: text(made.GetID()), PrivateKey: made.GetPEM(), WebhookSecret: made.GetWebhookSecret(),
		ClientID: made.GetClientID(), ClientSecret: made.GetClientSecret(),
		InstallURL: site.web.String() + apps + url.PathEscape(made.GetSlug()) + "/installations/new",
	}, nil
}

// ListRepositories lists those of every installation.
func (c *Connection) ListRepositories(ctx context.Context) (repositories []providers.Repository, err error) {
	const op = "list repositories"
	installations, err := c.installations(ctx)
	for _, installation := range installations {
		reader := c.reader(installation)
		found, err := everyPage(func(page gh.ListOptions) ([]*gh.Repository, *gh.Response, error) {
			list, response, err := reader.Apps.ListRepos(ctx, &page)
			if err != nil {
				return nil, nil, err
			}
			return list.Repositories, response, nil
		})
		if err != nil {
			return nil, fail(op, err)
		}
		for _, repository := range found {
			repositories = append(repositories, c.site.repository(repository, installation))
		}
	}
	return repositories, fail(op, err)
}

// Install makes the label. The App's one webhook serves every repository.
func (c *Connection) Install(ctx context.Context, ref providers.RepoRef, _, _ string) error {
	_, _, err := c.open(ref).api.Issues.CreateLabel(ctx, owner, repo,
		&gh.Label{Name: new(providers.Name), Color: new("5b5bd6"), Description: new("Ask snodo-bot to work on this")})
	if says(err, "already_exists") {
		return nil
	}
	return fail("make the label", err)
}

// OAuth needs no scope: the bot only learns who the person is.
func (c *Connection) OAuth() providers.OAuthEndpoints {
	root := c.site.web.String() + "/login/oauth/"
	return providers.OAuthEndpoints{AuthURL: root + "authorize", TokenURL: root + "access_token"}
}

// WhoIs returns the owner of a person's token.
func (c *Connection) WhoIs(ctx context.Context, accessToken string) (providers.User, error) {
	return whoIs(ctx, c.site.client(fixed(pass{token: accessToken})))
}

func whoIs(ctx context.Context, api *gh.Client) (providers.User, error) {
	person, _, err := api.Users.Get(ctx, "")
	if err != nil {
		return providers.User{}, fail("read the token's owner", err)
	}
	return user(person), nil
}
