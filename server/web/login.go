package web

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/oauth2"

	"github.com/snodo-bot/snodo-bot/providers"
)

// viewer is the operator, or a person on one host.
type viewer struct {
	Operator bool
	Host     string
	User     providers.User
}

func viewerOf(c echo.Context) viewer {
	who, _ := c.Get("viewer").(viewer)
	return who
}

// session ends for everyone when the admin token changes.
func (w *site) session() ticket {
	return ticket{name: "session", life: 12 * time.Hour, boundTo: w.Live().Config.AdminToken}
}

func loginTicket() ticket { return ticket{name: "login", life: 15 * time.Minute} }

func (w *site) identify(c echo.Context) (who viewer, known bool) {
	scheme, token, _ := strings.Cut(c.Request().Header.Get(echo.HeaderAuthorization), " ")
	if strings.EqualFold(scheme, "Bearer") && w.IsAdminToken(token) {
		return viewer{Operator: true}, true
	}
	known = w.readCookie(c, w.session(), &who)
	return who, known
}

func (w *site) signedIn(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		who, known := w.identify(c)
		if !known {
			return w.askToSignIn(c, c.Request().URL.RequestURI(), "")
		}
		c.Set("viewer", who)
		return next(c)
	}
}

func (w *site) askToSignIn(c echo.Context, next, problem string) error {
	c.Response().Header().Set(echo.HeaderWWWAuthenticate, "Bearer")
	if isAPI(c) {
		return echo.NewHTTPError(http.StatusUnauthorized, "Send SNODO_ADMIN_TOKEN as a bearer token, or sign in.")
	}
	settings := w.Live().Config
	view := struct {
		Next, Problem, PublicURL string
		Hosts                    []string
		HasToken, HasHost        bool
	}{Next: next, Problem: problem, PublicURL: settings.PublicURL, HasToken: settings.AdminToken != "", HasHost: len(settings.Hosts) > 0}
	for _, host := range settings.Hosts {
		if _, _, err := w.oauth(host.Kind.Name); err == nil {
			view.Hosts = append(view.Hosts, host.Kind.Name)
		}
	}
	return w.render(c, http.StatusUnauthorized, "login", "Sign in", view)
}

// admit starts a session, and goes on to a page of this site whatever next says.
func (w *site) admit(c echo.Context, who viewer, next string) error {
	w.setCookie(c, w.session(), who)
	page, query, _ := strings.Cut(next, "?")
	values, _ := url.ParseQuery(query) // What is malformed is left out.
	return w.redirect(c, (&url.URL{Path: path.Clean("/" + page), RawQuery: values.Encode()}).String())
}

func (w *site) operatorLogin(c echo.Context) error {
	if !w.IsAdminToken(field(c, "token")) {
		return w.askToSignIn(c, field(c, "next"), "That is not the admin token.")
	}
	return w.admit(c, viewer{Operator: true}, field(c, "next"))
}

func (w *site) logout(c echo.Context) error {
	c.SetCookie(w.cookie(c, w.session()))
	return w.redirect(c, "/")
}

func (w *site) callbackURL(host string) string { return w.publicURL() + "/login/" + host + "/callback" }

func (w *site) oauth(name string) (*oauth2.Config, providers.SignIn, error) {
	live := w.Live()
	signIn, offered := live.Connections[name].(providers.SignIn)
	for _, host := range live.Config.Hosts {
		if offered && host.Kind.Name == name && host.ClientID != "" && live.Config.PublicURL != "" {
			endpoints := signIn.OAuth()
			return &oauth2.Config{
				ClientID: host.ClientID, ClientSecret: host.ClientSecret, RedirectURL: w.callbackURL(name), Scopes: endpoints.Scopes,
				Endpoint: oauth2.Endpoint{AuthURL: endpoints.AuthURL, TokenURL: endpoints.TokenURL, AuthStyle: oauth2.AuthStyleInParams},
			}, signIn, nil
		}
	}
	return nil, nil, echo.NewHTTPError(http.StatusNotFound, "Signing in with that host is not set up. It takes SNODO_PUBLIC_URL and the host's OAuth client.")
}

func (w *site) startLogin(c echo.Context) error {
	client, _, err := w.oauth(c.Param("host"))
	if err != nil {
		return err
	}
	begun := trip{Host: c.Param("host"), State: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: c.QueryParam("next")}
	w.setCookie(c, loginTicket(), begun)
	return c.Redirect(http.StatusSeeOther, client.AuthCodeURL(begun.State, oauth2.S256ChallengeOption(begun.Verifier)))
}

// finishLogin uses the person's token to learn who they are, and keeps nothing of it.
func (w *site) finishLogin(c echo.Context) error {
	begun, err := w.endTrip(c, loginTicket())
	if err != nil {
		return err
	}
	client, host, err := w.oauth(begun.Host)
	if err != nil {
		return err
	}
	ctx := context.WithValue(c.Request().Context(), oauth2.HTTPClient, w.client())
	var person providers.User
	token, err := client.Exchange(ctx, c.QueryParam("code"), oauth2.VerifierOption(begun.Verifier))
	if err == nil {
		person, err = host.WhoIs(ctx, token.AccessToken)
	}
	if err != nil {
		w.Log.Warn().Err(err).Str("host", begun.Host).Msg("a sign-in failed")
		return w.askToSignIn(c, begun.Next, "The host did not confirm who you are. Try again; the server's log has the cause.")
	}
	return w.admit(c, viewer{Host: begun.Host, User: person}, begun.Next)
}

// field is a posted value as its author meant it, without what pasting adds.
func field(c echo.Context, name string) string {
	return strings.TrimSpace(c.Request().PostFormValue(name))
}
