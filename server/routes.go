package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
)

func (s *Server) route() {
	s.Echo = echo.New()
	s.Echo.Logger.SetOutput(s.Log)
	s.Echo.HTTPErrorHandler = func(err error, c echo.Context) {
		if _, expected := errors.AsType[*echo.HTTPError](err); !expected {
			s.Log.Error().Err(err).Str("route", c.Path()).Msg("request failed")
		}
		s.Echo.DefaultHTTPErrorHandler(err, c)
	}
	s.Echo.POST("/webhooks/:host", s.receive)
	s.Echo.POST("/webhooks/:host/", s.receive)
	s.Echo.GET("/healthz", func(c echo.Context) error { return c.String(http.StatusOK, "ok\n") })
	s.Echo.GET("/readyz", s.ready)
	scrape := s.metrics.handler(s.Store)
	s.Echo.GET("/metrics", func(c echo.Context) error {
		scheme, token, _ := strings.Cut(c.Request().Header.Get(echo.HeaderAuthorization), " ")
		if !strings.EqualFold(scheme, "Bearer") || !s.IsAdminToken(token) {
			c.Response().Header().Set(echo.HeaderWWWAuthenticate, "Bearer")
			return echo.NewHTTPError(http.StatusUnauthorized, "send SNODO_ADMIN_TOKEN as a bearer token")
		}
		scrape.ServeHTTP(c.Response(), c.Request())
		return nil
	})
}

// IsAdminToken reports whether SNODO_ADMIN_TOKEN is set, and is this token.
func (s *Server) IsAdminToken(token string) bool {
	admin := s.Live().Config.AdminToken
	want, got := sha256.Sum256([]byte(admin)), sha256.Sum256([]byte(token))
	return admin != "" && subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

type readiness struct {
	Ready    bool         `json:"ready"`
	Database string       `json:"database"`
	Sandbox  sandbox.Tier `json:"sandbox"`
}

// ready answers anyone, so the cause of a failure goes only to the log.
func (s *Server) ready(c echo.Context) error {
	ctx, cancel := context.WithTimeout(c.Request().Context(), 5*time.Second)
	defer cancel()
	answer := readiness{Ready: !s.stopping.Load(), Database: "ok", Sandbox: s.Tier}
	if err := s.Store.Ping(ctx); err != nil {
		s.Log.Error().Err(err).Msg("not ready")
		answer.Ready, answer.Database = false, "unavailable"
	}
	if !answer.Ready {
		return c.JSON(http.StatusServiceUnavailable, answer)
	}
	return c.JSON(http.StatusOK, answer)
}
