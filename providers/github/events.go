package github

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/snodo-bot/snodo-bot/providers"
)

// Resolve completes a review. The partial event's first comment stands for the
// review, with the id "review-N", and its last is the one that was delivered.
func (h *host) Resolve(ctx context.Context, event providers.Event) ([]providers.Event, error) {
	const op = "read the review"
	if !event.Partial || len(event.Comments) == 0 {
		return []providers.Event{event}, nil
	}
	name, delivered := event.Comments[0].ID, event.Comments[len(event.Comments)-1]
	id, pull := id64(strings.TrimPrefix(name, "review-")), number(event.Thread.ID)
	submitted, _, err := h.api.PullRequests.GetReview(ctx, owner, repo, pull, id)
	if err != nil {
		return nil, fail(op, err)
	}
	inline, err := everyPage(func(page gh.ListOptions) ([]*gh.PullRequestComment, *gh.Response, error) {
		return h.api.PullRequests.ListReviewComments(ctx, owner, repo, pull, id, &page)
	})
	if err != nil {
		return nil, fail(op, err)
	}

	event.Key, event.Partial, event.Comments = event.Repo.ID+"/"+name, false, nil
	event.Actor, event.Head, event.At = user(submitted.User), submitted.GetCommitID(), submitted.GetSubmittedAt().Time
	verdict := event
	if body := submitted.GetBody(); body != "" {
		event.Comments = []providers.Comment{{ID: name, Author: event.Actor, Body: body, URL: submitted.GetHTMLURL(), Created: event.At}}
	}
	for _, c := range inline {
		event.Comments = append(event.Comments, inlineComment(c))
	}
	event.Edited = !slices.ContainsFunc(event.Comments, func(c providers.Comment) bool { return c.ID == delivered.ID && c.Body == delivered.Body })
	if review(submitted).State == providers.Remarked {
		return []providers.Event{event}, nil
	}
	verdict.Kind, verdict.Key = providers.Reviewed, event.Key+"/submitted"
	return []providers.Event{verdict, event}, nil
}

// Missed reads the deliveries that no server accepted from the App's log,
// which GitHub keeps for three days.
func (c *Connection) Missed(ctx context.Context, since time.Time, serves func(path string) bool) ([]providers.Event, error) {
	const op = "read the delivery log"
	if c.ParseDelivery == nil {
		return nil, providers.Errorf(op, providers.Unsupported, "the connection has no parser for deliveries")
	}
	failed, err := c.failedDeliveries(ctx, since)
	if err != nil {
		return nil, fail(op, err)
	}
	var missed []providers.Event
	var incomplete error
	for _, entry := range slices.Backward(failed) {
		delivery, _, err := c.app.Apps.GetHookDelivery(ctx, entry.GetID())
		if providers.Is(err, providers.NotFound) {
			continue // It has just aged out of the log.
		} else if err != nil {
			return nil, fail(op, err)
		}
		header := http.Header{"X-Github-Event": {entry.GetEvent()}, "X-Github-Delivery": {entry.GetGUID()}}
		event, err := c.ParseDelivery(header, delivery.GetRequest().GetRawPayload())
		if err != nil || !serves(event.Repo.Path) {
			continue
		}
		event.Missed = true
		events, err := c.open(event.Repo).revisit(ctx, event)
		// What is gone, or out of the App's reach by now, must not hold up the rest.
		// Nor must one installation's rate limit.
		if providers.Is(err, providers.RateLimited) {
			incomplete = fail(op, err)
		} else if retryable(err) {
			return nil, fail(op, err)
		}
		missed = append(missed, events...)
	}
	slices.SortStableFunc(missed, func(a, b providers.Event) int { return a.At.Compare(b.At) })
	return missed, incomplete
}

// failedDeliveries lists them newest first, one for each event.
func (c *Connection) failedDeliveries(ctx context.Context, since time.Time) ([]*gh.HookDelivery, error) {
	var failed []*gh.HookDelivery
	seen := map[string]bool{}
	for page := (gh.ListCursorOptions{PerPage: 100}); ; {
		entries, response, err := c.app.Apps.ListHookDeliveries(ctx, &page)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.GetDeliveredAt().Before(since.Truncate(time.Second)) {
				return failed, nil
			}
			if !seen[entry.GetGUID()] && entry.GetStatusCode()/100 != 2 && entry.RepositoryID != nil && !chatter(entry) {
				failed = append(failed, entry)
			}
			seen[entry.GetGUID()] = true
		}
		if page.Cursor = response.Cursor; page.Cursor == "" {
			return failed, nil
		}
	}
}

// chatter is the commonest deliveries that ask for nothing. Reading one would cost a call.
func chatter(entry *gh.HookDelivery) bool {
	return slices.Contains([]string{"check_run.created", "check_suite.requested", "check_suite.completed", "issue_comment.edited"},
		entry.GetEvent()+"."+entry.GetAction())
}

// revisit compares a missed event with what its issue and comment say now.
func (h *host) revisit(ctx context.Context, event providers.Event) ([]providers.Event, error) {
	if event.Partial {
		return h.Resolve(ctx, event)
	}
	if event.Issue != nil && (event.Kind == providers.Labeled || event.Kind == providers.Commented) {
		issue, err := h.ReadIssue(ctx, event.Thread.ID)
		if err != nil {
			return nil, err
		}
		event.Edited = issue.Title != event.Issue.Title || issue.Body != event.Issue.Body
	}
	for _, written := range event.Comments {
		now, _, err := h.api.Issues.GetComment(ctx, owner, repo, id64(written.ID))
		if err != nil {
			return nil, err
		}
		event.Edited = event.Edited || now.GetBody() != written.Body
	}
	return []providers.Event{event}, nil
}
