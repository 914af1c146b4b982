package gitlab_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers/gitlab"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest"
)

func TestContract(t *testing.T) {
	server := gitlabtest.New(t)
	conn, err := gitlab.Connect(server.Account())
	require.NoError(t, err)
	providertest.Run(t, server, conn)
}
