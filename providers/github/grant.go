package github

import (
	"context"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/snodo-bot/snodo-bot/providers"
)

// renewalMargin is the least life that a token has when it is handed to git.
const renewalMargin = 10 * time.Minute

// grant is the App's access to one repository. Its tokens are bound to the
// repository's id, so another repository that takes over the name is out of reach.
type grant struct {
	connection   *Connection
	id           int64
	installation atomic.Int64

	mu      sync.Mutex
	path    string
	token   string
	expires time.Time
}

func (g *grant) pass(ctx context.Context, rejected string) (pass, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	cached := g.token != rejected && time.Until(g.expires) > renewalMargin
	if !cached {
		if err := g.renew(ctx); err != nil {
			return pass{}, err
		}
	}
	return pass{token: g.token, path: g.path, limits: g.limits(), cached: cached}, nil
}

func (g *grant) limits() *limits { return g.connection.limitsOf(g.installation.Load()) }

func (g *grant) renew(ctx context.Context) error {
	g.token, g.expires = "", time.Time{}
	if g.installation.Load() != 0 {
		if err := g.mint(ctx); !providers.Is(err, providers.NotFound) && !providers.Is(err, providers.Refused) {
			return err
		}
	}
	// The payload named no installation, or a transfer or a reinstall has replaced it.
	owner, name, _ := strings.Cut(g.path, "/")
	installation, _, err := g.connection.app.Apps.FindRepositoryInstallation(ctx, owner, name)
	if providers.Is(err, providers.NotFound) {
		return providers.Errorf("get a token", providers.NotFound, "the GitHub App is not installed on %s", g.path)
	} else if err != nil {
		return err
	}
	g.installation.Store(installation.GetID())
	return g.mint(ctx)
}

func (g *grant) mint(ctx context.Context) error {
	scope := gh.InstallationTokenOptions{RepositoryIDs: []int64{g.id}}
	if g.id == 0 {
		scope = gh.InstallationTokenOptions{Repositories: []string{path.Base(g.path)}}
	}
	token, _, err := g.connection.app.Apps.CreateInstallationToken(ctx, g.installation.Load(), &scope)
	if err != nil {
		return err
	}
	g.token, g.expires = token.GetToken(), token.GetExpiresAt().Time
	for _, repository := range token.Repositories {
		g.path = repository.GetFullName()
	}
	return nil
}
