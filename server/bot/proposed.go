package bot

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/store"
)

// onProposed reviews a change request's new head or target, if that needs no one's word.
func (c call) onProposed(ctx context.Context) error {
	change, err := c.host.ReadChangeRequest(ctx, c.Thread.ID)
	if err != nil || change.Closed {
		return err
	}
	if c.Head != "" && c.Head != change.Head {
		return c.overtaken(ctx)
	}
	if _, err := c.stop(ctx, replaced, func(r *run) bool {
		return (r.Kind == kindReview || r.Record.AwaitsCI) && (r.Head != change.Head || r.Target != change.Base)
	}); err != nil {
		return err
	}

	rules, reviews, err := c.reviewRules(ctx)
	if err != nil {
		return err
	}
	if !reviews {
		// Nothing is reviewed unasked, but a check that was given for another target must not stand.
		if judged, err := c.runs(ctx, store.Filter{Head: change.Head}, kindTask, kindReview); len(judged) == 0 {
			return err
		}
		return c.publishCheck(ctx, change)
	}

	gate, err := c.gateOf(ctx, change)
	if err != nil {
		return err
	}
	settled := gate != nil && rules != nil && (!gate.decided() || gate.Record.Protocol == rules.Digest && !gate.failedToRun())
	automatic, err := c.reviewsUnasked(ctx, change, rules)
	if err == nil && !automatic && gate == nil && c.live.Config.For(c.hostName, c.ref.Path).Unattended.Approve {
		// An approval covers one commit, and no review is coming that would take it back.
		err = tolerate(ctx, "withdraw the bot's review", c.host.WithdrawReview(ctx, change.ID))
	}
	if err != nil {
		return err
	}
	if !automatic || settled && !c.started(gate) {
		return c.publishCheck(ctx, change)
	}
	r := c.newRun(kindReview, change.Title)
	r.Unasked = true
	return c.startReview(ctx, r, change)
}

// reviewRules reads the protocol with no clone, and reports whether it has changes
// reviewed. A broken one does, with nil rules, so that the review says what is wrong.
func (s *site) reviewRules(ctx context.Context) (rules *protocol.Protocol, reviews bool, err error) {
	rules, _, err = s.loadProtocol(ctx, s.host.ReadFile)
	if _, halts := errors.AsType[*engine.Halt](err); halts {
		return nil, !errors.Is(err, errNoProtocol), nil
	}
	return rules, err == nil && rules.ReviewMode() != nil, err
}

// failedToRun reports whether the run ended with no verdict on the change.
func (r *run) failedToRun() bool {
	halt := r.Record.Halt
	return halt != nil && halt.Type != engine.Blocker && halt.Type != engine.Escalate
}

// overtaken handles an event about another commit than the host shows. Either a
// newer event follows, or the host's API is a moment behind its webhooks.
func (c call) overtaken(ctx context.Context) error {
	if first, err := c.Store.Once(ctx, key("behind", c.hostName, c.Key)); !first {
		return err
	}
	return &providers.ProviderError{
		Op: "read the change request", Cause: providers.Unavailable, RetryAfter: time.Second, Err: errors.New("its head is not the event's"),
	}
}

// reviewsUnasked reports whether the author and the pusher are both trusted to
// have their code run. The rules are nil if the protocol is broken.
func (c call) reviewsUnasked(ctx context.Context, change providers.ChangeRequest, rules *protocol.Protocol) (bool, error) {
	if change.Draft {
		return false, nil
	}
	for _, user := range slices.CompactFunc([]providers.User{change.Author, c.Actor}, providers.User.Is) {
		named := func(login string) bool { return strings.EqualFold(strings.TrimPrefix(login, "@"), user.Login) }
		if user.Is(c.self.User) || rules != nil && slices.ContainsFunc(rules.Metadata.Bot.TrustedAuthors, named) {
			continue
		}
		if writer, err := c.host.CanWrite(ctx, user); !writer {
			return false, err
		}
	}
	return true, nil
}

func (c call) onRerun(ctx context.Context) error {
	if writer, err := c.host.CanWrite(ctx, c.Actor); !writer {
		return err
	}
	changes, err := c.host.OpenChangeRequests(ctx, c.Head)
	for _, change := range changes {
		each := c
		each.Thread, each.Key = providers.Thread{ID: change.ID, Change: true}, c.Key+"/"+change.ID
		r := each.newRun(kindReview, change.Title)
		r.Unasked = true
		if err := each.startReview(ctx, r, change); err != nil {
			return err
		}
	}
	return err
}

// onMergeQueued reviews the commit that a merge queue has built. Only the host makes those.
func (c call) onMergeQueued(ctx context.Context) error {
	if _, reviews, err := c.reviewRules(ctx); !reviews {
		return err
	}
	r := c.newRun(kindReview, "Merge queue for "+c.Base)
	r.Unasked, r.MergeQueue = true, true
	return c.startReview(ctx, r, providers.ChangeRequest{Head: c.Head, Base: c.Base})
}

// startReview queues the review of a head, and takes down whatever check was there.
func (s *site) startReview(ctx context.Context, r *run, change providers.ChangeRequest) error {
	r.Head, r.Target = change.Head, change.Base
	if !change.Fork {
		r.Branch = change.Branch
	}
	if r.Thread.ID != "" && r.Opened == nil {
		earlier, err := s.runsOn(ctx, r.Thread, kindReview)
		if err != nil {
			return err
		}
		for _, review := range earlier {
			if review.Head == r.Head {
				r.Signatures = append(r.Signatures, review.Record.Signatures...)
			}
		}
		// Reviews that nobody asked for keep one comment up to date.
		if len(earlier) > 0 && r.Unasked {
			r.Marker, r.CommentID = earlier[0].Marker, earlier[0].CommentID
		}
	}
	if err := s.start(ctx, r); err != nil || r.Opened != nil {
		return err
	}
	return s.publishCheck(ctx, change)
}
