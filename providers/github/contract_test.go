package github_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest"
	"github.com/snodo-bot/snodo-bot/webhook" //nolint:depguard // The tests wire the parser in, as cmd does.
)

func connect(t *testing.T, account providers.Account) *github.Connection {
	t.Helper()
	connection, err := github.Connect(account)
	require.NoError(t, err)
	connection.ParseDelivery = webhook.GitHub{}.Parse
	return connection
}

func TestContract(t *testing.T) {
	t.Parallel()
	server := githubtest.New(t)
	providertest.Run(t, server, connect(t, server.Account()))
}
