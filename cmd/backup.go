package cmd

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/snodo-bot/snodo-bot/server/config"
	"github.com/snodo-bot/snodo-bot/server/store"
)

func (p *program) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FOLDER",
		Short: "Copy a server's SQLite database and key to a new folder",
		Long:  "Copy the database and its key to a new folder, which can serve as a data folder. Run it with the server's settings; the server may be running.",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			settings, err := config.Load(config.Source{Environ: os.Environ(), Hosts: hostKinds()})
			if settings == nil {
				return err
			}
			if err := store.Backup(command.Context(), settings.DataDir, args[0]); err != nil {
				return err
			}
			return p.print(map[string]string{"folder": args[0]}, "Backed up to "+args[0]+"\n")
		},
	}
}
