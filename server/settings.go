package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/snodo-bot/snodo-bot/server/config"
	"github.com/snodo-bot/snodo-bot/server/queue"
)

// Live returns the settings in force and their connections.
func (s *Server) Live() *config.Live { return s.live.Load() }

// SaveSettings stores settings by variable name, and puts them in force here at
// once and on other nodes within seconds. An empty value removes one. If the
// result would not load, nothing is stored. The environment and the file still win.
func (s *Server) SaveSettings(ctx context.Context, changes map[string]string) error {
	for name := range changes {
		if !s.Live().Config.CanSave(name) {
			return fmt.Errorf("%s cannot be saved: set it in the environment or in snodo-bot.yml", name)
		}
	}
	return s.reload(ctx, changes)
}

// reload puts the stored settings in force, with any changes.
func (s *Server) reload(ctx context.Context, changes map[string]string) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	source := s.source
	var err error
	if source.Saved, err = s.Store.Settings(ctx); err != nil {
		return err
	}
	if s.Live() != nil && len(changes) == 0 && maps.Equal(source.Saved, s.source.Saved) {
		return nil
	}
	maps.Copy(source.Saved, changes)
	maps.DeleteFunc(source.Saved, func(_, value string) bool { return value == "" })
	cfg, err := config.Load(source)
	if err != nil {
		return err
	}
	for _, secret := range cfg.Secrets() {
		s.Redactor.Add(secret)
	}
	live, err := cfg.Connect(func(host string, transport http.RoundTripper) *http.Client {
		return &http.Client{Transport: queue.Fenced(s.metrics.watch(host, transport)), Timeout: time.Minute}
	})
	if err != nil {
		return err
	}
	if err := s.Store.SaveSettings(ctx, changes); err != nil {
		return err
	}
	// What happens on a host from now on is the bot's to catch up with.
	for host := range live.Connections {
		if _, err := s.Store.Cursor(ctx, host); err != nil {
			return err
		}
	}
	for _, warning := range cfg.Warnings {
		s.Log.Warn().Msg(warning)
	}
	s.source.Saved = source.Saved
	s.live.Store(live)
	return nil
}
