package cmd

import (
	"context"
	"io"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/server"
	"github.com/snodo-bot/snodo-bot/server/bot"
)

func (p *program) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long:  "Run the server. Its settings come from the environment or from snodo-bot.yml.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return p.serve(command.Context(), os.Environ(), os.Stderr, nil)
		},
	}
}

// serve runs a server until ctx ends. With no listener it opens the one in the settings.
func (p *program) serve(ctx context.Context, environ []string, log io.Writer, listener net.Listener) error {
	if err := sandbox.Harden(); err != nil {
		return err
	}
	var plugins io.Closer
	s, err := server.Open(ctx, server.Options{
		Environ: environ, Hosts: hostKinds(), Sandbox: sandbox.Detect, Log: log,
		Handler: func(s *server.Server) (_ server.Handler, err error) {
			handler := &bot.Bot{Store: s.Store, Queue: s.Queue, Live: s.Live, Workspaces: s.Workspaces, Redactor: s.Redactor}
			// Plugins outlive the signal, since runs go on for a moment after it.
			settings := s.Live().Config
			handler.Registry, plugins, err = p.registry(context.WithoutCancel(ctx), settings.PluginDir, settings.Coders, s.Scanner)
			if err == nil {
				for name, failure := range handler.Registry.Plugins.Failed() {
					s.Log.Error().Err(failure).Str("plugin", name).Msg("a plugin failed to load")
				}
			}
			return handler, err
		},
	})
	if err != nil {
		return err
	}
	defer s.Close()
	defer plugins.Close()
	if listener == nil {
		if listener, err = s.Listen(); err != nil {
			return err
		}
	}
	if err := mountWeb(ctx, s, listener.Addr(), log); err != nil {
		return err
	}
	return s.Serve(ctx, listener)
}
