package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/snodo-bot/snodo-bot/server/config"
)

// Marks are stored beside the settings, where they never age out.
const (
	installedMark = "setup installed"
	closedMark    = "setup closed"
)

// A link lasts no longer than the store remembers its use, which is a day at least.
func linkTicket() ticket  { return ticket{name: "link", life: 24 * time.Hour} }
func setupTicket() ticket { return ticket{name: "setup", life: 24 * time.Hour} }

// beginSetup closes setup for good if a host was configured outside it.
func (w *site) beginSetup(ctx context.Context) (link string, err error) {
	saved, err := w.Store.Settings(ctx)
	if err != nil || saved[closedMark] != "" {
		return "", err
	}
	if slices.ContainsFunc(w.Live().Config.Hosts, func(host config.Host) bool {
		return slices.ContainsFunc(host.Kind.Required, func(key config.Key) bool { return saved[host.Kind.Variable(key)] == "" })
	}) {
		return "", w.closeSetup(ctx)
	}
	host, port, err := net.SplitHostPort(w.options.Address.String())
	if net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	// An address that setup saved may be the very mistake that needs mending.
	if w.publicURL() != "" && saved["SNODO_PUBLIC_URL"] == "" {
		return w.linkAt(w.publicURL()), err
	}
	return w.linkAt("http://" + net.JoinHostPort(host, port)), err
}

func (w *site) linkAt(root string) string {
	return root + "/setup?token=" + w.seal(linkTicket(), rand.Text())
}

func (w *site) closeSetup(ctx context.Context) error {
	return w.Store.SaveSettings(ctx, map[string]string{closedMark: "yes"})
}

// duringSetup admits the browser that opened a link, and the operator.
func (w *site) duringSetup(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx := c.Request().Context()
		saved, err := w.Store.Settings(ctx)
		if err != nil {
			return err
		} else if saved[closedMark] != "" {
			return echo.NewHTTPError(http.StatusNotFound, "Setup is complete. Settings now change in the environment or in snodo-bot.yml.")
		}
		var link string
		if w.unseal(linkTicket(), c.QueryParam("token"), &link) {
			if first, err := w.Store.Once(ctx, "setup/"+link); err != nil {
				return err
			} else if first {
				w.setCookie(c, setupTicket(), true)
				return w.redirect(c, "/setup")
			}
		}
		if who, known := w.identify(c); (!known || !who.Operator) && !w.readCookie(c, setupTicket(), new(bool)) {
			return echo.NewHTTPError(http.StatusUnauthorized, "Setup opens through the link that the server printed when it started. Each link works once; restart the server for another.")
		}
		return next(c)
	}
}

// setupSubmit does one step, and shows what came of it above the next.
func (w *site) setupSubmit(c echo.Context) error {
	step := field(c, "step")
	var notice string
	var err error
	switch step {
	case "address":
		err = w.saveAddress(c)
	case "host":
		notice, err = w.connectHost(c)
	case "model":
		notice, err = w.chooseModel(c)
	case "repositories":
		err = w.chooseRepositories(c)
	case "checklist":
		err = w.finishSetup(c)
	default:
		return echo.NewHTTPError(http.StatusBadRequest, "Setup has no such step.")
	}
	switch {
	case c.Response().Committed:
		return err
	case err != nil:
		return w.showSetup(c, http.StatusUnprocessableEntity, setupView{Step: step, Problem: w.Redactor.String(err.Error())})
	}
	return w.showSetup(c, http.StatusOK, setupView{Notice: notice})
}

// save refuses a value that the environment or the file would overrule.
func (w *site) save(ctx context.Context, changes map[string]string) error {
	saved, err := w.Store.Settings(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if now := w.Live().Config.Getenv(name); now == changes[name] {
			delete(changes, name)
		} else if now != strings.TrimSpace(saved[name]) {
			return fmt.Errorf("%s is set in the environment or in snodo-bot.yml, which wins over this page: change it there, or give the same value here", name)
		}
	}
	return w.SaveSettings(ctx, changes)
}

func (w *site) saveAddress(c echo.Context) error {
	return w.save(c.Request().Context(), map[string]string{
		"SNODO_PUBLIC_URL": field(c, "url"), "SNODO_ADMIN_TOKEN": cmp.Or(w.Live().Config.AdminToken, rand.Text()),
	})
}

func (w *site) finishSetup(c echo.Context) error {
	saved, err := w.Store.Settings(c.Request().Context())
	if err != nil {
		return err
	}
	for _, step := range w.steps(saved) {
		if !step.Done && step.Name != "checklist" {
			return fmt.Errorf("the step %q is not done yet", step.Name)
		}
	}
	if err := w.closeSetup(c.Request().Context()); err != nil {
		return err
	}
	c.SetCookie(w.cookie(c, setupTicket()))
	return w.admit(c, viewer{Operator: true}, "/")
}
