package web_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func TestFromAGitLabTokenToSigningIn(t *testing.T) {
	host, model, server := gitlabtest.New(t), llmtest.New(script), rig.NewServer(t)
	defer model.Close()
	repo := host.NewRepo(t, rig.Files(rig.Protocol))
	server.Start()
	operator := visit(t, server)
	operator.expect(200, find(t, `(http\S+/setup\?token=\S+)`, server.Log()))
	operator.expect(200, "/setup", "step", "address", "url", server.URL)
	connect := []string{"step", "host", "host", "gitlab", "url", host.URL, "client_id", gitlabtest.ClientID, "client_secret", gitlabtest.ClientSecret, "token"}
	operator.expect(422, "/setup", append(connect, "wrong")...)
	operator.expect(200, "/setup", append(connect, host.Account().Token)...)
	operator.expect(200, "/setup", "step", "model", "model", llmtest.Model, "key", llmtest.Key, "url", model.URL+"/v1")
	operator.expect(200, "/setup", "step", "repositories", "repo", repo.Ref().Path)

	// The delivery goes through the webhook that setup made.
	repo.Label(stage.Writer, repo.OpenIssue(stage.Writer, "A first task", "WRITE app.txt: y"), "snodo")
	rig.Eventually(t, "the first delivery", func() bool {
		_, page := operator.get("/setup")
		return strings.Contains(page, "All set")
	})
	operator.expect(200, "/setup", "step", "checklist")
	rig.Eventually(t, "a merge request", func() bool { return len(repo.Changes()) == 1 })

	for who, sees := range map[stage.Person]bool{stage.Writer: true, stage.Reader: false} {
		host.BrowseAs(who)
		assert.Equal(t, sees, strings.Contains(visit(t, server).expect(200, "/login/gitlab"), "A first task"), who)
	}
}
