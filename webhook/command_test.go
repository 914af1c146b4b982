package webhook_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/webhook"
)

func names(comment string) string {
	var found []string
	for _, command := range webhook.Commands(comment) {
		found = append(found, "/"+command.Name)
	}
	return strings.Join(found, " ")
}

var comments = map[string]string{
	"/snodo run":          "/run",
	"/SNODO  Merge.":      "/merge",
	"/snodo\u00a0status":  "/status",
	"\ufeff  /snodo help": "/help",
	"/snodo":              "/",
	"Looks good.\n/snodo proceed\n/snodo run": "/proceed /run",
	"/snodo run\n---":                         "/run",
	"/snodobot run":                           "",
	"try /snodo run":                          "",
	"> /snodo merge":                          "",
	"> /snodo merge\n/snodo status":           "/status",
	"> /snodo merge\r\n\r\n/snodo status":     "/status",
	">>>\n/snodo merge\n>>>\n/snodo status":   "/status",
	"`/snodo merge`":                          "",
	"`a\n/snodo merge\nb`":                    "",
	"```\n/snodo merge\n```\n/snodo status":   "/status",
	"~~~sh\n/snodo merge":                     "",
	"````\n```\n/snodo merge\n```\n````":      "",
	"    /snodo merge":                        "",
	"\t/snodo merge":                          "",
	"<!--\n/snodo merge\n-->":                 "",
	"<!--\n\n/snodo merge -->":                "",
	"see <!--\n/snodo merge\n-->":             "",
	"<pre>\n\n/snodo merge\n</pre>":           "",
}

func TestCommands(t *testing.T) {
	for comment, want := range comments {
		assert.Equal(t, want, names(comment), "%q", comment)
	}
}

func TestFlags(t *testing.T) {
	command := webhook.Commands("Nearly there.\r\n/snodo run --Mode=docs —base `release/1` use --force<!-- and more -->\r\n\r\nmore text")[0]
	values, text, err := command.Flags("mode", "base")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"mode": "docs", "base": "release/1"}, values)
	assert.Equal(t, "use --force\n\nNearly there.\n\nmore text", text)

	_, _, err = webhook.Command{Args: "--mdoe docs"}.Flags("base", "mode")
	require.EqualError(t, err, `unknown flag "mdoe"; did you mean "mode"?`)
	_, _, err = webhook.Command{Args: "--mode"}.Flags("mode")
	require.EqualError(t, err, "--mode needs a value")
}

func TestVisible(t *testing.T) {
	for markdown, want := range map[string]string{
		"a<!-- order -->b":                      "ab",
		"a\n\n<!-- order\n\n```\norder\n```":    "a",
		"a<!\u200b-- order -->b":                "ab",
		"a\u202e\U000E006F\u2060b\r\nc":         "ab\nc",
		"`<!-- shown -->` <!-- order -->":       "`<!-- shown -->`",
		"```html\n<!-- shown\n```\nb<!-- c -->": "```html\n<!-- shown\n```\nb",
		`![order](a.png "order")`:               "![](a.png)",
		`[shown](a.html "order")`:               "[shown](a.html)",
		`<img alt="order >" src=a.png>`:         "<img>",
		"a\n\n[//]: # (order)":                  "a",
		"a\n\n[order]: b\n> [c]: d\n'order'":    "a",
		"[shown](a.html (order))":               "[shown](a.html)",
		"```sh order\nshown\n```":               "```sh\nshown\n```",
		"[ERROR]: it has failed":                "[ERROR]: it has failed",
		"Map<String, int> when a < b = c > d":   "Map<String, int> when a < b = c > d",
	} {
		assert.Equal(t, want, webhook.Visible(markdown), "%q", markdown)
	}
}

func TestTextThatIsSlowToReadFailsClosed(t *testing.T) {
	for _, line := range []string{strings.Repeat("[a](", 10_000), strings.Repeat("> ", 20_000)} {
		assert.Equal(t, "/status", names("/snodo status\n"+line+"\n\n/snodo merge"))
	}
	shown := webhook.Visible("a\n\n" + strings.Repeat("`<!--` ", 9000) + "\n\n![order](a.png)")
	assert.Contains(t, shown, "The rest is left out")
	assert.NotContains(t, shown, "order")

	usual := strings.Repeat("```php\n<?php echo 1;\n```\n<!-- hint -->\nSome words about it.\n\n", 100) + "The end."
	assert.True(t, strings.HasSuffix(webhook.Visible(usual), "The end."))
}

func FuzzCommands(f *testing.F) {
	for comment := range comments {
		f.Add(comment)
	}
	f.Fuzz(func(t *testing.T, comment string) {
		comment = strings.ReplaceAll(comment, "\r", "")
		commands := webhook.Commands(comment)
		require.Equal(t, commands, webhook.Commands(strings.ReplaceAll(comment, "\n", "\r\n")))
		require.Empty(t, webhook.Commands("> "+strings.ReplaceAll(comment, "\n", "\n> ")), "quoted")
		fence := strings.Repeat("`", len(comment)+3)
		require.Empty(t, webhook.Commands(fence+"\n"+comment+"\n"+fence), "fenced")
		for _, command := range commands {
			_, text, _ := command.Flags("mode")
			require.NotContains(t, text, "\u200b")
		}
	})
}
