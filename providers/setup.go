package providers

import "context"

// Installer is a Connection that can list its repositories and wire them up.
type Installer interface {
	ListRepositories(ctx context.Context) ([]Repository, error)
	// Install makes the bot's label, and its webhook where the host needs one
	// for each repository. Repeating it changes nothing.
	Install(ctx context.Context, repo RepoRef, webhookURL, secret string) error
}

// SignIn is a Connection through which people sign in to the dashboard.
type SignIn interface {
	OAuth() OAuthEndpoints
	// WhoIs returns the owner of an OAuth access token.
	WhoIs(ctx context.Context, accessToken string) (User, error)
}

// OAuthEndpoints are a host's addresses for the authorization-code flow.
type OAuthEndpoints struct {
	AuthURL, TokenURL string
	Scopes            []string
}

// OAuthRegistrar is a Connection that can register the OAuth client itself.
type OAuthRegistrar interface {
	RegisterOAuth(ctx context.Context, redirectURL string) (clientID, clientSecret string, err error)
}
