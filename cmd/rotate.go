package cmd

import (
	"crypto/ed25519"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/server/config"
	"github.com/snodo-bot/snodo-bot/server/store"
)

func (p *program) rotateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rotate-key",
		Short: "Have the server sign receipts with a new key, and print all of its public keys",
		Long:  "Add a key for new receipts, and print all public keys. Run it with a server's settings, while that node is stopped.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			settings, err := config.Load(config.Source{Environ: os.Environ(), Hosts: hostKinds()})
			if settings == nil { // those that are only incomplete may have the rest in the database
				return err
			}
			if _, err := os.Stat(settings.DataDir); err != nil {
				return fmt.Errorf("SNODO_DATA_DIR must be a server's data folder: %w", err)
			}
			db, err := store.Open(ctx, store.Options{Dir: settings.DataDir, URL: settings.DatabaseURL, SecretKey: settings.SecretKey})
			if err != nil {
				return err
			}
			defer db.Close()
			if err := db.RotateSigningKey(ctx); err != nil {
				return err
			}
			keys, err := db.SigningKeys(ctx)
			if err != nil {
				return err
			}
			var pem string
			for _, key := range keys {
				pem += string(audit.EncodePublicKeys(key.Public().(ed25519.PublicKey)))
			}
			return p.print(map[string]string{"keys": pem}, pem)
		},
	}
}
