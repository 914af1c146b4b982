package cmd

import (
	"context"
	"errors"
	"io"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/coders"
	"github.com/snodo-bot/snodo-bot/extensions/plugin"
	"github.com/snodo-bot/snodo-bot/extensions/predicates"
	"github.com/snodo-bot/snodo-bot/extensions/secrets"
	"github.com/snodo-bot/snodo-bot/extensions/tools"
	"github.com/snodo-bot/snodo-bot/extensions/validators"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitea"
	"github.com/snodo-bot/snodo-bot/providers/github"
	"github.com/snodo-bot/snodo-bot/providers/gitlab"
	"github.com/snodo-bot/snodo-bot/providers/local"
	"github.com/snodo-bot/snodo-bot/server/config"
	"github.com/snodo-bot/snodo-bot/webhook"
)

// registry installs what ships first, which reserves its names. Closing the
// result ends the plugins.
func (p *program) registry(ctx context.Context, pluginDir string, commands []coders.Command, scanner *secrets.Scanner) (*extensions.Registry, io.Closer, error) {
	r := &extensions.Registry{}
	err := errors.Join(
		validators.Register(r), predicates.Register(r, scanner), coders.Register(r, commands), tools.Register(r),
		r.Providers.Add(local.Factory{}, providers.Local),
		r.Providers.Add(github.Factory{}, "github"),
		r.Providers.Add(gitlab.Factory{}, "gitlab"),
		r.Providers.Add(gitea.Factory{}, "gitea"),
	)
	for _, extend := range p.extend {
		err = errors.Join(err, extend(r))
	}
	if err != nil {
		return nil, nil, err
	}
	return r, plugin.Load(ctx, pluginDir, r), nil
}

// hostKinds are the hosts that a server can connect to.
func hostKinds() []config.HostKind {
	signIn := []config.Key{config.ClientID, config.ClientSecret}
	return []config.HostKind{{
		Name:     "github",
		Required: []config.Key{config.AppID, config.PrivateKey, config.WebhookSecret},
		Optional: append([]config.Key{config.URL}, signIn...),
		Connect: func(host config.Host) (providers.Connection, webhook.Source, error) {
			source := webhook.GitHub{Secret: host.WebhookSecret}
			connection, err := github.Connect(host.Account)
			if err == nil {
				connection.ParseDelivery = source.Parse
			}
			return connection, source, err
		},
	}, {
		Name:     "gitlab",
		Required: []config.Key{config.Token, config.WebhookSecret},
		Optional: append([]config.Key{config.URL, config.SigningToken}, signIn...),
		Connect: func(host config.Host) (providers.Connection, webhook.Source, error) {
			connection, err := gitlab.Connect(host.Account)
			return connection, webhook.GitLab{Secret: host.WebhookSecret, SigningToken: host.SigningToken}, err
		},
	}, {
		Name:     "gitea",
		Required: []config.Key{config.URL, config.Token, config.WebhookSecret},
		Optional: signIn,
		Connect: func(host config.Host) (providers.Connection, webhook.Source, error) {
			connection, err := gitea.Connect(host.Account)
			return connection, webhook.Gitea{Secret: host.WebhookSecret}, err
		},
	}}
}
