package gitlab

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"sync"
	"time"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

var suggestion = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?m)^`{3,}suggestion$") })

func (h *host) PostFindings(ctx context.Context, id, head, body string, notes []providers.InlineNote) error {
	const op = "post the review"
	current, err := h.at(ctx, op, id, head)
	if err != nil {
		return err
	}
	refs := current.DiffRefs
	if refs.HeadSha != head {
		return notYet(op, "GitLab has not made the diff yet", time.Second)
	}
	var drafts []draft
	for _, each := range notes {
		drafts = append(drafts, draft{markdown(suggestion().ReplaceAllString(each.Body, "$0:-0+0")), &sdk.NotePosition{
			PositionType: "text", BaseSHA: refs.BaseSha, StartSHA: refs.StartSha, HeadSHA: refs.HeadSha,
			NewPath: each.Path, OldPath: cmp.Or(each.OldPath, each.Path), NewLine: each.Line, OldLine: each.OldLine,
		}})
	}
	return h.publish(ctx, op, id, "", append(drafts, draft{Note: markdown(body)})...)
}

func (h *host) InlineThreads(ctx context.Context, id string) (threads []providers.InlineThread, err error) {
	notes, err := h.notes(ctx, providers.Thread{ID: id, Change: true})
	for _, each := range notes {
		if at := cmp.Or(each.raw.Position, &sdk.NotePosition{}); each.Inline != "" && !each.raw.System {
			threads = providers.AddToThread(threads, each.Comment, providers.InlineThread{
				Path: cmp.Or(at.NewPath, at.OldPath), Line: cmp.Or(at.NewLine, at.OldLine), Resolved: each.raw.Resolved,
			})
		}
	}
	return threads, err
}

func (h *host) Reply(ctx context.Context, id string, thread providers.InlineThread, body string) error {
	return h.api.call(ctx, "reply", http.MethodPost, mergePath(id)+selfhosted.Route("/discussions/%s/notes", thread.ID), noteText{markdown(body)}, nil)
}

func (h *host) ResolveThread(ctx context.Context, id string, thread providers.InlineThread) error {
	return h.api.call(ctx, "resolve the thread", http.MethodPut, mergePath(id)+selfhosted.Route("/discussions/%s", thread.ID),
		sdk.ResolveMergeRequestDiscussionOptions{Resolved: new(true)}, nil)
}
