// Package gitea connects the bot to Gitea.
package gitea

import (
	"cmp"
	"context"
	"strconv"
	"sync/atomic"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

func kind() selfhosted.Kind { return selfhosted.Kind{Name: "gitea", Public: "gitea.com"} }

// Connection is one account on one Gitea.
type Connection struct {
	api      api
	identity atomic.Pointer[providers.Identity]
}

// Connect makes no call to the host.
func Connect(account providers.Account) (*Connection, error) {
	account, err := kind().Prepare(account)
	if err != nil {
		return nil, err
	}
	return &Connection{api: api{root: account.URL, token: account.Token, client: account.HTTP}}, nil
}

// Identity is the token's owner.
func (c *Connection) Identity(ctx context.Context) (providers.Identity, error) {
	if known := c.identity.Load(); known != nil {
		return *known, nil
	}
	me, err := get[sdk.User](ctx, c.api, "read the bot's account", "/user")
	if err != nil {
		return providers.Identity{}, err
	}
	identity := providers.Identity{User: user(&me), Name: cmp.Or(me.FullName, me.UserName), Email: me.Email}
	c.identity.Store(&identity)
	return identity, nil
}

// Open makes no call to the host.
func (c *Connection) Open(repo providers.RepoRef) providers.Host { return c.open(repo) }

func (c *Connection) open(repo providers.RepoRef) *host { return &host{conn: c, ref: repo} }

// Factory makes the provider of a terminal command from GITEA_URL, GITEA_TOKEN
// and the protocol's gitea_url, gitea_repo and gitea_token.
type Factory struct{}

// ClaimsRemote claims gitea.com, and the host that the settings name.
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
	return terminal{conn.open(providers.RepoRef{Path: path})}, nil
}

// user takes a negative id for a bot: those are Gitea's own accounts, such as Actions.
func user(account *sdk.User) providers.User {
	if account == nil {
		return providers.User{}
	}
	return providers.User{ID: decimal(account.ID), Login: account.UserName, Bot: account.ID < 0}
}

func decimal(id int64) string { return strconv.FormatInt(id, 10) }
