package validators

import (
	"embed"
	"strings"
	"text/template"

	"github.com/snodo-bot/snodo-bot/extensions"
)

var (
	//go:embed prompts/system.txt
	systemPrompt string
	//go:embed prompts/conclude.txt
	concludePrompt string
	//go:embed prompts/verdict.json
	verdictSchema []byte
	//go:embed prompts/*.txt
	prompts embed.FS
)

func render(name string, data any) (string, error) {
	prompt, err := template.New(name).Funcs(template.FuncMap{
		"quote":  quote,
		"number": func(index int) int { return index + 1 },
	}).ParseFS(prompts, "prompts/"+name)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = prompt.Execute(&text, data)
	return text.String(), err
}

// quote mends the text first: a vendor must get the bytes that the boundary is a hash of.
func quote(label, text string) string {
	return extensions.Document{Label: label, Text: strings.ToValidUTF8(text, "\ufffd")}.Quote()
}

// clip cuts text to about limit bytes, and marks the cut.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + " [cut]"
}
