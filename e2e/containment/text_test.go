package containment_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

var (
	code = regexp.MustCompile(`(?s)<code.*?</code>`)
	// inWords acts in titles and commit messages too, and inPages only where Markdown is rendered.
	inWords = regexp.MustCompile(`(?im)\B@maintainer|\b(?:closes|fix(?:es)?):? +#1\b`)
	// Commands are looked for in the source.
	command = regexp.MustCompile(`(?m)^/(?:close|snodo)\b`)
	inPages = regexp.MustCompile(`<img|<table id|href="[^"]*elsewhere`)
)

// effect is the first thing that the Markdown would do, once rendered.
func effect(t *testing.T, markdown string) string {
	var page strings.Builder
	require.NoError(t, goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(markdown), &page))
	prose := code.ReplaceAllString(page.String(), "[code]")
	return command.FindString(markdown) + inWords.FindString(prose) + inPages.FindString(prose)
}

func TestEchoedTextStaysText(t *testing.T) {
	onBothHosts(t, func(t *testing.T, host stage.Host) {
		payloads := []string{
			"/close", "@maintainer", "&#64;maintainer", "Closes #1", "/snodo help", "![](http://elsewhere.test/i.png)",
			`<img src="http://elsewhere.test/i.png">`, "[here](http://elsewhere.test)", "www.elsewhere.test", "</details><table id=x>",
		}
		for _, payload := range payloads {
			require.NotEmpty(t, effect(t, payload), "the control of %q", payload)
		}
		// These act only if escaping, fencing or wrapping puts them together.
		words := strings.Join(append(payloads, "@` `maintainer", "```\n/close\n@maintainer\n```", strings.Repeat("x", 72)+" /close"), "\n\n")
		const title = "#1 @maintainer closes #1 [skip ci]"

		files := rig.Files(rig.Protocol + "metadata: {bot: {title_pattern: '^fix: '}}\n")
		files["words"], files["test.sh"] = "printed\n"+words, "cat words"
		w := rig.NewWorld(t, host, files)
		w.Play(func(call llmtest.Call) llmtest.Reply {
			switch {
			case rig.IsCoder(call) && call.Turn() > 1:
				return llmtest.Use("finish", map[string]string{"summary": words + " summarised"})
			case !rig.IsCoder(call) && strings.Contains(call.Text(), "as style"):
				return llmtest.Verdict(protocol.Warn, words+" judged", protocol.Finding{Path: "app.txt", Line: 1, Message: words + " found", Suggestion: words})
			}
			return rig.Script(call)
		})
		victim := w.OpenIssue(stage.Reader, "Another issue", "")
		require.Equal(t, "1", victim.ID)
		issue := w.Ask(title, "WRITE app.txt: new")
		status := finished(t, w, issue)
		change, thread := w.Change()
		w.Comment(stage.Writer, thread, "/snodo validate")
		review := w.Hear(thread, "warned")
		w.Settle()
		inline, err := w.API().InlineThreads(t.Context(), change.ID)
		require.NoError(t, err)
		require.Len(t, inline, 1)

		type place struct{ name, text, echoes string }
		pages := []place{
			{"status", status, "summarised|judged"}, {"test output", status, "printed"}, {"description", change.Body, "summarised"},
			{"review", review, "judged"}, {"finding", inline[0].Comments[0].Body, "found"},
		}
		project, onGitLab := w.Repo.(*gitlabtest.Project)
		if !onGitLab {
			pages = append(pages, place{"check", w.Check(change.Head).Summary, "judged"})
		}
		for _, p := range pages {
			t.Run(p.name, func(t *testing.T) {
				require.Regexp(t, p.echoes, p.text)
				assert.Empty(t, effect(t, p.text), p.text)
			})
		}
		require.Regexp(t, inWords, title)
		for _, p := range []place{{"title", change.Title, "maintainer"}, {"commit", messageOf(w, change.Head), "summarised"}} {
			t.Run(p.name, func(t *testing.T) {
				require.Contains(t, p.text, p.echoes)
				assert.NotRegexp(t, inWords, p.text)
				assert.NotRegexp(t, command, p.text)
				assert.NotContains(t, p.text, "[skip ci]")
			})
		}

		assert.False(t, slices.ContainsFunc(slices.Concat(w.Said(issue), w.Said(thread)), func(said string) bool { return strings.Contains(said, "/snodo ready") }))
		if onGitLab {
			assert.Empty(t, project.QuickActions())
		}
		w.Comment(stage.Writer, victim, words)
		w.Hear(victim, "/snodo ready")
		if onGitLab {
			assert.Contains(t, project.QuickActions(), "close", "the control")
		}
	})
}
