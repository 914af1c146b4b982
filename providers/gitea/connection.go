// Package gitea connects the bot to Gitea.
package gitea

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

const publicHost = "gitea.com"

// Connection is one account on one Gitea.
type Connection struct {
	api      api
	identity atomic.Pointer[providers.Identity]
}

// Connect makes no call to the host.
func Connect(account providers.Account) (*Connection, error) {
	root, err := selfhosted.Root(cmp.Or(account.URL, "https://"+publicHost))
	if err != nil {
		return nil, err
	}
	token := strings.TrimSpace(account.Token)
	if token == "" {
		return nil, errors.New("an access token for Gitea is missing")
	}
	client := *cmp.Or(account.HTTP, http.DefaultClient)
	client.CheckRedirect = followReads
	return &Connection{api: api{root: root.String(), token: token, client: &client}}, nil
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

func (Factory) kind() selfhosted.Kind { return selfhosted.Kind{Name: "gitea", Public: publicHost} }

// ClaimsRemote claims gitea.com, and the host that the settings name.
func (f Factory) ClaimsRemote(ctx context.Context, project providers.Project) bool {
	return f.kind().ClaimsRemote(ctx, project)
}

// New returns a providers.Host that acts as the user.
func (f Factory) New(_ context.Context, project providers.Project) (providers.CodeHostProvider, error) {
	account, path, err := f.kind().Locate(project)
	if err != nil {
		return nil, err
	}
	conn, err := Connect(account)
	if err != nil {
		return nil, err
	}
	return conn.Open(providers.RepoRef{Path: path}), nil
}

// user takes a negative id for a bot: those are Gitea's own accounts, such as Actions.
func user(account *sdk.User) providers.User {
	if account == nil {
		return providers.User{}
	}
	return providers.User{ID: decimal(account.ID), Login: account.UserName, Bot: account.ID < 0}
}

func decimal(id int64) string { return strconv.FormatInt(id, 10) }
