// Package web is what people see of the server: setup, the dashboard and the JSON API.
package web

import (
	"context"
	"embed"
	"errors"
	"html/template"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"github.com/snodo-bot/snodo-bot/server"
	"github.com/snodo-bot/snodo-bot/server/config"
)

//go:embed templates static openapi.yaml
var files embed.FS

// contentPolicy ends in form-action, so that one page can add a target.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'self'; frame-ancestors 'none'; form-action 'self'"

const maxForm = 1 << 20

// Options are what the wiring gives the pages.
type Options struct {
	// Address is where the server listens, for a link while it has no public URL.
	Address net.Addr
	Hosts   []config.HostKind
	// Titles spell the hosts' names as their makers do.
	Titles map[string]string
	// Apps are by the host's name. Other hosts are set up with a token.
	Apps map[string]AppFlow
}

type site struct {
	*server.Server
	options   Options
	templates *template.Template
	forgery   http.CrossOriginProtection
	access    accessCache
}

// Mount adds the routes. If setup is open, it returns a one-time link to it.
func Mount(ctx context.Context, s *server.Server, options Options) (setupLink string, err error) {
	w := &site{Server: s, options: options}
	if w.templates, err = template.New("").Funcs(w.functions()).ParseFS(files, "templates/*.html"); err != nil {
		return "", err
	}
	e := s.Echo
	e.Pre(w.stripBase)

	e.GET("/static/*", echo.StaticDirectoryHandler(echo.MustSubFS(files, "static"), true), w.guard)
	e.GET("/api/v1/key", w.publicKeys, w.guard)
	e.POST("/login", w.operatorLogin, w.guard)
	e.GET("/login/:host", w.startLogin, w.guard)
	e.GET("/login/:host/callback", w.finishLogin, w.guard)
	e.POST("/logout", w.logout, w.guard)

	for path, handler := range map[string]echo.HandlerFunc{
		"/":                        w.runsPage,
		"/runs/:id":                w.runPage,
		"/repos":                   w.reposPage,
		"/repos/:host/:repo":       w.repoPage,
		"/deliveries":              w.deliveriesPage,
		"/api/v1/openapi.yaml":     echo.StaticFileHandler("openapi.yaml", files),
		"/api/v1/runs":             w.listRuns,
		"/api/v1/runs/:id":         w.getRun,
		"/api/v1/runs/:id/audit":   w.getAudit,
		"/api/v1/runs/:id/receipt": w.getReceipt,
	} {
		e.GET(path, handler, w.guard, w.signedIn)
	}

	e.GET("/setup", w.setupPage, w.guard, w.duringSetup)
	e.POST("/setup", w.setupSubmit, w.guard, w.duringSetup)
	e.GET("/setup/:host/callback", w.finishApp, w.guard, w.duringSetup)
	return w.beginSetup(ctx)
}

// guard is what every route has: safe headers, no forged or outsized forms,
// and errors that a person can read.
func (w *site) guard(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		request, header := c.Request(), c.Response().Header()
		header.Set(echo.HeaderContentSecurityPolicy, contentPolicy)
		header.Set(echo.HeaderXContentTypeOptions, "nosniff")
		header.Set(echo.HeaderReferrerPolicy, "same-origin")
		header.Set(echo.HeaderCacheControl, "no-store")
		request.Body = http.MaxBytesReader(c.Response().Writer, request.Body, maxForm)

		var err error
		switch address, _ := url.QueryUnescape(request.URL.RequestURI()); {
		case w.forgery.Check(request) != nil:
			err = echo.NewHTTPError(http.StatusForbidden, "That form was sent from another site, so nothing was done.")
		case request.ParseForm() != nil || !utf8.ValidString(address) || strings.Contains(address, "\x00"):
			err = echo.NewHTTPError(http.StatusBadRequest, "The address or the form is malformed, or over 1 MB.")
		default:
			err = next(c)
		}
		if err == nil || isAPI(c) || c.Response().Committed {
			return err
		}
		failure, expected := errors.AsType[*echo.HTTPError](err)
		if !expected {
			w.Log.Error().Err(err).Str("route", c.Path()).Msg("request failed")
			failure = echo.NewHTTPError(http.StatusInternalServerError, "Something went wrong. The server's log says what.")
		}
		return w.render(c, failure.Code, "error", http.StatusText(failure.Code), failure.Message)
	}
}

func isAPI(c echo.Context) bool { return strings.HasPrefix(c.Path(), "/api/") }

func (w *site) publicURL() string { return w.Live().Config.PublicURL }

// base is the public URL's path, under which every link goes.
func (w *site) base() string {
	public, _ := url.Parse(w.publicURL()) // The settings have checked it.
	return public.Path
}

// stripBase serves a sub-path whether or not the proxy in front removes it.
func (w *site) stripBase(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		address, base := c.Request().URL, w.base()
		if rest, under := strings.CutPrefix(address.Path, base+"/"); base != "" && (under || address.Path == base) {
			address.Path, address.RawPath = "/"+strings.TrimPrefix(rest, base), ""
		}
		return next(c)
	}
}

func (w *site) redirect(c echo.Context, path string) error {
	return c.Redirect(http.StatusSeeOther, w.base()+path)
}

// client is for calls that no connection makes. It trusts SNODO_CA_FILE as they do.
func (w *site) client() *http.Client {
	return &http.Client{Transport: w.Live().Vendors.Transport, Timeout: 30 * time.Second}
}
