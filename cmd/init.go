package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	detect "github.com/snodo-bot/snodo-bot/extensions/project"
	"github.com/snodo-bot/snodo-bot/protocol"
)

type initialised struct {
	Path        string `json:"path"`
	Template    string `json:"template"`
	Language    string `json:"language"`
	TestCommand string `json:"test_command"`
}

func (p *program) initCommand() *cobra.Command {
	var done initialised
	command := &cobra.Command{
		Use:   "init",
		Short: "Write a protocol for this repository",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return p.init(done) },
	}
	names := protocol.TemplateNames()
	command.Flags().StringVar(&done.Template, "template", "default", "the template's `name`: "+strings.Join(names, ", "))
	command.Flags().StringVar(&done.TestCommand, "test-command", "", "the `command` that runs the tests, if not the one detected")
	_ = command.RegisterFlagCompletionFunc("template", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
	return command
}

func (p *program) init(done initialised) error {
	root := os.DirFS(projectRoot())
	done.Path, done.Language, done.TestCommand = protocolPath(), detect.Language(root), cmp.Or(done.TestCommand, detect.TestCommand(root))
	text, err := protocol.Template(done.Template, done.TestCommand)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(done.Path); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is there already; move it away to start again", done.Path)
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(done.Path), 0o755), os.WriteFile(done.Path, text, 0o644)); err != nil {
		return err
	}
	found := "No test command was found; set tooling.test_command in the file."
	if done.TestCommand != "" {
		found = fmt.Sprintf("%s, tested with: %s", strings.TrimSpace(done.Language+" project"), done.TestCommand)
	}
	return p.print(done, fmt.Sprintf("Wrote %s from the %s template.\n%s\nCommit it; `snodo-bot ready` says what else is needed.\n", done.Path, done.Template, found))
}
