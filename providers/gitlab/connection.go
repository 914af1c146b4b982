// Package gitlab connects the bot to GitLab.
package gitlab

import (
	"cmp"
	"context"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

func kind() selfhosted.Kind { return selfhosted.Kind{Name: "gitlab", Public: "gitlab.com"} }

// Connection is one account on one GitLab.
type Connection struct {
	account  providers.Account
	api      api
	identity atomic.Pointer[providers.Identity]
}

// Connect makes no call to the host.
func Connect(account providers.Account) (*Connection, error) {
	account, err := kind().Prepare(account)
	if err != nil {
		return nil, err
	}
	// Any token may go as a bearer, which, unlike PRIVATE-TOKEN, no redirect takes to another host.
	//nolint:staticcheck // the module is frozen; its successor differs by the import
	client, err := sdk.NewOAuthClient(account.Token, sdk.WithBaseURL(account.URL+"/api/v4"), sdk.WithHTTPClient(account.HTTP),
		sdk.WithoutRetries(), sdk.WithCustomLimiter(noWaiting{}))
	if err != nil {
		return nil, err
	}
	return &Connection{account: account, api: api{client: client}}, nil
}

// noWaiting leaves waiting to the caller, which has other work meanwhile.
type noWaiting struct{}

func (noWaiting) Wait(context.Context) error { return nil }

// Identity is the token's owner.
func (c *Connection) Identity(ctx context.Context) (providers.Identity, error) {
	if known := c.identity.Load(); known != nil {
		return *known, nil
	}
	me, err := get[struct {
		sdk.User
		CommitEmail string `json:"commit_email"`
	}](ctx, c.api, "read the bot's account", "user")
	if err != nil {
		return providers.Identity{}, err
	}
	identity := providers.Identity{User: User(me.ID, me.Username), Name: me.Name, Email: cmp.Or(me.CommitEmail, me.Email)}
	identity.Bot = identity.Bot || me.Bot
	c.identity.Store(&identity)
	return identity, nil
}

// Open makes no call to the host.
func (c *Connection) Open(repo providers.RepoRef) providers.Host { return c.open(repo) }

func (c *Connection) open(repo providers.RepoRef) *host {
	return &host{conn: c, ref: repo, api: api{c.api.client, selfhosted.Route("projects/%s", cmp.Or(repo.ID, repo.Path))}}
}

// Factory makes the provider of a terminal command from GITLAB_URL, GITLAB_HOST,
// GITLAB_TOKEN and the protocol's gitlab_url, gitlab_repo and gitlab_token.
type Factory struct{}

// ClaimsRemote claims gitlab.com, and the host that the settings name.
func (Factory) ClaimsRemote(ctx context.Context, project providers.Project) bool {
	return kind().ClaimsRemote(ctx, project)
}

// New returns a providers.Host that acts as the user.
func (Factory) New(_ context.Context, project providers.Project) (providers.CodeHostProvider, error) {
	account, path, err := kind().Locate(project)
	if err != nil {
		return nil, err
	}
	conn, err := Connect(account)
	if err != nil {
		return nil, err
	}
	return conn.Open(providers.RepoRef{Path: path}), nil
}

var botLogin = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:project|group)_\d+_bot|service_account_|(?:support|alert)-bot$)`)
})

// User describes an account. Payloads and notes have no flag for a bot, so it
// is known by the names that GitLab gives to tokens and service accounts.
func User(id int, login string) providers.User {
	user := providers.User{Login: login, Bot: botLogin().MatchString(login)}
	if id != 0 {
		user.ID = strconv.Itoa(id)
	}
	return user
}
