package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
)

// GitHub reads the deliveries of a GitHub App.
type GitHub struct{ Secret string }

// Verify checks the body's HMAC.
func (g GitHub) Verify(header http.Header, body []byte) error {
	return verifyHex(g.Secret, header.Get("X-Hub-Signature-256"), "sha256=", body)
}

// githubPayload is the few fields that are read, of all of GitHub's events.
type githubPayload struct {
	Action       string
	Sender       account
	Repository   repository
	Installation struct{ ID json.Number }
	Label        struct{ Name string }
	Changes      struct{ Base *struct{} }

	Issue, Comment, Review item
	PullRequest            item `json:"pull_request"`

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

// Parse also screens the event, so that it can serve as the parser of the
// App's delivery log. Keys come from the signed body wherever that tells one
// happening from the next.
func (GitHub) Parse(header http.Header, body []byte) (providers.Event, error) {
	name := header.Get("X-Github-Event")
	actions := githubActions(name)
	if actions == nil {
		return providers.Event{}, Ignored("not an event that the bot acts on")
	}
	if form, encoded := bytes.CutPrefix(body, []byte("payload=")); encoded {
		plain, _ := url.QueryUnescape(string(form)) // What it cannot read is no JSON either.
		body = []byte(plain)
	}
	// GitHub puts the action first, so most deliveries are settled without decoding them.
	const unwanted = Ignored("not an action that the bot acts on")
	if rest, found := bytes.CutPrefix(body, []byte(`{"action":"`)); found {
		if action, _, _ := bytes.Cut(rest, []byte(`"`)); !slices.Contains(actions, string(action)) {
			return providers.Event{}, unwanted
		}
		if name == "issue_comment" && !mayHoldCommand(rest) {
			return providers.Event{}, Ignored("no command in the comment")
		}
	}
	var p githubPayload
	if err := json.Unmarshal(body, &p); err != nil {
		return providers.Event{}, fmt.Errorf("the body is not a GitHub %s payload: %w", name, err)
	}
	if !slices.Contains(actions, p.Action) {
		return providers.Event{}, unwanted
	}
	if p.Repository.ID == "" {
		return providers.Event{}, Ignored("the delivery names no repository")
	}
	event := providers.Event{
		Repo:  providers.RepoRef{ID: p.Repository.ID.String(), Path: p.Repository.Path, Installation: p.Installation.ID.String()},
		Actor: p.Sender.user(),
	}
	var err error
	switch name {
	case "issues", "issue_comment":
		p.issue(&event)
	case "pull_request":
		err = p.pull(&event)
	case "pull_request_review", "pull_request_review_comment":
		err = p.review(&event)
	default:
		err = p.check(&event, header.Get("X-Github-Delivery"))
	}
	event.Key, event.At = event.Repo.ID+"/"+event.Key, cmp.Or(event.At, time.Now())
	return event, cmp.Or(err, Screen(event))
}

// mayHoldCommand looks for the command's name anywhere in a delivery, which is far cheaper than decoding it.
func mayHoldCommand(body []byte) bool {
	name := []byte(providers.Name)
	for part := range bytes.SplitSeq(body, []byte("/")) {
		if len(part) >= len(name) && bytes.EqualFold(part[:len(name)], name) {
			return true
		}
	}
	return false
}

// githubActions lists the actions of an event that can ask for work. A label
// given at creation comes as "labeled" too, so an issue's "opened" is not one.
func githubActions(event string) []string {
	switch event {
	case "issues":
		return []string{"labeled", "unlabeled", "closed"}
	case "issue_comment", "pull_request_review_comment":
		return []string{"created"}
	case "pull_request":
		return []string{"opened", "reopened", "synchronize", "ready_for_review", "edited", "closed"}
	case "pull_request_review":
		return []string{"submitted", "dismissed"}
	case "check_run":
		return []string{"completed", "rerequested"}
	case "check_suite":
		return []string{"rerequested"}
	case "workflow_run":
		return []string{"completed"}
	case "merge_group":
		return []string{"checks_requested"}
	case "status":
		return []string{""}
	}
	return nil
}

func (p *githubPayload) issue(event *providers.Event) {
	issue := p.Issue
	event.Thread = providers.Thread{ID: issue.Number.String(), Change: issue.PullRequest != nil}
	if !event.Thread.Change {
		event.Issue = issue.issue()
	}
	if p.Action == "created" {
		event.Kind, event.Key, event.At = providers.Commented, "comment-"+p.Comment.ID.String(), p.Comment.Created
		event.Comments = []providers.Comment{p.Comment.comment()}
		return
	}
	// The three actions have their kinds' names.
	event.Kind, event.Label, event.At = providers.EventKind(p.Action), p.Label.Name, issue.Updated
	event.Key = fmt.Sprintf("issue-%s/%s/%s/%d.%d", issue.Number, p.Action, p.Label.Name, issue.Updated.Unix(), issue.Comments)
}

func (p *githubPayload) pull(event *providers.Event) error {
	pull := p.PullRequest
	if p.Action == "edited" && p.Changes.Base == nil {
		return Ignored("the edit leaves the target branch as it was")
	}
	event.Kind, event.Thread = providers.Proposed, providers.Thread{ID: pull.Number.String(), Change: true}
	event.Head, event.At = pull.Head.SHA, pull.Updated
	if p.Action == "closed" {
		event.Kind, event.Merged = providers.Closed, pull.Merged
	}
	event.Key = fmt.Sprintf("pull-%s/%s/%s/%s/%d", pull.Number, p.Action, pull.Head.SHA, pull.Base.Ref, pull.Updated.Unix())
	return nil
}

// review gives every part of a review that holds a command the same partial event.
func (p *githubPayload) review(event *providers.Event) error {
	name := "review-" + cmp.Or(p.Review.ID, p.Comment.Review).String()
	event.Thread = providers.Thread{ID: p.PullRequest.Number.String(), Change: true}
	event.Head, event.At = p.Review.Commit, cmp.Or(p.Review.Submitted, p.Comment.Created)
	parts := []providers.Comment{{ID: name, Author: event.Actor, Body: p.Review.Body}}
	if p.Action == "created" {
		parts = append(parts, p.Comment.comment())
	}
	switch {
	case p.Action != "dismissed" && !event.Actor.Bot && slices.ContainsFunc(parts, hasCommand):
		event.Kind, event.Key, event.Comments, event.Partial = providers.Commented, name+"/part", parts, true
	case p.Action == "created" || strings.EqualFold(p.Review.State, "commented"):
		return Ignored("no command in the comment")
	default:
		event.Kind, event.Key = providers.Reviewed, name+"/"+p.Action
	}
	return nil
}

func (p *githubPayload) check(event *providers.Event, delivery string) error {
	run := cmp.Or(p.CheckRun, p.CheckSuite, p.WorkflowRun, p.MergeGroup, &githubRun{ID: p.ID, Name: p.Context, Head: p.SHA})
	event.Head = run.Head
	switch own := run.Name == providers.Name && p.WorkflowRun == nil; {
	case p.MergeGroup != nil:
		event.Kind, event.Key, event.Base = providers.MergeQueued, "queue-"+run.Head, strings.TrimPrefix(run.Base, "refs/heads/")
	case p.Action == "rerequested" && (own || p.CheckSuite != nil):
		// Two clicks have the same body.
		event.Kind, event.Key = providers.Rerun, "rerun-"+delivery
	case p.Action == "rerequested":
		return Ignored("not the bot's check")
	case own:
		return Ignored("the bot's own check")
	case p.State == "pending":
		return Ignored("the check has not finished")
	default:
		event.Kind, event.At = providers.CIFinished, run.Completed
		event.Key = fmt.Sprintf("ci-%s/%s/%d.%d", run.ID, run.Head, run.Attempt, max(0, run.Completed.Unix()))
	}
	return nil
}
