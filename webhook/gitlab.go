package webhook

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitlab"
)

// GitLab reads GitLab's deliveries.
type GitLab struct {
	// Secret is the secret token, or the signing token, which starts with whsec_.
	Secret string
	// SigningToken is for a server that takes both.
	SigningToken string
	// Now is the clock against which a signature's age is checked. Nil means time.Now.
	Now func() time.Time
}

const gitlabSignatureLifetime = 5 * time.Minute

// Verify accepts the secret token, or a recent signature made with the signing token.
func (g GitLab) Verify(header http.Header, body []byte) error {
	if g.Secret != "" && hmac.Equal([]byte(header.Get("X-Gitlab-Token")), []byte(g.Secret)) {
		return nil
	}
	now := time.Now()
	if g.Now != nil {
		now = g.Now()
	}
	encoded, signing := strings.CutPrefix(cmp.Or(g.SigningToken, g.Secret), "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	sent, _ := strconv.ParseInt(header.Get("Webhook-Timestamp"), 10, 64)
	if !signing || err != nil || len(key) == 0 || now.Sub(time.Unix(sent, 0)).Abs() > gitlabSignatureLifetime {
		return ErrSignature
	}
	want := base64.StdEncoding.AppendEncode([]byte("v1,"), sign(key, fmt.Appendf(nil, "%s.%d.%s", header.Get("Webhook-Id"), sent, body)))
	if !slices.ContainsFunc(strings.Fields(header.Get("Webhook-Signature")), func(each string) bool { return hmac.Equal([]byte(each), want) }) {
		return ErrSignature
	}
	return nil
}

// Parse leaves Partial a label, whose id the payload lacks, a command that may be
// part of a review, and a pipeline that may be the bot's own or a trial merge's.
func (GitLab) Parse(header http.Header, body []byte) (providers.Event, error) {
	var p gitlabPayload
	err := json.Unmarshal(body, &p)
	read := map[string]func(*providers.Event) error{
		"issue": p.issue, "work_item": p.issue, "note": p.note, "merge_request": p.mergeRequest, "pipeline": p.ci, "build": p.ci,
	}[p.Kind]
	switch {
	case read == nil && json.Valid(body): // whatever its fields hold: errors make GitLab pause the webhook
		return providers.Event{}, Ignored("not an event that the bot acts on")
	case err != nil:
		return providers.Event{}, fmt.Errorf("not a payload from GitLab: %w", err)
	case p.Project.ID == "":
		return providers.Event{}, Ignored("not in a project")
	}
	event := providers.Event{
		Key:  "delivery/" + cmp.Or(header.Get("Webhook-Id"), header.Get("Idempotency-Key"), fmt.Sprintf("%x", sha256.Sum256(body))),
		Repo: providers.RepoRef{ID: p.Project.ID.String(), Path: p.Project.Path}, Actor: gitlab.User(p.User.ID, p.User.Username),
		At: gitlabTime(p.Item.Updated),
	}
	err = read(&event)
	return event, err
}

func (p *gitlabPayload) issue(event *providers.Event) error {
	before, after := p.Changes.Labels.Previous.titles(), p.Changes.Labels.Current.titles()
	if p.Item.Labels = p.Labels; p.Item.Action == "open" {
		before, after = nil, p.Labels.titles()
	} else if p.Changes.Updated == nil {
		event.At = time.Time{} // the time is that of an earlier change
	}
	p.Item.describe(event)
	added, removed := botLabelOnlyIn(after, before), botLabelOnlyIn(before, after)
	switch {
	case p.Item.Action == "close":
		event.Kind = providers.Closed
	case added != "":
		event.Kind, event.Label, event.Partial = providers.Labeled, added, true
	case removed != "":
		event.Kind, event.Label, event.Partial = providers.Unlabeled, removed, true
	default:
		return Ignored("the bot's labels are as they were")
	}
	return nil
}

func (p *gitlabPayload) note(event *providers.Event) error {
	event.Actor = gitlab.User(cmp.Or(p.User.ID, p.Item.AuthorID), p.User.Username)
	said := providers.Comment{ID: strconv.Itoa(p.Item.ID), Author: event.Actor, Body: p.Item.Note, URL: p.Item.URL, Created: gitlabTime(p.Item.Created)}
	if p.Item.Type == "DiffNote" {
		said.Inline = p.Item.DiscussionID
	}
	event.Kind, event.Key, event.At, event.Comments = providers.Commented, gitlab.NoteKey(said.ID), said.Created, []providers.Comment{said}
	switch {
	case p.Item.System || p.Item.Action == "update":
		return Ignored("an edit, or GitLab's own note")
	case p.Item.Internal || p.Type == "confidential_note" && !p.Issue.Confidential:
		return Ignored("an internal note, whose text must not reach other readers")
	case p.MergeRequest.IID != 0:
		event.Thread = providers.Thread{ID: strconv.Itoa(p.MergeRequest.IID), Change: true}
		event.Head, event.Partial = p.MergeRequest.LastCommit.ID, hasCommand(said)
	case p.Issue.IID != 0:
		p.Issue.describe(event)
	default:
		return Ignored("a note on neither an issue nor a merge request")
	}
	return nil
}

func (p *gitlabPayload) mergeRequest(event *providers.Event) error {
	event.Thread, event.Head = providers.Thread{ID: strconv.Itoa(p.Item.IID), Change: true}, p.Item.LastCommit.ID
	madeReady := p.Changes.Draft.Previous && !p.Changes.Draft.Current
	switch action := p.Item.Action; {
	case action == "open", action == "reopen", action == "update" && (p.Item.OldRev != "" || p.Changes.Target != nil || madeReady):
		event.Kind = providers.Proposed
	case action == "close", action == "merge":
		event.Kind, event.Merged = providers.Closed, action == "merge"
	case slices.Contains([]string{"approval", "approved", "unapproval", "unapproved"}, action):
		event.Kind = providers.Reviewed
	default:
		return Ignored("the update changes nothing that is reviewed")
	}
	return nil
}

// ci reads jobs as well as pipelines, since a pipeline does not end while the bot's status in it waits.
func (p *gitlabPayload) ci(event *providers.Event) error {
	status, _ := p.Item.Status.(string)
	if !slices.Contains([]string{"success", "failed", "canceled", "skipped"}, cmp.Or(status, p.JobStatus)) {
		return Ignored("CI is still running")
	}
	// The payload's user only started it, and may be the bot.
	event.Kind, event.Actor, event.Head = providers.CIFinished, providers.User{}, cmp.Or(p.Item.SHA, p.SHA)
	if rest, found := strings.CutPrefix(p.Ref, "refs/merge-requests/"); found {
		event.Thread.ID, _, _ = strings.Cut(rest, "/")
	} else if p.Item.Source == "merge_request_event" && p.MergeRequest.IID != 0 {
		event.Thread.ID = strconv.Itoa(p.MergeRequest.IID)
	}
	event.Thread.Change = event.Thread.ID != ""
	event.Partial = event.Thread.Change || p.Item.Source == "external"
	return nil
}

// describe makes the event one about this issue. Payloads give only its author's id.
func (i gitlabItem) describe(event *providers.Event) {
	author := gitlab.User(i.AuthorID, "")
	if author.ID == event.Actor.ID {
		author = event.Actor
	}
	event.Thread = providers.Thread{ID: strconv.Itoa(i.IID)}
	event.Issue = &providers.Issue{
		ID: event.Thread.ID, Title: i.Title, Body: i.Description, Author: author,
		Labels: i.Labels.titles(), URL: i.URL, Closed: i.State == "closed", Confidential: i.Confidential,
	}
}

func botLabelOnlyIn(these, others []string) string {
	if i := slices.IndexFunc(these, func(label string) bool { return providers.IsBotLabel(label) && !slices.Contains(others, label) }); i >= 0 {
		return these[i]
	}
	return ""
}
