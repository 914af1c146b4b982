package web

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
)

// ticket is a kind of value that a browser carries for the server. It is
// sealed with the store's key, so every node reads it and none stores it.
type ticket struct {
	name string
	life time.Duration
	// boundTo voids the tickets that were sealed while it was different.
	boundTo string
}

type sealedValue struct {
	Expires int64 `json:"e"`
	Value   any   `json:"v"`
}

func (w *site) seal(t ticket, value any) string {
	text, _ := json.Marshal(sealedValue{time.Now().Add(t.life).Unix(), value}) // Tickets hold only strings and flags.
	return base64.RawURLEncoding.EncodeToString(w.Store.Seal(t.name+"/"+t.boundTo, text))
}

// unseal reports whether the ticket is genuine and still good.
func (w *site) unseal(t ticket, text string, into any) bool {
	sealed, _ := base64.RawURLEncoding.DecodeString(text) // What does not decode does not open.
	plain, err := w.Store.Unseal(t.name+"/"+t.boundTo, sealed)
	content := sealedValue{Value: into}
	return err == nil && json.Unmarshal(plain, &content) == nil && time.Now().Unix() < content.Expires
}

// cookie is the ticket's cookie with no value. Setting it so removes it.
func (w *site) cookie(c echo.Context, t ticket) *http.Cookie {
	cookie := &http.Cookie{Name: "snodo_" + t.name, Path: "/", MaxAge: -1, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if c.Scheme() == "https" || strings.HasPrefix(w.publicURL()+"/", "https://"+c.Request().Host+"/") {
		// The prefix keeps a sibling domain from planting one.
		cookie.Name, cookie.Secure = "__Host-"+cookie.Name, true
	}
	return cookie
}

func (w *site) setCookie(c echo.Context, t ticket, value any) {
	cookie := w.cookie(c, t)
	cookie.Value, cookie.MaxAge = w.seal(t, value), int(t.life.Seconds())
	c.SetCookie(cookie)
}

func (w *site) readCookie(c echo.Context, t ticket, into any) bool {
	cookie, err := c.Cookie(w.cookie(c, t).Name)
	return err == nil && w.unseal(t, cookie.Value, into)
}

// trip is a browser's visit to a host, from which it returns with a code.
type trip struct {
	Host, State string
	// Verifier and Next belong to a sign-in, and URL to the making of an app.
	Verifier, Next, URL string
}

// endTrip returns the trip that this browser began, once.
func (w *site) endTrip(c echo.Context, t ticket) (begun trip, err error) {
	if !w.readCookie(c, t, &begun) || begun.Host != c.Param("host") || begun.State != c.QueryParam("state") {
		return begun, echo.NewHTTPError(http.StatusBadRequest, "This was not started in this browser, or took too long. Please start again.")
	}
	c.SetCookie(w.cookie(c, t))
	return begun, nil
}
