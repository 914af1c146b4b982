// Package cmd is the snodo-bot program: its wiring, and one file for each command.
// It is a package so that a custom build can add extensions of its own.
package cmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/extensions"
)

// program is what the commands share.
type program struct {
	extend []func(*extensions.Registry) error
	json   bool
}

// Main runs the program and exits. Each function may add to the registry, after
// what ships and before the plugins. It must be the first call in main.
func Main(extend ...func(*extensions.Registry) error) {
	sandbox.Init()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	p := &program{extend: extend}
	command, err := p.root().ExecuteContextC(ctx)
	stop()

	code, decided := errors.AsType[exitCode](err)
	if err != nil && !decided {
		if code = 1; command.Name() == "validate" {
			code = exitInternal
		}
		fmt.Fprintln(os.Stderr, "snodo-bot:", report.Printable(err.Error()))
		// After a mistake on the command line, the flag may not have been read.
		if p.json = p.json || slices.Contains(os.Args, "--json"); p.json {
			_ = p.print(failure{Error: err.Error(), ExitCode: code}, "")
		}
	}
	os.Exit(int(code))
}

func (p *program) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "snodo-bot",
		Short:         "Turn issues into validated change requests, by the rules in .snodo/protocol.yml",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().BoolVar(&p.json, "json", false, "print the result as JSON")
	// The flag library shows every switch as --name[=true|false].
	cobra.AddTemplateFunc("plain", strings.NewReplacer("[=true|false]", strings.Repeat(" ", 13)).Replace)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", ".FlagUsages | plain"))
	root.AddCommand(
		p.serveCommand(), p.demoCommand(), p.runCommand(), p.validateCommand(), p.checkCommand(), p.readyCommand(), p.initCommand(),
		p.verifyCommand(), p.backtestCommand(), p.backupCommand(), p.rotateCommand(), p.versionCommand(),
	)
	return root
}

// exitCode ends a command that has already printed its result.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func exitUnless(ok bool) exitCode {
	if ok {
		return 0
	}
	return 1
}

// finish prints a command's result and ends the command with the code.
func (p *program) finish(result any, text string, code exitCode) error {
	return cmp.Or[error](p.print(result, text), code)
}

type failure struct {
	Error    string   `json:"error"`
	ExitCode exitCode `json:"exit_code"`
}

// print writes a command's result to standard output, as JSON or as text.
func (p *program) print(result any, text string) error {
	if !p.json {
		_, err := fmt.Print(report.Printable(text))
		return err
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
