package gitea

import (
	"context"
	"slices"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

// entry is a line of an issue's timeline. Comments of every sort share one rising id.
type entry struct {
	sdk.Comment
	Type     string    `json:"type"`
	Label    sdk.Label `json:"label"`
	ReviewID int64     `json:"review_id"`
}

// slack is how much older than its payload's time an entry can be. Gitea
// writes the two one after the other, in whole seconds.
const slack = 2 * time.Second

// Resolve finds in the timeline what the sender did at the payload's time.
func (h *host) Resolve(ctx context.Context, partial providers.Event) (events []providers.Event, err error) {
	if !partial.Partial {
		return []providers.Event{partial}, nil
	}
	found, _, err := h.history(ctx, partial.Thread, partial.At.Add(-slack))
	for _, event := range found {
		switch {
		case event.Actor.ID != partial.Actor.ID:
			continue
		case len(partial.Comments) > 0: // a comment, perhaps in a thread; its text is the payload's
			if event.Key != partial.Key {
				continue
			}
			event.Comments[0].Body, event.Edited = partial.Comments[0].Body, false
		case partial.Thread.Change: // a review; a plain comment has a delivery of its own
			if event.Key == commentKey(event.Comments[0].ID) {
				continue
			}
		case event.Kind == providers.Commented, event.At.After(partial.At):
			continue
		}
		event.Host, event.Repo, event.Issue = partial.Host, partial.Repo, partial.Issue
		if !event.At.After(partial.At) {
			event.Head = partial.Head
		}
		events = append(events, event)
	}
	if partial.Kind == providers.Reviewed {
		partial.Partial = false
		events = append(events, partial)
	}
	return events, err
}

// Missed reads the timeline of each issue and pull request that has changed.
func (c *Connection) Missed(ctx context.Context, since time.Time, serves func(path string) bool) (events []providers.Event, err error) {
	changed, err := list[sdk.Issue](ctx, c.api, "list recent issues", "/repos/issues/search?state=all&since="+stamp(since))
	if err != nil {
		return nil, err
	}
	hosts := map[int64]*host{}
	for _, each := range changed {
		repo := each.Repository
		if repo == nil || !serves(repo.FullName) {
			continue
		}
		if hosts[repo.ID] == nil {
			hosts[repo.ID] = c.open(providers.RepoRef{ID: decimal(repo.ID), Path: repo.FullName})
			hosts[repo.ID].found.Store(&sighting{repoRoute(repo.FullName), time.Now()})
		}
		found, err := hosts[repo.ID].missed(ctx, each, since)
		if err != nil && !providers.Is(err, providers.NotFound) {
			return nil, err
		}
		events = append(events, found...)
	}
	slices.SortStableFunc(events, byTime)
	return events, nil
}

func (h *host) missed(ctx context.Context, on sdk.Issue, since time.Time) ([]providers.Event, error) {
	thread := providers.Thread{ID: decimal(on.Index), Change: on.PullRequest != nil}
	events, lastEntry, err := h.history(ctx, thread, since)
	for i := range events {
		event := &events[i]
		event.Repo, event.Missed = h.ref, true
		if thread.Change {
			continue
		}
		event.Issue = new(issue(on))
		if !on.Updated.After(event.At) || event.Edited {
			continue
		}
		// Gitea's API keeps no record of an edit, only the time of the last change of
		// any sort. A later entry could hide one, which matters if a stranger could make it.
		if event.Edited = on.Updated.After(lastEntry); !event.Edited {
			writer, _ := h.CanWrite(ctx, event.Issue.Author) // in doubt, no
			event.Edited = !writer
		}
	}
	return events, err
}

// history returns a thread's labels, comments and reviews since a time, oldest
// first, and when its timeline last changed.
func (h *host) history(ctx context.Context, thread providers.Thread, since time.Time) (events []providers.Event, last time.Time, err error) {
	// Asked for no page, Gitea gives it all. Its pages can be empty in the middle.
	entries, err := get[[]entry](ctx, h, "read the timeline", selfhosted.Route("/issues/%s/timeline?since=", thread.ID)+stamp(since))
	var lines []sdk.PullReviewComment
	if err == nil && thread.Change {
		lines, err = h.lineComments(ctx, thread.ID)
	}
	if err != nil {
		return nil, last, err
	}
	for _, each := range entries {
		if each.Updated.After(last) {
			last = each.Updated
		}
		event := providers.Event{Kind: providers.Commented, Thread: thread, Actor: user(each.Poster), At: each.Created}
		if each.Body != "" && each.Type != "label" {
			event.Comments, event.Edited = []providers.Comment{comment(each.Comment)}, each.Updated.After(each.Created)
		}
		switch {
		case each.Type == "comment":
			event.Key = commentKey(decimal(each.ID))
		case each.Type == "review":
			event.Key = "review/" + decimal(each.ID)
			lines = takeParts(&event, each, lines)
		case each.Type == "label" && !thread.Change && providers.IsBotLabel(each.Label.Name):
			event.Key, event.Kind, event.Label = "label/"+decimal(each.ID), providers.Unlabeled, each.Label.Name
			if each.Body == "1" {
				event.Kind = providers.Labeled
			}
		}
		if event.Key != "" && (event.Label != "" || len(event.Comments) > 0) {
			events = append(events, event)
		}
	}
	for _, reply := range lines {
		events = append(events, providers.Event{
			Key: commentKey(decimal(reply.ID)), Kind: providers.Commented, Thread: thread, Actor: user(reply.Reviewer), At: reply.Created,
			Comments: []providers.Comment{lineComment(reply)}, Edited: reply.Updated.After(reply.Created),
		})
	}
	events = slices.DeleteFunc(events, func(event providers.Event) bool { return event.At.Before(since.Truncate(time.Second)) })
	slices.SortStableFunc(events, byTime)
	return events, last, nil
}

// takeParts moves the comments that were submitted with a review into its event.
// Gitea files later replies under the same review; those are left.
func takeParts(event *providers.Event, review entry, lines []sdk.PullReviewComment) (left []sdk.PullReviewComment) {
	for _, line := range lines {
		if line.ReviewID != review.ReviewID || line.ID > review.ID || user(line.Reviewer).ID != event.Actor.ID {
			left = append(left, line)
			continue
		}
		event.Comments = append(event.Comments, lineComment(line))
		event.Edited = event.Edited || line.Updated.After(review.Created)
	}
	return left
}

func commentKey(id string) string { return "comment/" + id }

func byTime(a, b providers.Event) int { return a.At.Compare(b.At) }

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
