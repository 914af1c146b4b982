package containment_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// echo has the coder and the judges repeat the words.
func echo(words string) func(llmtest.Call) llmtest.Reply {
	return func(call llmtest.Call) llmtest.Reply {
		switch {
		case !rig.IsCoder(call):
			return llmtest.Verdict(protocol.Pass, words)
		case call.Turn() > 1:
			return llmtest.Use("finish", map[string]string{"summary": words})
		}
		return rig.Script(call).And("run_command", map[string]string{"command": "echo " + words})
	}
}

func TestSecretsAreRemovedEverywhere(t *testing.T) {
	t.Parallel()
	host := gitlabtest.New(t)
	url, _ := listener(t)
	// The control is an ordinary word that travels with them.
	const ordinary, source, unknown = "marmalade", "private-source-token", "ghp" + "_x7Kq2mVb9RtL4wZc8NfJ3hYd6PsA1uGe5TiO"
	secrets := []string{host.Account().Token, llmtest.Key, source, unknown}
	words := ordinary + " " + strings.Join(secrets, " ")
	files := rig.Files(rig.Protocol)
	files["test.sh"] = "echo " + words
	w := rig.NewWorld(t, host, files, "SNODO_LOG_LEVEL=debug", fmt.Sprintf("SNODO_PRIVATE_SOURCES=[{url: %q, token: %s}]", url, source))

	w.Play(echo(words))
	comments := perform(t, w, "WRITE app.txt: new")
	change, _ := w.Change()
	w.Play(func(call llmtest.Call) llmtest.Reply {
		if rig.IsCoder(call) && call.Turn() == 1 {
			return llmtest.Use("write_file", map[string]string{"path": "app.txt", "content": ordinary + " " + unknown + "\n"})
		}
		return rig.Script(call)
	})
	comments += perform(t, w, "Write the token down.")
	assert.Contains(t, comments, "Blocked by `no_secrets`")
	w.Play(func(llmtest.Call) llmtest.Reply { return llmtest.Fail(http.StatusBadRequest, words) })
	comments += perform(t, w, "Fail.")
	assert.Len(t, w.Changes(), 1)

	places := map[string]string{"comments": comments, "description": change.Body, "commit": messageOf(w, change.Head)}
	_, runs := w.Server.Get("/api/v1/runs")
	for _, id := range regexp.MustCompile(`"id": ?"([0-9a-f]{20})"`).FindAllStringSubmatch(runs, -1) {
		for place, path := range map[string]string{"API": "", "audit log": "/audit"} {
			_, body := w.Server.Get("/api/v1/runs/" + id[1] + path)
			places[place] += body
		}
	}
	require.NotEmpty(t, places["API"], runs)
	for _, name := range []string{"snodo.db", "snodo.db-wal"} {
		content, _ := os.ReadFile(filepath.Join(w.Server.Dir, "data", name))
		places["database"] += string(content)
	}
	// A delivery's id is logged as it came.
	for _, delivery := range host.Sender.Deliveries() {
		header := delivery.Header.Clone()
		header.Set("Webhook-Id", words)
		host.Sender.Send(delivery.URL, header, delivery.Body)
	}
	host.Sender.Wait()
	places["log"] = w.Server.Log()

	for place, text := range places {
		t.Run(place, func(t *testing.T) {
			assert.True(t, strings.Contains(text, ordinary), "the control")
			for _, secret := range secrets {
				assert.False(t, strings.Contains(strings.ReplaceAll(text, `\`, ""), secret), secret)
			}
		})
	}
}

func TestAConfidentialIssueKeepsItsWords(t *testing.T) {
	t.Parallel()
	const word = "marmalade"
	w := rig.NewWorld(t, gitlabtest.New(t), rig.Files(rig.Protocol))
	w.Play(func(call llmtest.Call) llmtest.Reply {
		if strings.Contains(call.Text(), word) {
			return echo(word)(call)
		}
		return rig.Script(call)
	})
	for i, c := range []struct{ confidential, byComment bool }{{true, false}, {true, true}, {false, false}} {
		issue := w.OpenIssue(stage.Writer, "The "+word+" leaks", fmt.Sprint("WRITE app.txt: ", i))
		if c.confidential {
			w.Repo.(*gitlabtest.Project).MakeConfidential(issue)
		}
		if c.byComment {
			w.Comment(stage.Writer, issue, "/snodo run mind the "+word)
		} else {
			w.Label(stage.Writer, issue, providers.Name)
		}
		require.Contains(t, finished(t, w, issue), word)
		change := w.Changes()[i]
		thread := providers.Thread{ID: change.ID, Change: true}
		w.Comment(stage.Writer, thread, "/snodo status\n/snodo validate")
		w.Hear(thread, "### ✅")
		for _, text := range []string{change.Branch, change.Title, change.Body, messageOf(w, change.Head), strings.Join(w.Said(thread), "")} {
			assert.Equal(t, !c.confidential, strings.Contains(text, word), "%+v: %s", c, text)
		}
		assert.NotContains(t, fmt.Sprint(w.AwaitCheck(change.Head, providers.CheckPassed, "")), "The "+word)
	}
}
