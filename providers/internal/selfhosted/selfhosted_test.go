package selfhosted_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

func TestLocate(t *testing.T) {
	type values = map[string]string
	kind := selfhosted.Kind{Name: "gitlab", Public: "gitlab.com"}
	for _, c := range []struct {
		remote        string
		env, metadata values
		claimed       bool
		want, refusal string
	}{
		{remote: "git@gitlab.com:a/sub/b.git", claimed: true, want: "https://gitlab.com a/sub/b"},
		{remote: "https://gitlab.com/a/b", env: values{"GITLAB_HOST": "corp.test"}, claimed: true, want: "https://gitlab.com a/b"},
		{remote: "ssh://git@corp.test:2222/a/b.git", env: values{"GITLAB_HOST": "corp.test"}, claimed: true, want: "https://corp.test a/b"},
		{remote: "http://corp.test:8080/git/a/b.git", env: values{"GITLAB_URL": "http://corp.test:8080/git/"}, claimed: true, want: "http://corp.test:8080/git a/b"},
		{remote: "git@corp.test:git/b.git", env: values{"GITLAB_URL": "https://corp.test/git"}, claimed: true, want: "https://corp.test/git git/b"},
		{remote: "https://corp.test/git/a/b", metadata: values{"gitlab_url": "https://corp.test/git"}, claimed: true, want: "https://corp.test/git a/b"},
		{remote: "https://corp.test/a/b", want: "https://corp.test a/b"},
		{remote: "http://[fd00::1]:8080/a/b", want: "http://[fd00::1]:8080 a/b"},
		{metadata: values{"gitlab_repo": "a/b"}, want: "https://gitlab.com a/b"},
		{remote: "https://corp.test/a/b", env: values{"GITLAB_URL": "https://api.test"}, metadata: values{"gitlab_url": "https://api.test"}, want: "https://api.test a/b"},

		{remote: "https://gitlab.com/a/b", metadata: values{"gitlab_url": "https://other.test"}, claimed: true, refusal: "not the remote's host"},
		{remote: "https://corp.test/a/b", metadata: values{"gitlab_url": "http://corp.test"}, claimed: true, refusal: "not the remote's host"},
		{remote: "https://corp.test/a/b", metadata: values{"gitlab_url": "https://corp.test:444"}, claimed: true, refusal: "not the remote's host"},
		{remote: "https://corp.test/a/b", metadata: values{"gitlab_url": "https://corp.test@other.test"}, refusal: "must look like"},
		{remote: "https://corp.test/a/b", metadata: values{"gitlab_repo": "a/../b"}, refusal: "owner/name"},
		{remote: "https://corp.test/a/b", env: values{"GITLAB_TOKEN": " "}, refusal: "set GITLAB_TOKEN"},
	} {
		project := providers.Project{Remote: c.remote, Metadata: c.metadata, Getenv: func(name string) string {
			if value, set := c.env[name]; set || name != "GITLAB_TOKEN" {
				return value
			}
			return "token"
		}}
		assert.Equal(t, c.claimed, kind.ClaimsRemote(t.Context(), project), "%+v", c)
		account, path, err := kind.Locate(project)
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal, "%+v", c)
		} else if assert.NoError(t, err, "%+v", c) {
			assert.Equal(t, c.want, account.URL+" "+path)
		}
	}
}

func TestCallsHaveATimeLimit(t *testing.T) {
	for client, want := range map[*http.Client]time.Duration{nil: providers.CallTimeout, {}: providers.CallTimeout, {Timeout: time.Hour}: time.Hour} {
		account, err := selfhosted.Kind{Public: "example.test"}.Prepare(providers.Account{Token: "token", HTTP: client})
		require.NoError(t, err)
		assert.Equal(t, want, account.HTTP.Timeout)
	}
}
