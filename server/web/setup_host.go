package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/config"
)

// AppFlow registers an app through the operator's browser, on a host that has apps.
type AppFlow interface {
	// Form returns where the browser posts the field "manifest", and its value.
	// The host sends the browser back to /setup/<host>/callback with a code and the state.
	Form(account providers.Account, app NewApp) (target, manifest string, err error)
	// Convert trades the code for the app's settings, and the page that installs it.
	Convert(ctx context.Context, account providers.Account, code string) (settings map[config.Key]string, installURL string, err error)
}

// NewApp is the app that the operator asked for. With no Owner, it is their own.
type NewApp struct{ Name, Owner, PublicURL, State string }

func appTicket() ticket { return ticket{name: "app", life: time.Hour} }

func (w *site) kind(name string) (config.HostKind, error) {
	i := slices.IndexFunc(w.options.Hosts, func(kind config.HostKind) bool { return kind.Name == name })
	if i < 0 || w.publicURL() == "" {
		return config.HostKind{}, errors.New("give the server's address, and then choose one of the hosts on this page")
	}
	return w.options.Hosts[i], nil
}

// connectHost tries a token before it stores it.
func (w *site) connectHost(c echo.Context) (notice string, err error) {
	kind, err := w.kind(field(c, "host"))
	if err != nil {
		return "", err
	}
	account := providers.Account{URL: field(c, "url"), Token: field(c, "token"), HTTP: w.client()}
	if flow := w.options.Apps[kind.Name]; flow != nil {
		return "", w.startApp(c, flow, account)
	}
	ctx := c.Request().Context()
	connection, _, err := kind.Connect(config.Host{Kind: kind, Account: account})
	if err != nil {
		return "", err
	}
	self, err := connection.Identity(ctx)
	if err != nil {
		return "", fmt.Errorf("the host did not accept that address and token: %w", err)
	}
	notice = "Connected as " + self.Login + "."
	id, secret := field(c, "client_id"), field(c, "client_secret")
	if registrar, can := connection.(providers.OAuthRegistrar); can && id == "" {
		id, secret, err = registrar.RegisterOAuth(ctx, w.callbackURL(kind.Name))
	}
	if err != nil {
		notice += " Only the operator can sign in, since the token could not " + err.Error()
	}
	return notice, w.saveHost(ctx, kind, map[config.Key]string{
		config.URL: account.URL, config.Token: account.Token, config.ClientID: id, config.ClientSecret: secret,
		// Webhooks that an earlier try made go on working.
		config.WebhookSecret: cmp.Or(w.Live().Config.Getenv(kind.Variable(config.WebhookSecret)), rand.Text()),
	})
}

// saveHost also reopens the choice of repositories, which now may be others.
func (w *site) saveHost(ctx context.Context, kind config.HostKind, values map[config.Key]string) error {
	settings := map[string]string{}
	for key, value := range values {
		settings[kind.Variable(key)] = value
	}
	if err := w.save(ctx, settings); err != nil {
		return err
	}
	return w.Store.SaveSettings(ctx, map[string]string{installedMark: ""})
}

func (w *site) startApp(c echo.Context, flow AppFlow, account providers.Account) error {
	begun := trip{Host: field(c, "host"), State: rand.Text(), URL: account.URL}
	app := NewApp{Name: field(c, "name"), Owner: field(c, "owner"), PublicURL: w.publicURL(), State: begun.State}
	target, manifest, err := flow.Form(account, app)
	if err != nil {
		return err
	}
	address, err := url.Parse(target)
	if err != nil {
		return err
	}
	w.setCookie(c, appTicket(), begun)
	c.Response().Header().Set(echo.HeaderContentSecurityPolicy, contentPolicy+" "+address.Scheme+"://"+address.Host)
	return w.render(c, http.StatusOK, "app", "Create the app", struct{ Site, Target, Manifest string }{address.Host, target, manifest})
}

func (w *site) finishApp(c echo.Context) error {
	begun, err := w.endTrip(c, appTicket())
	if err != nil {
		return err
	}
	kind, err := w.kind(begun.Host)
	if err != nil {
		return err
	}
	ctx := c.Request().Context()
	values, installURL, err := w.options.Apps[kind.Name].Convert(ctx, providers.Account{URL: begun.URL, HTTP: w.client()}, c.QueryParam("code"))
	if err == nil {
		values[config.URL] = begun.URL
		err = w.saveHost(ctx, kind, values)
	}
	if err != nil {
		return w.showSetup(c, http.StatusBadGateway, setupView{Step: "host", Problem: w.Redactor.String(err.Error())})
	}
	return c.Redirect(http.StatusSeeOther, installURL)
}
