package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/config"
)

// choice is a repository that the bot could serve.
type choice struct {
	providers.RepoRef
	Served    bool
	host      config.Host
	installer providers.Installer
}

func (w *site) choices(ctx context.Context) (choices []choice, err error) {
	live := w.Live()
	for _, host := range live.Config.Hosts {
		if installer, can := live.Connections[host.Kind.Name].(providers.Installer); can {
			repos, failure := installer.ListRepositories(ctx)
			err = errors.Join(err, failure)
			for _, repo := range repos {
				choices = append(choices, choice{repo.RepoRef, live.Config.Serves(repo.Path), host, installer})
			}
		}
	}
	slices.SortFunc(choices, func(a, b choice) int { return cmp.Compare(a.Path, b.Path) })
	return choices, err
}

// chooseRepositories wires up every repository that the choice covers. Repeating it is harmless.
func (w *site) chooseRepositories(c echo.Context) error {
	ctx := c.Request().Context()
	allow := slices.DeleteFunc(append(c.Request().PostForm["repo"], field(c, "patterns")), func(s string) bool { return s == "" })
	settings := map[string]string{"SNODO_DEFAULT_PROTOCOL": field(c, "protocol")}
	if len(allow) > 0 {
		settings["SNODO_ALLOW"] = strings.Join(allow, ",")
	}
	if err := w.save(ctx, settings); err != nil {
		return err
	}
	choices, err := w.choices(ctx)
	choices = slices.DeleteFunc(choices, func(repo choice) bool { return !repo.Served })
	for _, repo := range choices {
		hook := w.publicURL() + "/webhooks/" + repo.host.Kind.Name
		if failure := repo.installer.Install(ctx, repo.RepoRef, hook, repo.host.WebhookSecret); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", repo.Path, failure))
		}
	}
	if err != nil || len(choices) == 0 {
		return cmp.Or(err, errors.New("choose at least one repository that the bot can reach"))
	}
	return w.Store.SaveSettings(ctx, map[string]string{installedMark: "yes"})
}
