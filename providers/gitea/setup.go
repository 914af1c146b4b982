package gitea

import (
	"context"
	"net/http"
	"slices"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/snodo-bot/snodo-bot/providers"
)

// ListRepositories lists those that the bot owns or was added to.
func (c *Connection) ListRepositories(ctx context.Context) ([]providers.Repository, error) {
	repos, err := list[sdk.Repository](ctx, c.api, "list repositories", "/user/repos")
	var described []providers.Repository
	for _, repo := range repos {
		if !repo.Archived {
			described = append(described, c.describe(repo))
		}
	}
	return described, err
}

// Install makes the label and the webhook. Gitea cannot change a webhook's
// secret, so an earlier one for the same URL is replaced.
func (c *Connection) Install(ctx context.Context, repo providers.RepoRef, webhookURL, secret string) error {
	const op = "install the webhook"
	h := c.open(repo)
	if _, err := h.label(ctx, providers.Name); err != nil {
		return err
	}
	earlier, err := list[sdk.Hook](ctx, h, op, "/hooks")
	if err != nil {
		return err
	}
	err = h.call(ctx, op, http.MethodPost, "/hooks", sdk.CreateHookOption{
		Type: sdk.HookTypeGitea, Active: true,
		Config: map[string]string{"url": webhookURL, "content_type": "json", "secret": secret},
		Events: []string{"issues", "pull_request", "status"}, // the first two take in their labels, comments and reviews
	}, nil)
	for _, hook := range earlier {
		if err == nil && hook.Config["url"] == webhookURL {
			err = h.call(ctx, op, http.MethodDelete, "/hooks/"+decimal(hook.ID), nil, nil)
		}
	}
	return err
}

// label returns a label's id, and makes it if need be. Gitea would allow two of one name.
func (h *host) label(ctx context.Context, name string) (int64, error) {
	const op = "make the label"
	labels, err := list[sdk.Label](ctx, h, op, "/labels")
	if err != nil {
		return 0, err
	}
	if i := slices.IndexFunc(labels, func(label sdk.Label) bool { return label.Name == name }); i >= 0 {
		return labels[i].ID, nil
	}
	var made sdk.Label
	err = h.call(ctx, op, http.MethodPost, "/labels", sdk.CreateLabelOption{Name: name, Color: "#1f7a6d"}, &made)
	return made.ID, err
}

// OAuth asks only to know who the person is.
func (c *Connection) OAuth() providers.OAuthEndpoints {
	return providers.OAuthEndpoints{
		AuthURL:  c.api.root + "/login/oauth/authorize",
		TokenURL: c.api.root + "/login/oauth/access_token",
		Scopes:   []string{"read:user"},
	}
}

// WhoIs returns the owner of an OAuth access token.
func (c *Connection) WhoIs(ctx context.Context, accessToken string) (providers.User, error) {
	theirs := c.api
	theirs.token = accessToken
	person, err := get[*sdk.User](ctx, theirs, "sign in", "/user")
	return user(person), err
}

// RegisterOAuth makes an OAuth application that the bot's account owns.
func (c *Connection) RegisterOAuth(ctx context.Context, redirectURL string) (clientID, clientSecret string, err error) {
	var app sdk.Oauth2
	err = c.api.call(ctx, "register the sign-in application", http.MethodPost, "/user/applications/oauth2",
		sdk.CreateOauth2Option{Name: "snodo-bot", ConfidentialClient: true, RedirectURIs: []string{redirectURL}}, &app)
	return app.ClientID, app.ClientSecret, err
}
