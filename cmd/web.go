package cmd

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github"
	"github.com/snodo-bot/snodo-bot/server"
	"github.com/snodo-bot/snodo-bot/server/config"
	"github.com/snodo-bot/snodo-bot/server/web"
)

// mountWeb adds the pages, and prints the way into setup if that is open. The
// link is a plain line so that a terminal makes it clickable.
func mountWeb(ctx context.Context, s *server.Server, address net.Addr, terminal io.Writer) error {
	link, err := web.Mount(ctx, s, web.Options{
		Address: address, Hosts: hostKinds(),
		Titles: map[string]string{"github": "GitHub", "gitlab": "GitLab", "gitea": "Gitea"},
		Apps:   map[string]web.AppFlow{"github": githubApp{}},
	})
	if link != "" {
		fmt.Fprintf(terminal, "To set snodo-bot up, open this link. It works once.\n\n    %s\n\n", link)
	}
	return err
}

// githubApp is GitHub's manifest flow.
type githubApp struct{}

func (githubApp) Form(account providers.Account, app web.NewApp) (target, manifest string, err error) {
	text, _ := json.Marshal(github.Manifest(app.Name, app.PublicURL)) // It holds only strings.
	target, err = github.ManifestTarget(account, app.Owner, app.State)
	return target, string(text), err
}

func (githubApp) Convert(ctx context.Context, account providers.Account, code string) (map[config.Key]string, string, error) {
	app, err := github.Convert(ctx, account, code)
	return map[config.Key]string{
		config.AppID: app.ID, config.PrivateKey: app.PrivateKey, config.WebhookSecret: app.WebhookSecret,
		config.ClientID: app.ClientID, config.ClientSecret: app.ClientSecret,
	}, app.InstallURL, err
}
