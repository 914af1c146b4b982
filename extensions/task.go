package extensions

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Task is what someone asked for.
type Task struct {
	ID string `json:"id"`
	// Text is the task as its author wrote it. Its first line is its title.
	Text string `json:"text"`
	// Refined is a re-authored version, which only ever comes beside Text.
	Refined string `json:"refined,omitempty"`
	// Context is background, such as a change request's discussion.
	Context []Document `json:"context,omitempty"`
}

// Document is text from outside, for a model to read as data.
type Document struct {
	// Label is ours: a few lower-case words that say what the text is.
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Quote delimits the document beyond forging: the boundary is a hash of the
// text, so the text cannot contain it. Unlike a random boundary, it keeps equal
// prompts equal for the caches.
func (d Document) Quote() string {
	boundary := sha256.Sum256([]byte(d.Text))
	return fmt.Sprintf("<data-%x is=%q>\n%s\n</data-%[1]x>\n", boundary[:8], d.Label, d.Text)
}

// Quote delimits each of the documents.
func Quote(documents ...Document) string {
	var quoted strings.Builder
	for _, document := range documents {
		quoted.WriteString(document.Quote())
	}
	return quoted.String()
}

// Quote delimits the task and all that comes with it.
func (t Task) Quote() string {
	quoted := Quote(t.Context...) + Document{"task", t.Text}.Quote()
	if t.Refined != "" {
		quoted += Document{"the task, restated", t.Refined}.Quote()
	}
	return quoted
}
