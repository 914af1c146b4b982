package gitea_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers/gitea"
	"github.com/snodo-bot/snodo-bot/providers/gitea/giteatest"
	"github.com/snodo-bot/snodo-bot/providers/providertest"
)

func TestSlowContract(t *testing.T) {
	testenv.Slow(t)
	testenv.Program(t, "gitea")
	server := giteatest.Start(t)
	conn, err := gitea.Connect(server.Account())
	require.NoError(t, err)
	providertest.Run(t, server, conn)
}
