package webhook

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
)

// Gitea reads Gitea's deliveries.
type Gitea struct{ Secret string }

// Verify checks the body's HMAC.
func (g Gitea) Verify(header http.Header, body []byte) error {
	return verifyHex(g.Secret, header.Get("X-Gitea-Signature"), "", body)
}

type giteaPayload struct {
	Action         string
	Sender         account
	Issue, Comment item
	Pull           item `json:"pull_request"`
	IsPull         bool `json:"is_pull"`
	Changes        struct{ Ref, Title *struct{ From string } }
	Repository     repository
	// A status has these.
	SHA, Context, State string
	Created             time.Time `json:"created_at"`
}

// Parse leaves labels and reviews Partial: the payload names neither the label
// nor the review.
func (Gitea) Parse(header http.Header, body []byte) (providers.Event, error) {
	var p giteaPayload
	if err := json.Unmarshal(body, &p); err != nil {
		return providers.Event{}, fmt.Errorf("not a JSON payload from Gitea; check the webhook's content type: %w", err)
	}
	subject := p.Issue
	if p.Pull.Number != "" {
		subject = p.Pull
	}
	event := providers.Event{
		Key:  "delivery/" + cmp.Or(header.Get("X-Gitea-Delivery"), fmt.Sprintf("%x", sha256.Sum256(body))),
		Repo: providers.RepoRef{ID: p.Repository.ID.String(), Path: p.Repository.Path}, Actor: p.Sender.user(),
		Thread: providers.Thread{ID: subject.Number.String(), Change: p.IsPull || p.Pull.Number != ""},
		At:     cmp.Or(subject.Updated, p.Created), Head: cmp.Or(subject.Head.SHA, p.SHA),
	}
	if subject.Number != "" && !event.Thread.Change {
		event.Issue = subject.issue()
	}
	switch what := header.Get("X-Gitea-Event") + " " + p.Action; what {
	case "issues label_updated", "issues label_cleared":
		event.Kind, event.Partial = providers.Labeled, true
	case "issue_comment created":
		said := p.Comment.comment()
		event.Kind, event.Key, event.At, event.Comments = providers.Commented, "comment/"+said.ID, said.Created, []providers.Comment{said}
		// A reply in a thread looks like any other comment.
		event.Partial = event.Thread.Change && hasCommand(said)
	case "pull_request_comment reviewed":
		event.Kind, event.Partial = providers.Commented, true
	case "pull_request_approved reviewed", "pull_request_rejected reviewed":
		event.Kind, event.Partial = providers.Reviewed, true
	case "issues closed", "pull_request closed":
		event.Kind, event.Merged = providers.Closed, subject.Merged
	case "pull_request opened", "pull_request reopened", "pull_request synchronized":
		event.Kind = providers.Proposed
	case "pull_request edited":
		madeReady := p.Changes.Title != nil && !subject.Draft && strings.Contains(strings.ToUpper(p.Changes.Title.From), "WIP")
		if p.Changes.Ref == nil && !madeReady {
			return event, Ignored("the edit changes nothing that is reviewed")
		}
		event.Kind = providers.Proposed
	case "status ":
		if p.Context == providers.Name || p.State == "pending" {
			return event, Ignored("the bot's own check, or one that is still running")
		}
		event.Kind = providers.CIFinished
	default:
		return event, Ignored("nothing to do for " + strings.TrimSpace(what))
	}
	return event, nil
}
