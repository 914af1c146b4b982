package gitlab

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/snodo-bot/snodo-bot/providers"
)

const (
	// ReviewGap is the longest time between two notes of one submitted review.
	// Nothing else in the API ties them together.
	ReviewGap = 2 * time.Second
	// labelLag is how far the record of a label can be from its payload's time.
	labelLag = 10 * time.Second
	// touchLag is how far an issue's updated_at can trail its last note or label.
	touchLag = time.Minute
)

// NoteKey is the key of the event whose first note has the id.
func NoteKey(id string) string { return "note/" + id }

// Resolve gives a label its id, a note the rest of its review, and a pipeline its head.
func (h *host) Resolve(ctx context.Context, partial providers.Event) (events []providers.Event, err error) {
	switch {
	case !partial.Partial:
		return []providers.Event{partial}, nil
	case partial.Kind == providers.CIFinished:
		return h.resolveCI(ctx, partial)
	case partial.Kind == providers.Commented:
		events, err = h.resolveNote(ctx, partial)
	default:
		events, err = h.resolveLabel(ctx, partial)
	}
	for i := range events {
		events[i].Host, events[i].Repo, events[i].Issue, events[i].Head = partial.Host, partial.Repo, partial.Issue, partial.Head
	}
	return events, err
}

// resolveLabel takes the record nearest the payload's time, or the latest if the
// payload has none, along with the bot's other labels of the same change.
func (h *host) resolveLabel(ctx context.Context, partial providers.Event) ([]providers.Event, error) {
	all, err := h.labelEvents(ctx, partial.Thread)
	all = slices.DeleteFunc(all, func(each providers.Event) bool { return each.Actor.Login != partial.Actor.Login })
	var best time.Time
	for _, each := range all {
		nearer := partial.At.IsZero() || each.At.Sub(partial.At).Abs() <= best.Sub(partial.At).Abs()
		if each.Kind == partial.Kind && each.Label == partial.Label && nearer && each.At.After(partial.At.Add(-labelLag)) {
			best = each.At
		}
	}
	if best.IsZero() {
		return nil, cmp.Or(err, notYet("find who set the label", "GitLab has no record of it yet", time.Second))
	}
	return slices.DeleteFunc(all, func(each providers.Event) bool { return !each.At.Equal(best) }), nil
}

func (h *host) resolveNote(ctx context.Context, partial providers.Event) ([]providers.Event, error) {
	notes, err := h.notes(ctx, partial.Thread)
	for i, each := range notes {
		if len(partial.Comments) > 0 && each.ID == partial.Comments[0].ID { // as it was written, whatever it says now
			notes[i].Body, notes[i].raw.UpdatedAt = partial.Comments[0].Body, nil
		}
	}
	return slices.DeleteFunc(noteEvents(partial.Thread, notes), func(event providers.Event) bool {
		return !slices.ContainsFunc(event.Comments, func(part providers.Comment) bool { return NoteKey(part.ID) == partial.Key })
	}), err
}

// resolveCI maps a merge request's pipeline to its head, and drops one that holds only the bot's status.
func (h *host) resolveCI(ctx context.Context, event providers.Event) ([]providers.Event, error) {
	event.Partial = false
	if event.Thread.ID == "" {
		jobs, err := h.CIJobs(ctx, event.Head)
		if len(jobs) == 0 {
			return nil, err
		}
		return []providers.Event{event}, nil
	}
	request, err := h.mergeRequest(ctx, event.Thread.ID)
	if err != nil {
		return nil, err
	}
	current, err := h.builds(ctx, event.Head, request.SHA)
	if current {
		event.Head = request.SHA
	}
	return []providers.Event{event}, err
}

// labelEvents lists what happened to the bot's labels on an issue, oldest first.
func (h *host) labelEvents(ctx context.Context, thread providers.Thread) (events []providers.Event, err error) {
	records, err := list[sdk.LabelEvent](ctx, h.api, "read the label's history", threadPath(thread)+"/resource_label_events")
	for _, each := range records {
		event := providers.Event{
			Key: "label/" + strconv.Itoa(each.ID), Kind: providers.Unlabeled, Thread: thread,
			Actor: User(each.User.ID, each.User.Username), At: when(each.CreatedAt), Label: each.Label.Name,
		}
		if each.Action == "add" {
			event.Kind = providers.Labeled
		}
		if providers.IsBotLabel(event.Label) {
			events = append(events, event)
		}
	}
	// When one label replaces another, the removal comes first, or it would stop the new run.
	slices.SortStableFunc(events, func(a, b providers.Event) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(b.Kind, a.Kind)) })
	return events, err
}

// noteEvents makes an event of each note, or of each submitted review: one
// person's notes in threads, in quick succession, and the summary that ends them.
func noteEvents(thread providers.Thread, notes []note) (events []providers.Event) {
	type review struct {
		event int
		last  time.Time
	}
	open := map[string]review{}
	for _, each := range notes {
		if each.raw.System {
			continue
		}
		current, found := open[each.Author.ID]
		if !found || each.Created.Sub(current.last) > ReviewGap {
			current.event = len(events)
			events = append(events, providers.Event{Key: NoteKey(each.ID), Kind: providers.Commented, Thread: thread, Actor: each.Author, At: each.Created})
		}
		event := &events[current.event]
		event.Comments = append(event.Comments, each.Comment)
		event.Edited = event.Edited || when(each.raw.UpdatedAt).Sub(each.Created) > time.Second // saving a note can touch it twice
		if delete(open, each.Author.ID); thread.Change && each.raw.Type != "" {
			open[each.Author.ID] = review{current.event, each.Created}
		}
	}
	return events
}

// Missed reads the labels and notes of each issue and merge request that has changed.
func (c *Connection) Missed(ctx context.Context, since time.Time, serves func(path string) bool) (events []providers.Event, err error) {
	repos, err := c.ListRepositories(ctx)
	for _, repo := range repos {
		if !serves(repo.Path) {
			continue
		}
		found, err := c.open(repo.RepoRef).missed(ctx, since)
		if err != nil {
			return nil, err
		}
		for _, event := range found {
			if event.Repo, event.Missed = repo.RepoRef, true; !event.At.Before(since) {
				events = append(events, event)
			}
		}
	}
	slices.SortStableFunc(events, func(a, b providers.Event) int { return a.At.Compare(b.At) })
	return events, err
}

func (h *host) missed(ctx context.Context, since time.Time) (events []providers.Event, err error) {
	const op = "list recent issues and merge requests"
	recent := "?order_by=created_at&sort=asc&updated_after=" + since.Add(-touchLag).UTC().Format(time.RFC3339)
	issues, err := list[sdk.Issue](ctx, h.api, op, "/issues"+recent)
	if !passable(err) {
		return nil, err
	}
	for _, each := range issues {
		found, err := h.missedOn(ctx, issue(each))
		if !passable(err) {
			return nil, err
		}
		events = append(events, found...)
	}
	requests, err := list[sdk.MergeRequest](ctx, h.api, op, "/merge_requests"+recent)
	if !passable(err) {
		return nil, err
	}
	for _, each := range requests {
		thread := providers.Thread{ID: strconv.Itoa(each.IID), Change: true}
		notes, err := h.notes(ctx, thread)
		if !passable(err) {
			return nil, err
		}
		events = append(events, noteEvents(thread, notes)...)
	}
	return events, nil
}

// passable is no error, or what is deleted or switched off in one project, which must not hold up the others.
func passable(err error) bool {
	return unless(providers.NotFound, unless(providers.Forbidden, err)) == nil
}

func (h *host) missedOn(ctx context.Context, on providers.Issue) ([]providers.Event, error) {
	thread := providers.Thread{ID: on.ID}
	events, err := h.labelEvents(ctx, thread)
	if err != nil {
		return nil, err
	}
	notes, err := h.notes(ctx, thread)
	if err != nil {
		return nil, err
	}
	events = append(events, noteEvents(thread, notes)...)
	for i := range events {
		events[i].Issue = &on
		events[i].Edited = events[i].Edited || slices.ContainsFunc(notes, func(each note) bool {
			edit := strings.Contains(each.Body, "changed the description") || strings.Contains(each.Body, "changed title")
			return each.raw.System && edit && when(each.raw.UpdatedAt).After(events[i].At)
		})
	}
	return events, nil
}
