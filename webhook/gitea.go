package webhook

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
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
	mac := hmac.New(sha256.New, []byte(g.Secret))
	mac.Write(body)
	sent, err := hex.DecodeString(header.Get("X-Gitea-Signature"))
	if g.Secret == "" || err != nil || !hmac.Equal(sent, mac.Sum(nil)) {
		return ErrSignature
	}
	return nil
}

type giteaUser struct {
	ID    json.Number
	Login string
}

// user takes a negative id for a bot: those are Gitea's own accounts, such as Actions.
func (u giteaUser) user() providers.User {
	return providers.User{ID: u.ID.String(), Login: u.Login, Bot: strings.HasPrefix(u.ID.String(), "-")}
}

// giteaItem is an issue, a pull request or a comment.
type giteaItem struct {
	ID, Number         json.Number
	Title, Body, State string
	User               giteaUser
	Labels             []struct{ Name string }
	Head               struct{ SHA string }
	Draft, Merged      bool
	URL                string    `json:"html_url"`
	Created            time.Time `json:"created_at"`
	Updated            time.Time `json:"updated_at"`
}

type giteaPayload struct {
	Action         string
	Sender         giteaUser
	Issue, Comment giteaItem
	Pull           giteaItem `json:"pull_request"`
	IsPull         bool      `json:"is_pull"`
	Changes        struct{ Ref, Title *struct{ From string } }
	Repository     struct {
		ID   json.Number
		Path string `json:"full_name"`
	}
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
	item := p.Issue
	if p.Pull.Number != "" {
		item = p.Pull
	}
	event := providers.Event{
		Key:  "delivery/" + cmp.Or(header.Get("X-Gitea-Delivery"), fmt.Sprintf("%x", sha256.Sum256(body))),
		Repo: providers.RepoRef{ID: p.Repository.ID.String(), Path: p.Repository.Path}, Actor: p.Sender.user(),
		Thread: providers.Thread{ID: item.Number.String(), Change: p.IsPull || p.Pull.Number != ""},
		At:     cmp.Or(item.Updated, p.Created), Head: cmp.Or(item.Head.SHA, p.SHA),
	}
	if item.Number != "" && !event.Thread.Change {
		event.Issue = item.issue()
	}
	switch what := header.Get("X-Gitea-Event") + " " + p.Action; what {
	case "issues label_updated", "issues label_cleared":
		event.Kind, event.Partial = providers.Labeled, true
	case "issue_comment created":
		said := providers.Comment{ID: p.Comment.ID.String(), Author: p.Comment.User.user(), Body: p.Comment.Body, URL: p.Comment.URL, Created: p.Comment.Created}
		event.Kind, event.Key, event.At, event.Comments = providers.Commented, "comment/"+said.ID, said.Created, []providers.Comment{said}
		// A reply in a thread looks like any other comment.
		event.Partial = event.Thread.Change && hasCommand(said)
	case "pull_request_comment reviewed":
		event.Kind, event.Partial = providers.Commented, true
	case "pull_request_approved reviewed", "pull_request_rejected reviewed":
		event.Kind, event.Partial = providers.Reviewed, true
	case "issues closed", "pull_request closed":
		event.Kind, event.Merged = providers.Closed, item.Merged
	case "pull_request opened", "pull_request reopened", "pull_request synchronized":
		event.Kind = providers.Proposed
	case "pull_request edited":
		madeReady := p.Changes.Title != nil && !item.Draft && strings.Contains(strings.ToUpper(p.Changes.Title.From), "WIP")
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

func (i giteaItem) issue() *providers.Issue {
	issue := &providers.Issue{ID: i.Number.String(), Title: i.Title, Body: i.Body, Author: i.User.user(), URL: i.URL, Closed: i.State == "closed"}
	for _, label := range i.Labels {
		issue.Labels = append(issue.Labels, label.Name)
	}
	return issue
}
