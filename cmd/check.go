package cmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/snodo-bot/snodo-bot/protocol"
)

type checked struct {
	OK       bool              `json:"ok"`
	Errors   protocol.Problems `json:"errors"`
	Warnings protocol.Problems `json:"warnings"`
}

func (p *program) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check [FILE]",
		Short: "Load a protocol and list every error in it",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			t, err := p.openTerminal(command.Context())
			if err != nil {
				return err
			}
			defer t.Close()
			return p.check(t, append(args, protocolPath())[0])
		},
	}
}

func (p *program) check(t *terminal, path string) error {
	_, warnings, err := t.load(path)
	problems, refused := errors.AsType[protocol.Problems](err)
	if err != nil && !refused {
		return err
	}
	var text string
	for _, problem := range problems {
		text += problem.String() + "\n"
	}
	for _, warning := range warnings {
		text += fmt.Sprintf("%s:%d: warning: %s\n", warning.File, warning.Line, warning.Message)
	}
	if !refused {
		text += path + " is valid\n"
	}
	return p.finish(checked{!refused, append(protocol.Problems{}, problems...), append(protocol.Problems{}, warnings...)}, text, exitUnless(!refused))
}
