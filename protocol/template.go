package protocol

import (
	"bytes"
	"embed"
	"slices"
	"strconv"
)

//go:embed templates/*.yml
var templates embed.FS

// TemplateNames lists the protocols that ship, the default first.
func TemplateNames() []string {
	return []string{"default", "solo", "team", "strict", "docs", "review-only"}
}

// Template returns a protocol to start from. With an empty testCommand, each
// run detects one.
func Template(name, testCommand string) ([]byte, error) {
	if !slices.Contains(TemplateNames(), name) {
		return nil, &UnknownError{Kind: "template", Name: name, Known: TemplateNames()}
	}
	text, err := templates.ReadFile("templates/" + name + ".yml")
	// Every escape of a Go string is also one in YAML.
	return bytes.Replace(text, []byte(`test_command: ""`), []byte("test_command: "+strconv.Quote(testCommand)), 1), err
}
