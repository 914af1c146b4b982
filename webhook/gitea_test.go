package webhook_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/webhook"
)

func TestGiteaVerify(t *testing.T) {
	const secret = "It's a Secret to Everybody"
	signed := http.Header{"X-Gitea-Signature": {"757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}}
	assert.NoError(t, webhook.Gitea{Secret: secret}.Verify(signed, []byte("Hello, World!")))
	assert.ErrorIs(t, webhook.Gitea{Secret: secret}.Verify(signed, []byte("Hello, World?")), webhook.ErrSignature)
	assert.ErrorIs(t, webhook.Gitea{Secret: secret}.Verify(http.Header{}, nil), webhook.ErrSignature)

	withNoKey := http.Header{"X-Gitea-Signature": {"b613679a0814d9ec772f95d778c35fc5ff1697c493715653c6c712144292c5ad"}}
	assert.ErrorIs(t, webhook.Gitea{}.Verify(withNoKey, nil), webhook.ErrSignature)
}

func TestGiteaDecisions(t *testing.T) {
	for _, c := range []struct {
		event, payload string
		want           providers.EventKind
	}{
		{"issue_comment", `{"action":"created","issue":{"number":1},"comment":{"id":2,"body":"/snodo run"},"sender":{"id":3}}`, providers.Commented},
		{"issue_comment", `{"action":"edited","issue":{"number":1},"comment":{"id":2,"body":"/snodo run"},"sender":{"id":3}}`, ""},
		{"issue_comment", `{"action":"created","issue":{"number":1},"comment":{"id":2,"body":"/snodo run"},"sender":{"id":-2}}`, ""},
		{"issue_comment", `{"action":"created","is_pull":true,"issue":{"number":1},"comment":{"id":2,"body":"Nice"}}`, ""},
		{"pull_request", `{"action":"label_updated","pull_request":{"number":1}}`, ""},
		{"pull_request", `{"action":"edited","pull_request":{"number":1},"changes":{"title":{"from":"WIP: Fix"}}}`, providers.Proposed},
		{"pull_request", `{"action":"edited","pull_request":{"number":1},"changes":{"title":{"from":"Fix"}}}`, ""},
		{"status", `{"sha":"abc","context":"test","state":"pending"}`, ""},
		{"push", `{"ref":"refs/heads/main"}`, ""},
	} {
		event, err := webhook.Gitea{}.Parse(http.Header{"X-Gitea-Event": {c.event}}, []byte(c.payload))
		if err == nil {
			err = webhook.Screen(event)
		}
		if c.want == "" {
			assert.ErrorAs(t, err, new(webhook.Ignored), c.payload)
		} else if assert.NoError(t, err, c.payload) {
			assert.Equal(t, c.want, event.Kind)
		}
	}
}
