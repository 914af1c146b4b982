package providers_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/local"
)

func TestResolve(t *testing.T) {
	factories := map[string]providers.Factory{
		providers.Local: local.Factory{},
		"forge":         local.Factory{Hosts: providers.Hosts{"forge.example"}},
	}
	const claimed = "it claims the remote on forge.example"
	for _, c := range []struct{ remote, named, name, reason string }{
		{"https://user:hunter2@Forge.Example/acme/app.git", "", "forge", claimed},
		{"ssh://git@forge.example:2222/acme/app", "", "forge", claimed},
		{"git@forge.example:acme/sub/app.git", "", "forge", claimed},
		{"https://forge.example.evil.test/a/b", "", "local", "no provider claims the remote on forge.example.evil.test"},
		{"https://evil.test/forge.example/b", "", "local", "no provider claims the remote on evil.test"},
		{"/srv/git/forge.example:app", "", "local", "no provider claims the remote"},
		{"", "", "local", "the repository has no remote"},
		{"git@forge.example:acme/app", "local", "local", "metadata.provider names it"},
	} {
		got, err := providers.Resolve(t.Context(), factories, c.named, providers.Project{Remote: c.remote})
		require.NoError(t, err)
		require.Equal(t, []string{c.name, c.reason}, []string{got.Name, got.Reason}, c.remote)
	}

	got, err := providers.Resolve(t.Context(), factories, "sourcehut", providers.Project{})
	require.ErrorContains(t, err, "SNODO_PLUGIN_DIR")
	require.Equal(t, err.Error(), got.Error)

	got, _ = providers.Resolve(t.Context(), factories, "", providers.Project{})
	_, err = got.Provider.CreateChangeRequest(t.Context(), providers.Proposal{})
	require.True(t, providers.Is(err, providers.Unsupported))
	require.ErrorContains(t, err, "no code host")
}

func TestFailureSaysWhetherToRetry(t *testing.T) {
	for status, retry := range map[int]bool{401: false, 404: false, 408: true, 409: false, 422: false, 429: true, 502: true} {
		response := &http.Response{StatusCode: status, Header: http.Header{"Retry-After": {"7"}}}
		failure, _ := errors.AsType[*providers.ProviderError](providers.Failure("merge", response, errors.New("no")))
		require.Equal(t, retry, failure.Retryable(), status)
		require.Equal(t, 7*time.Second, failure.RetryAfter)
	}
	require.True(t, providers.Is(providers.Failure("merge", nil, errors.New("reset")), providers.Unavailable))
	require.NoError(t, providers.Failure("merge", nil, nil))
}
