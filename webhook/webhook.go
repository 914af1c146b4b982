// Package webhook verifies a host's delivery and turns it into one event. It
// also reads what people type: commands, and the text that a page shows.
package webhook

import (
	"errors"
	"net/http"
	"slices"

	"github.com/snodo-bot/snodo-bot/providers"
)

// MaxBody is the largest delivery that any host sends.
const MaxBody = 25 << 20

// ErrSignature is a delivery that does not come from the host.
var ErrSignature = errors.New("the delivery's signature is missing or wrong")

// Ignored is the reason why a delivery asks for nothing.
type Ignored string

func (i Ignored) Error() string { return string(i) }

// Source understands one host's deliveries. It does no I/O.
type Source interface {
	// Verify fails with ErrSignature.
	Verify(header http.Header, body []byte) error
	// Parse fails with Ignored for a delivery that asks for nothing. It leaves
	// the event's Host to the caller.
	Parse(header http.Header, body []byte) (providers.Event, error)
}

// Read returns the event of a genuine delivery that asks for something.
func Read(source Source, header http.Header, body []byte) (providers.Event, error) {
	if err := source.Verify(header, body); err != nil {
		return providers.Event{}, err
	}
	event, err := source.Parse(header, body)
	if err != nil {
		return event, err
	}
	return event, Screen(event)
}

// Screen applies the rules that are the same on every host, and returns
// Ignored for an event that breaks one.
func Screen(event providers.Event) error {
	labelled := event.Kind == providers.Labeled || event.Kind == providers.Unlabeled
	commented := event.Kind == providers.Commented
	switch {
	case (labelled || commented) && event.Actor.Bot:
		return Ignored("bots give no commands")
	case labelled && event.Thread.Change:
		return Ignored("labels on a change request start nothing")
	case event.Partial:
		return nil
	case labelled && !providers.IsBotLabel(event.Label):
		return Ignored("not the bot's label")
	case commented && !slices.ContainsFunc(event.Comments, hasCommand):
		return Ignored("no command in the comment")
	}
	return nil
}

func hasCommand(comment providers.Comment) bool { return len(Commands(comment.Body)) > 0 }
