package gitlabtest

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

const maxNote = 1_000_000

type note struct {
	id                         int
	author                     *user
	body, discussion           string
	position                   *position
	system, internal, resolved bool
	created, updated           time.Time
}

type position struct {
	Type    string `json:"position_type"`
	Base    string `json:"base_sha"`
	Start   string `json:"start_sha"`
	Head    string `json:"head_sha"`
	OldPath string `json:"old_path"`
	NewPath string `json:"new_path"`
	OldLine int    `json:"old_line,omitempty"`
	NewLine int    `json:"new_line,omitempty"`
}

func (n *note) json() object {
	shown := object{
		"id": n.id, "type": nil, "body": n.body, "author": n.author, "created_at": n.created, "updated_at": n.updated,
		"system": n.system, "internal": n.internal, "resolved": n.resolved,
	}
	if n.position != nil {
		shown["type"], shown["position"] = "DiffNote", n.position
	}
	return shown
}

// say saves and announces a note, unless quick actions were all that it held.
func (i *item) say(n *note) bool {
	if n.body = i.runQuickActions(n.author, n.body); n.body == "" {
		return false
	}
	n.id, n.created = i.project.server.id(), i.project.server.now()
	if n.updated, i.updated = n.created, n.created; n.discussion == "" {
		n.discussion = fmt.Sprintf("%040x", n.id)
	}
	if i.notes = append(i.notes, n); !n.system {
		i.announceNote(n, "create")
	}
	return true
}

// runQuickActions does what the text's lines say, with the author's rights, and returns the rest.
func (i *item) runQuickActions(who *user, text string) string {
	known := regexp.MustCompile(`(?i)^/(close|merge|approve|label|title|assign|status|submit_review)(?:\s+(.*))?$`)
	var kept []string
	fenced := false
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\r", ""), "\n") {
		fenced = fenced != strings.HasPrefix(line, "```")
		action := known.FindStringSubmatch(line)
		if fenced || action == nil {
			kept = append(kept, line)
			continue
		}
		name := strings.ToLower(action[1])
		i.project.quickActions = append(i.project.quickActions, name)
		switch {
		case name == "close":
			i.close(who)
		case name == "label":
			i.relabel(who, append(slices.Clone(i.labels), strings.Trim(action[2], `~"`)))
		case name == "approve" && i.Change && who.role >= developer:
			i.approve(who)
		case name == "merge" && i.Change && i.mayMerge(who):
			i.merge(who)
		}
	}
	return strings.TrimSpace(strings.Join(kept, "\n"))
}

func (c call) discussions() any {
	var first []*note
	notes := map[string][]object{}
	for _, n := range c.item.notes {
		if notes[n.discussion] = append(notes[n.discussion], n.json()); len(notes[n.discussion]) == 1 {
			first = append(first, n)
		}
	}
	return each(first, func(n *note) object {
		return object{"id": n.discussion, "individual_note": n.position == nil, "notes": notes[n.discussion]}
	})
}

func (c call) pathNote() *note {
	return githost.Find(c.item.notes, func(n *note) bool {
		return strconv.Itoa(n.id) == c.PathValue("note") || n.discussion == c.PathValue("discussion")
	})
}

func (c call) createNote() any {
	n := &note{author: c.who, body: c.in.Body}
	if first := c.pathNote(); first != nil {
		n.discussion, n.position = first.discussion, first.position
	}
	switch {
	case c.PathValue("discussion") != n.discussion:
		return notFound()
	case strings.TrimSpace(n.body) == "" || len([]rune(n.body)) > maxNote:
		return refusal{http.StatusBadRequest, `400 Bad request - Note {:note=>["is blank or too long"]}`}
	case !c.item.say(n):
		return refusal{http.StatusAccepted, "Commands applied"}
	}
	return n.json()
}

func (c call) editNote() any {
	n := c.pathNote()
	switch {
	case n == nil:
		return notFound()
	case n.author != c.who && c.who.role < maintainer:
		return refusal{http.StatusForbidden, "403 Forbidden"}
	}
	n.body, n.updated = c.item.runQuickActions(c.who, c.in.Body), c.server.now()
	c.item.announceNote(n, "update")
	return n.json()
}

func (c call) award() any {
	award := c.who.Username + " " + c.in.Name + " " + c.PathValue("note")
	if c.PathValue("note") != "" && c.pathNote() == nil {
		return notFound()
	}
	if slices.Contains(c.item.awards, award) {
		return refusal{http.StatusNotFound, "404 Award Emoji Name has already been taken Not Found"}
	}
	c.item.awards = append(c.item.awards, award)
	return object{"name": c.in.Name}
}

func (c call) resolve() any {
	first := c.pathNote()
	if first == nil {
		return notFound()
	}
	first.resolved = c.in.Resolved
	return object{"id": first.discussion}
}

func (c call) createDraft() any {
	if c.in.Note == "" || c.in.Position != nil && !c.item.shows(*c.in.Position) {
		return refusal{http.StatusBadRequest, `400 Bad request - Note {:line_code=>["must be a valid line code"]}`}
	}
	draft := &note{id: c.server.id(), author: c.who, body: c.in.Note, position: c.in.Position}
	c.item.drafts = append(c.item.drafts, draft)
	return object{"id": draft.id}
}

// shows reports whether a position is a line of the diff: an added one by its new
// number only, a removed one by its old, and an unchanged one by both.
func (i *item) shows(at position) bool {
	refs := i.diffRefs()
	if at.Type != "text" || at.Base != refs["base_sha"] || at.Start != refs["start_sha"] || at.Head != i.head || at.OldPath == "" {
		return false
	}
	return slices.ContainsFunc(i.project.git.Lines(i.base, i.head), func(line githost.Line) bool {
		sameFile := line.NewPath == at.NewPath && cmp.Or(line.OldPath, at.OldPath) == at.OldPath
		return sameFile && line.Old == at.OldLine && line.New == at.NewLine
	})
}

func (c call) deleteDraft() any {
	c.item.drafts = slices.DeleteFunc(c.item.drafts, func(n *note) bool { return strconv.Itoa(n.id) == c.PathValue("note") })
	return http.StatusNoContent
}

func (c call) publishDrafts() any {
	i := c.item
	for _, draft := range i.drafts {
		if draft.author == c.who {
			i.drafts = without(i.drafts, draft)
			i.say(draft)
		}
	}
	if c.in.ReviewerState == "requested_changes" && slices.Contains(i.reviewers, c.who) {
		i.blockers = append(without(i.blockers, c.who), c.who)
	}
	return http.StatusNoContent
}
