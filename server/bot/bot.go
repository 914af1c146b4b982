// Package bot decides what a host's events mean, and carries out the runs that
// they start.
//
// The queue calls Handle and Execute at least once each, so everything here is
// safe to repeat: a run's id comes from its event, every comment carries a
// marker, and the engine finds its finished steps.
package bot

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rs/zerolog"

	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/secrets"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/config"
	"github.com/snodo-bot/snodo-bot/server/queue"
	"github.com/snodo-bot/snodo-bot/server/store"
	"github.com/snodo-bot/snodo-bot/webhook"
)

// Bot is the queue's handler.
type Bot struct {
	Store      *store.Store
	Queue      *queue.Queue
	Live       func() *config.Live
	Registry   *extensions.Registry
	Workspaces *workspace.Manager
	Redactor   *secrets.Redactor

	locks
}

// site is the bot in one repository.
type site struct {
	*Bot
	live     *config.Live
	hostName string
	ref      providers.RepoRef
	host     providers.Host
	self     providers.Identity
	rules    sync.Map
}

func (b *Bot) visit(ctx context.Context, hostName string, ref providers.RepoRef) (*site, error) {
	current := b.Live()
	connection, ok := current.Connections[hostName]
	if !ok {
		return nil, fmt.Errorf("the host %s is no longer configured", hostName)
	}
	self, err := connection.Identity(ctx)
	return &site{Bot: b, live: current, hostName: hostName, ref: ref, host: connection.Open(ref), self: self}, err
}

// call is one event being answered.
type call struct {
	*site
	providers.Event
}

// Handle answers an event at once, leaving anything slow to a run.
func (b *Bot) Handle(ctx context.Context, event providers.Event) error {
	at, err := b.visit(ctx, event.Host, event.Repo)
	if err != nil {
		return err
	}
	c := call{at, event}
	switch {
	// The bot's own push starts CI in its name.
	case event.Actor.Is(c.self.User) && event.Kind != providers.CIFinished:
		return nil
	case event.Partial:
		return c.resolve(ctx)
	}
	switch event.Kind {
	case providers.Labeled:
		return c.onLabeled(ctx)
	case providers.Unlabeled:
		return c.onUnlabeled(ctx)
	case providers.Commented:
		return c.onCommented(ctx)
	case providers.Closed:
		return c.onClosed(ctx)
	case providers.Proposed:
		return c.onProposed(ctx)
	case providers.Reviewed:
		return c.onReviewed(ctx)
	case providers.Rerun:
		return c.onRerun(ctx)
	case providers.MergeQueued:
		return c.onMergeQueued(ctx)
	case providers.CIFinished:
		return c.onCIFinished(ctx)
	case checkDue:
		return c.onCheckDue(ctx)
	}
	return nil
}

// resolve sends what a partial event stands for through the queue, which
// counts each once.
func (c call) resolve(ctx context.Context) error {
	events, err := c.host.Resolve(ctx, c.Event)
	for _, event := range events {
		if event.Host = c.Host; err == nil && webhook.Screen(event) == nil {
			_, err = c.Queue.Accept(ctx, event)
		}
	}
	return err
}

// admit reports whether the actor may command the bot, and tells them that it
// has heard. Anyone else is told why not, once in a thread.
func (c call) admit(ctx context.Context) (bool, error) {
	writer, err := c.host.CanWrite(ctx, c.Actor)
	switch {
	case err != nil:
		return false, err
	case !writer:
		const refusal = "Thanks for asking, but only people with write access to this repository can command the bot."
		_, err := c.say(ctx, c.Thread, key("refusal", c.Thread, c.Actor.Login), refusal)
		return false, err
	case c.Edited:
		return false, c.reply(ctx, "This reached the bot late and has been edited since, so nothing was done. Please ask again.")
	}
	optional(ctx, "react", c.host.React(ctx, c.Event))
	return true, nil
}

// optional logs the failure of something that the outcome does not depend on.
func optional(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not " + what)
	}
}

// tolerate is optional, but for a failure that trying again can mend.
func tolerate(ctx context.Context, what string, err error) error {
	if failure, ok := errors.AsType[*providers.ProviderError](err); !ok || failure.Retryable() {
		return err
	}
	optional(ctx, what, err)
	return nil
}
