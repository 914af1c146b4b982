package webhook

import (
	"encoding/json"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
)

// githubPayload is the few fields that are read, of all of GitHub's events.
type githubPayload struct {
	Action     string
	Sender     githubUser
	Repository struct {
		ID       json.Number
		FullName string `json:"full_name"`
	}
	Installation struct{ ID json.Number }
	Label        struct{ Name string }
	Changes      struct{ Base *struct{} }
	Comment      githubComment
	Issue        struct {
		Number             json.Number
		Title, Body, State string
		URL                string `json:"html_url"`
		User               githubUser
		Labels             []struct{ Name string }
		Comments           int
		Updated            time.Time `json:"updated_at"`
		PullRequest        *struct{} `json:"pull_request"`
	}
	PullRequest struct {
		Number     json.Number
		Head, Base struct{ SHA, Ref string }
		Merged     bool
		Updated    time.Time `json:"updated_at"`
	} `json:"pull_request"`
	Review struct {
		ID          json.Number
		Body, State string
		Commit      string    `json:"commit_id"`
		Submitted   time.Time `json:"submitted_at"`
	}
	CheckRun    *githubRun `json:"check_run"`
	CheckSuite  *githubRun `json:"check_suite"`
	WorkflowRun *githubRun `json:"workflow_run"`
	MergeGroup  *githubRun `json:"merge_group"`

	// A commit status has its fields at the top.
	ID                  json.Number
	SHA, Context, State string
}

type githubRun struct {
	ID        json.Number
	Name      string
	Head      string    `json:"head_sha"`
	Base      string    `json:"base_ref"`
	Attempt   int       `json:"run_attempt"`
	Completed time.Time `json:"completed_at"`
}

type githubUser struct {
	ID          json.Number
	Login, Type string
}

func (u githubUser) user() providers.User {
	return providers.User{ID: u.ID.String(), Login: u.Login, Bot: u.Type == "Bot"}
}

type githubComment struct {
	ID      json.Number
	Body    string
	User    githubUser
	URL     string      `json:"html_url"`
	Created time.Time   `json:"created_at"`
	Review  json.Number `json:"pull_request_review_id"`
}

func (c githubComment) comment() providers.Comment {
	return providers.Comment{ID: c.ID.String(), Author: c.User.user(), Body: c.Body, URL: c.URL, Created: c.Created}
}
