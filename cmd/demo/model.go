package demo

import (
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// script plays a coder whose first try drops the digits along with the
// punctuation, and judges who find nothing wrong. The tests are real.
func script(call llmtest.Call) llmtest.Reply {
	edit := func(path, old, replacement string) map[string]string {
		return map[string]string{"path": path, "old": old, "new": replacement}
	}
	switch input := call.Text(); {
	case call.Offers("finish") && strings.Contains(input, "FAIL: the slug of 'Top 10 Tips'"):
		return llmtest.Use("edit_file", edit("slug.sh", `'a-z\n-'`, `'a-z0-9\n-'`)).
			And("finish", map[string]string{"summary": "Keep digits too."})
	case call.Offers("finish"):
		return llmtest.Use("edit_file", edit("slug.sh", `'a-z-'`, `'a-z-' | tr -cd 'a-z\n-'`)).
			And("edit_file", edit("slug_test.sh", "echo ok", "expect 'Why, oh why?' 'why-oh-why'\necho ok")).
			And("finish", map[string]string{"summary": "Drop punctuation from slugs, and test that."})
	case strings.Contains(input, "could tell what outcome"):
		return llmtest.Verdict(protocol.Pass, "It gives an input and the result that is wanted.")
	case strings.Contains(input, "no unrelated rewrite"):
		return llmtest.Verdict(protocol.Pass, "One line and its test.")
	case strings.Contains(input, "does what the task asks"):
		return llmtest.Verdict(protocol.Pass, "Punctuation is dropped, and no test is weakened.")
	}
	return llmtest.Verdict(protocol.Pass, "No defect in the changed lines.")
}
