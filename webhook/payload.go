package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
)

// sign is the HMAC with which every host signs.
func sign(key, message []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(message)
	return mac.Sum(nil)
}

// verifyHex checks a signature that is a prefix and the body's HMAC in hex.
// With no secret, nothing is genuine.
func verifyHex(secret, signature, prefix string, body []byte) error {
	if secret == "" || !hmac.Equal([]byte(signature), hex.AppendEncode([]byte(prefix), sign([]byte(secret), body))) {
		return ErrSignature
	}
	return nil
}

// account, repository and item have the same fields on the hosts that have pull requests.
type account struct {
	ID          json.Number
	Login, Type string
}

// user knows a bot by its type, or by the negative id of a host's own account.
func (a account) user() providers.User {
	return providers.User{ID: a.ID.String(), Login: a.Login, Bot: a.Type == "Bot" || strings.HasPrefix(a.ID.String(), "-")}
}

type repository struct {
	ID   json.Number
	Path string `json:"full_name"`
}

// item is an issue, a pull request, a review or a comment.
type item struct {
	ID, Number         json.Number
	Title, Body, State string
	User               account
	Labels             []struct{ Name string }
	Head, Base         struct{ SHA, Ref string }
	Draft, Merged      bool
	Comments           int
	URL                string      `json:"html_url"`
	Commit             string      `json:"commit_id"`
	Review             json.Number `json:"pull_request_review_id"`
	PullRequest        *struct{}   `json:"pull_request"`
	Created            time.Time   `json:"created_at"`
	Updated            time.Time   `json:"updated_at"`
	Submitted          time.Time   `json:"submitted_at"`
}

func (i item) issue() *providers.Issue {
	issue := &providers.Issue{ID: i.Number.String(), Title: i.Title, Body: i.Body, Author: i.User.user(), URL: i.URL, Closed: i.State == "closed"}
	for _, label := range i.Labels {
		issue.Labels = append(issue.Labels, label.Name)
	}
	return issue
}

func (i item) comment() providers.Comment {
	return providers.Comment{ID: i.ID.String(), Author: i.User.user(), Body: i.Body, URL: i.URL, Created: i.Created}
}
