// Package screenshots_test takes the README's pictures from a real Gitea:
//
//	SNODO_TEST_SLOW=1 go test ./e2e/screenshots -update
package screenshots_test

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitea/giteatest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

var update = flag.Bool("update", false, "rewrite the pictures in docs/images")

const (
	program = "import re\n\n\ndef slug(title: str) -> str:\n    return title.lower().replace(\" \", \"-\")\n"
	mended  = "import re\n\n\ndef slug(title: str) -> str:\n    return \"-\".join(re.findall(r\"\\w+\", title.lower()))\n"
	lookup  = "\n\ndef find(db: \"Database\", title: str) -> \"Post\":\n    return db.one(f\"SELECT * FROM posts WHERE title = '{title}'\")\n"
	tests   = "from unittest import TestCase\nfrom posts import slug\n\n\nclass Slugs(TestCase):\n    def test_spaces(self) -> None:\n        self.assertEqual(slug(\"A b\"), \"a-b\")\n"
	newTest = "\n    def test_punctuation(self) -> None:\n        self.assertEqual(slug(\"Why, oh why?\"), \"why-oh-why\")\n"
)

func script(call llmtest.Call) llmtest.Reply {
	switch input := call.Text(); {
	case rig.IsCoder(call):
		return llmtest.Use("write_file", map[string]string{"path": "posts.py", "content": mended}).
			And("write_file", map[string]string{"path": "test_posts.py", "content": tests + newTest}).
			And("finish", map[string]string{"summary": "Build the slug from the title's words, so that punctuation is dropped."})
	case strings.Contains(input, "could tell what outcome"):
		return llmtest.Verdict(protocol.Pass, "It gives an input and the result that is wanted.")
	case strings.Contains(input, "no unrelated rewrite"):
		return llmtest.Verdict(protocol.Pass, "Nothing unrelated is touched.")
	case strings.Contains(input, "does what the task asks"):
		return llmtest.Verdict(protocol.Pass, "Punctuation is dropped, and no test is weakened.")
	case strings.Contains(input, "SELECT"):
		return llmtest.Verdict(protocol.Blocker, "A title can inject SQL.", protocol.Finding{
			Path: "posts.py", Line: 9, Message: "The title goes into the query as it is, so a quote in it injects SQL.",
			Suggestion: `    return db.one("SELECT * FROM posts WHERE title = ?", title)`,
		})
	}
	return llmtest.Verdict(protocol.Pass, "No defect in the changed lines.")
}

func TestSlowGiteaShowsTheComments(t *testing.T) {
	testenv.Slow(t)
	testenv.Program(t, "gitea")
	testenv.Program(t, "python3")
	gitea := giteatest.Start(t)
	rules, err := protocol.Template("default", "python3 -m unittest")
	require.NoError(t, err)
	w := rig.NewWorld(t, gitea, map[string]string{protocol.Path: string(rules), "posts.py": program, "test_posts.py": tests})
	w.Play(script)
	browser := signIn(t, gitea)
	shoot := func(name string, thread providers.Thread, from, words string) {
		require.NoError(t, chromedp.Do(browser, chromedp.Navigate(w.Repo.(*giteatest.Repo).ThreadURL(thread))))
		shown, err := chromedp.Run(browser, chromedp.Evaluate[string](
			`const items = [...document.querySelectorAll(".issue-content-left > .timeline > *")];
			items.slice(0, items.findIndex(item => item.innerText.includes("`+from+`"))).forEach(item => item.remove());
			document.querySelectorAll(".timeline-item.form, .pull-merge-box").forEach(item => item.remove());
			document.querySelector(".issue-content-left").innerText`))
		require.NoError(t, err)
		picture, err := chromedp.Run(browser, chromedp.Screenshot(".issue-content-left"))
		require.NoError(t, err)
		require.Contains(t, shown, words)
		require.NotContains(t, shown, "snodo:", "markers are hidden")
		if *update {
			require.NoError(t, os.WriteFile(filepath.Join(testenv.Root(t), "docs", "images", name+".png"), picture, 0o644))
		}
	}

	issue := w.Ask("Slugs keep punctuation", "`slug(\"Why, oh why?\")` gives `why,-oh-why?`. It should give `why-oh-why`.")
	w.Hear(issue, "✅ Opened")
	change, thread := w.Change()
	w.AwaitCheck(change.Head, providers.CheckPassed, "")
	shoot("issue", issue, "Why, oh why", "tests_prove_change")

	w.Clone(stage.Colleague).Push(change.Branch, map[string]string{"posts.py": mended + lookup})
	w.Hear(thread, "Waiting for a person")
	w.Settle()
	shoot("review", thread, "colleague", "injects SQL")
}

func signIn(t *testing.T, gitea *giteatest.Server) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.WindowSize(1280, 1600),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate(gitea.URL+"/user/login"),
		chromedp.SendKeys("#user_name", string(stage.Writer)), chromedp.SendKeys("#password", giteatest.Password), chromedp.Submit("#password"), chromedp.WaitReady(".dashboard")))
	return ctx
}
