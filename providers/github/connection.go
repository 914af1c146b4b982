package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gh "github.com/google/go-github/v66/github"

	"github.com/snodo-bot/snodo-bot/providers"
)

// Connection is a GitHub App. It is safe for concurrent use.
type Connection struct {
	// ParseDelivery reads an entry of the App's delivery log for Missed, and
	// fails for one that asks for nothing. Set it to the webhook's parser.
	ParseDelivery func(http.Header, []byte) (providers.Event, error)

	site     site
	appID    int64
	app      *gh.Client
	identity atomic.Pointer[providers.Identity]
	grants   sync.Map // repository → *grant
	limits   sync.Map // installation id → *limits
}

var (
	_ providers.Connection = (*Connection)(nil)
	_ providers.Installer  = (*Connection)(nil)
	_ providers.SignIn     = (*Connection)(nil)
)

// Connect checks the App's settings. It makes no call to GitHub.
func Connect(account providers.Account) (*Connection, error) {
	site, err := newSite(account)
	if err != nil {
		return nil, err
	}
	appID, err := strconv.ParseInt(strings.TrimSpace(account.AppID), 10, 64)
	if err != nil || appID <= 0 {
		return nil, errors.New("the GitHub App's id must be the number shown as App ID on its settings page")
	}
	// A key in an environment file often has its line breaks written out.
	key := strings.ReplaceAll(strings.TrimSpace(account.PrivateKey), `\n`, "\n")
	signer, err := ghinstallation.NewAppsTransport(site.wire, appID, []byte(key))
	if err != nil {
		return nil, fmt.Errorf("the GitHub App's private key must be the contents of its .pem file: %w", err)
	}
	return &Connection{site: site, appID: appID, app: site.client(fixed(pass{signer: signer}))}, nil
}

// Identity is the App's bot account.
func (c *Connection) Identity(ctx context.Context) (providers.Identity, error) {
	if known := c.identity.Load(); known != nil {
		return *known, nil
	}
	const op = "read the GitHub App"
	app, _, err := c.app.Apps.Get(ctx, "")
	if err != nil {
		return providers.Identity{}, fail(op, err)
	}
	// The App's own signature cannot read a user, and a private server shows
	// none to strangers, so an installation asks if there is one.
	readers, err := c.installations(ctx)
	if err != nil {
		return providers.Identity{}, fail(op, err)
	}
	var bot *gh.User
	if len(readers) == 0 {
		bot, _, err = c.site.client(fixed(pass{})).Users.Get(ctx, app.GetSlug()+"[bot]")
	}
	for _, id := range readers {
		if bot, _, err = c.reader(id).Users.Get(ctx, app.GetSlug()+"[bot]"); !providers.Is(err, providers.RateLimited) {
			break
		}
	}
	if err != nil {
		return providers.Identity{}, fail(op, err)
	}
	identity := providers.Identity{
		User: user(bot), Name: bot.GetLogin(),
		Email: fmt.Sprintf("%d+%s@users.noreply.%s", bot.GetID(), bot.GetLogin(), c.site.web.Hostname()),
	}
	c.identity.Store(&identity)
	return identity, nil
}

// Open returns the repository. Its token is made on first use and shared.
func (c *Connection) Open(ref providers.RepoRef) providers.Host { return c.open(ref) }

func (c *Connection) open(ref providers.RepoRef) *host {
	candidate := &grant{connection: c, id: id64(ref.ID), path: ref.Path}
	candidate.installation.Store(id64(ref.Installation))
	stored, _ := c.grants.LoadOrStore(cmp.Or(ref.ID, ref.Path), candidate)
	grant := stored.(*grant)
	return &host{
		site: c.site, api: c.site.client(grant.pass), credentials: grant.pass, grant: grant,
		self: func(ctx context.Context) (providers.User, error) {
			identity, err := c.Identity(ctx)
			return identity.User, err
		},
	}
}

func (c *Connection) limitsOf(installation int64) *limits {
	stored, _ := c.limits.LoadOrStore(installation, &limits{})
	return stored.(*limits)
}

// installations lists the ids of those that are not suspended.
func (c *Connection) installations(ctx context.Context) (ids []int64, err error) {
	all, err := everyPage(func(page gh.ListOptions) ([]*gh.Installation, *gh.Response, error) {
		return c.app.Apps.ListInstallations(ctx, &page)
	})
	for _, installation := range all {
		if installation.SuspendedAt == nil {
			ids = append(ids, installation.GetID())
		}
	}
	return ids, err
}

// reader sees a whole installation, and so may read nothing but metadata.
func (c *Connection) reader(installation int64) *gh.Client {
	var token *gh.InstallationToken
	return c.site.client(func(ctx context.Context, _ string) (_ pass, err error) {
		if token == nil {
			token, _, err = c.app.Apps.CreateInstallationToken(ctx, installation,
				&gh.InstallationTokenOptions{Permissions: &gh.InstallationPermissions{Metadata: new("read")}})
		}
		return pass{token: token.GetToken(), limits: c.limitsOf(installation)}, err
	})
}
