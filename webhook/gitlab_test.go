package webhook_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/webhook"
)

func TestGitLabVerify(t *testing.T) {
	// The test vector of Standard Webhooks.
	const signing, body, signature = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
	for name, c := range map[string]struct {
		secret, token, signature, body string
		age                            time.Duration
		genuine                        bool
	}{
		"secret token":       {secret: "s", token: "s", genuine: true},
		"wrong token":        {secret: "s", token: "t"},
		"no token":           {secret: "s"},
		"no secret":          {},
		"signature":          {secret: signing, signature: signature, body: body, age: time.Minute, genuine: true},
		"second of two":      {secret: signing, signature: "v1,AAAA " + signature, body: body, genuine: true},
		"with another token": {secret: signing, token: "t", signature: signature, body: body, genuine: true},
		"changed body":       {secret: signing, signature: signature, body: body + " "},
		"old":                {secret: signing, signature: signature, body: body, age: 6 * time.Minute},
		"from the future":    {secret: signing, signature: signature, body: body, age: -6 * time.Minute},
		"unsigned":           {secret: signing, body: body},
	} {
		source := webhook.GitLab{Secret: c.secret, Now: func() time.Time { return time.Unix(1614265330, 0).Add(c.age) }}
		err := source.Verify(http.Header{
			"X-Gitlab-Token": {c.token}, "Webhook-Signature": {c.signature},
			"Webhook-Id": {"msg_p5jXN8AQM9LWM0D4loKWxJek"}, "Webhook-Timestamp": {"1614265330"},
		}, []byte(c.body))
		if c.genuine {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorIs(t, err, webhook.ErrSignature, name)
		}
	}
}

// gitlabDecision sums up what a payload asks for.
func gitlabDecision(t *testing.T, payload string) string {
	event, err := webhook.Read(webhook.GitLab{Secret: "s"}, http.Header{"X-Gitlab-Token": {"s"}}, []byte(payload))
	if err != nil {
		require.ErrorAs(t, err, new(webhook.Ignored))
		return "ignored"
	}
	require.NotContains(t, []string{event.Key, event.Repo.ID, event.Repo.Path}, "")
	words := []string{string(event.Kind), event.Label, event.Actor.Login, event.Head[:min(7, len(event.Head))]}
	if event.Thread.ID != "" {
		words = append(words, map[bool]string{false: "#", true: "!"}[event.Thread.Change]+event.Thread.ID)
	}
	add := func(word string, wanted bool) {
		if wanted {
			words = append(words, word)
		}
	}
	add("merged", event.Merged)
	add("partial", event.Partial)
	add("confidential", event.Issue != nil && event.Issue.Confidential)
	add("inline", event.Kind == providers.Commented && event.Comments[0].Inline != "")
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func TestGitLabSamples(t *testing.T) {
	const command = "/snodo run"
	// A sample that asks for nothing is also tried with the bot's label or a command put in.
	want := map[string]struct{ decision, old, new, then string }{
		"issue.open.json":                        {"ignored", `"API"`, `"snodo"`, "labeled snodo root #23 partial"},
		"issue.update_confidential.json":         {"ignored", `"update"`, `"close"`, "closed joe.bloggs #1 confidential"},
		"issue.update_label_added.json":          {"ignored", `"critical"`, `"Snodo::docs"`, "labeled Snodo::docs sytses #1 partial"},
		"work_item.open_task.json":               {"ignored", `"labels": []`, `"labels": [{"title": "snodo"}]`, "labeled snodo sathwikshetty33 #7 partial"},
		"note.on_issue.json":                     {"ignored", "Hello world", command, "commented user1 #17"},
		"note.on_merge_request.json":             {"ignored", "This MR needs work.", command, "commented root 562e173 !1 partial"},
		"note.on_diff.json":                      {"ignored", "check spelling", command, "commented sytses c4c7922 !1 partial inline"},
		"merge_request.update_labels_added.json": {"ignored", "good first issue", "snodo", "ignored"},
		"merge_request.open.json":                {decision: "proposed real6543 2f76705 !3"},
		"merge_request.open_in_subgroup.json":    {decision: "proposed lkysow 901d977 !2"},
		"merge_request.update_new_commit.json":   {decision: "proposed anbraten c136499 !3"},
		"merge_request.approved.json":            {decision: "reviewed anbraten c136499 !3"},
		"merge_request.merge.json":               {decision: "closed anbraten 3e4db35 !4 merged"},
		"pipeline.success.json":                  {"ci_finished bcbb5ec !1 partial", `"success"`, `"running"`, "ignored"},
		"push.branch.json":                       {decision: "ignored"},
	}
	for _, path := range testenv.Samples(t, "webhooks/gitlab/*.json") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			payload, err := os.ReadFile(path)
			require.NoError(t, err)
			c := want[filepath.Base(path)]
			assert.Equal(t, c.decision, gitlabDecision(t, string(payload)))
			if c.old != "" {
				require.Contains(t, string(payload), c.old)
				assert.Equal(t, c.then, gitlabDecision(t, strings.ReplaceAll(string(payload), c.old, c.new)))
			}
		})
	}
}

func TestGitLabDecisions(t *testing.T) {
	const note = `"object_kind":"note","issue":{"iid":2,"description":null},"object_attributes":{"id":9,"note":"/snodo run"`
	const issue = `"object_kind":"issue","object_attributes":{"iid":2,"action":"update"},"changes":{"labels":`
	const request = `"object_kind":"merge_request","object_attributes":{"iid":2,"action":"update"},"changes":`
	for fields, want := range map[string]string{
		note + `}`:                                                 "commented ann #2",
		note + `,"action":"update"}`:                               "ignored",
		note + `,"internal":true}`:                                 "ignored",
		note + `},"event_type":"confidential_note"`:                "ignored",
		note + `},"user":{"id":3,"username":"project_1_bot_ab12"}`: "ignored",
		issue + `{"previous":[{"title":"snodo"}],"current":[{"title":"snodo"},{"title":"bug"}]}}`:       "ignored",
		issue + `{"previous":[{"title":"snodo"}],"current":[]}}`:                                        "unlabeled snodo ann #2 partial",
		request + `{"draft":{"previous":true,"current":false}}`:                                         "proposed ann !2",
		request + `{"draft":{"previous":false,"current":true}}`:                                         "ignored",
		`"object_kind":"build","build_status":"failed","sha":"abc","ref":"refs/merge-requests/4/merge"`: "ci_finished abc !4 partial",
		`"object_kind":"release","labels":"of another shape"`:                                           "ignored",
	} {
		payload := fmt.Sprintf(`{"user":{"id":1,"username":"ann"},"project":{"id":5,"path_with_namespace":"a/b/c"},%s}`, fields)
		assert.Equal(t, want, gitlabDecision(t, payload), fields)
	}
	const epic = `{"object_kind":"work_item","labels":[{"title":"snodo"}],"object_attributes":{"action":"open"}}`
	assert.Equal(t, "ignored", gitlabDecision(t, epic))
}
