package github

import (
	"context"
	"net/url"
	"strings"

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
