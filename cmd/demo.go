package cmd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/snodo-bot/snodo-bot/cmd/demo"
)

func (p *program) demoCommand() *cobra.Command {
	var once bool
	command := &cobra.Command{
		Use:   "demo",
		Short: "Watch an issue become a pull request, with no account or key",
		Long:  "Run the real server against a stand-in for GitHub, with a scripted model unless SNODO_MODEL is set.",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return p.demo(command.Context(), once) },
	}
	command.Flags().BoolVar(&once, "once", false, "exit after the pull request")
	return command
}

func (p *program) demo(ctx context.Context, once bool) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	show, err := demo.Stage("http://"+listener.Addr().String(), os.Environ(), progress)
	if err != nil {
		return err
	}
	defer show.Close()

	ctx, stop := context.WithCancelCause(ctx)
	served := make(chan struct{})
	go func() {
		defer close(served)
		stop(p.serve(ctx, slices.Clone(show.Environ), os.Stderr, listener))
	}()
	defer func() { stop(nil); <-served }()

	result, err := show.Play(ctx)
	if err != nil {
		return err
	}
	if err := p.print(result, result.String()); err != nil || once {
		return err
	}
	progress("The server is still running. Its dashboard is at %s, and the operator's token is %s\nCtrl-C ends the demo.", show.URL, show.Token)
	if <-ctx.Done(); !errors.Is(context.Cause(ctx), context.Canceled) {
		return fmt.Errorf("the server stopped: %w", context.Cause(ctx))
	}
	return nil
}
