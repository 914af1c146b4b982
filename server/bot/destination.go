package bot

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/providers"
)

// destination is where a task's commit goes.
type destination struct {
	// source is the change request that the task was given on, if any.
	source providers.ChangeRequest
	// onto is the change request whose branch takes the commit. With none, the bot opens one.
	onto *providers.ChangeRequest
	// replaces is the bot's earlier commit there, whose place the new one takes.
	replaces string
}

// adds reports whether the commit goes on top of someone's change request, and not into a draft of the run's own.
func (to destination) adds() bool { return to.onto != nil && to.onto.ID == to.source.ID }

// stillOpen reads a change request that an earlier run opened. It is nil if that is closed or gone.
func (x *execution) stillOpen(ctx context.Context, id string) (*providers.ChangeRequest, error) {
	change, err := x.host.ReadChangeRequest(ctx, id)
	if providers.Is(err, providers.NotFound) || err == nil && change.Closed {
		x.Change, x.Branch, x.Head = "", "", ""
		return nil, nil
	}
	return &change, err
}

// ontoOwnBranch sees to it that an issue has one open change request.
func (x *execution) ontoOwnBranch(ctx context.Context, earlier []*run) (destination, error) {
	last := first(earlier, func(r *run) bool { return r.Change != "" && r.Head != "" })
	if last == nil {
		return destination{}, nil
	}
	change, err := x.stillOpen(ctx, last.Change)
	if change == nil || err != nil {
		return destination{}, err
	}
	// Only a draft that is as the bot left it may be done again.
	finished, elsewhere := last.Record.Passed() && last.delivered(), !x.Retry && cmp.Or(x.Target, change.Base) != change.Base
	if x.Start == nil && (finished || elsewhere || change.Head != last.Head) {
		x.Change, x.Branch, x.Head = "", "", ""
		return destination{}, engine.BadRequest.Halt(fmt.Sprintf(
			"change request %s is open for this issue; comment `/snodo run` there to change it, or close it to start again", change.ID))
	}
	x.aim(change.Base)
	return destination{onto: change, replaces: last.Head}, nil
}

// ontoChange adds to the change request's own branch, where both the bot and the people who ask may.
func (x *execution) ontoChange(ctx context.Context) (destination, error) {
	change, err := x.host.ReadChangeRequest(ctx, x.Thread.ID)
	if err != nil {
		return destination{}, err
	}
	if change.Closed {
		return destination{}, engine.BadRequest.Halt("the change request is closed")
	}
	x.aim(change.Base)
	to := destination{source: change, replaces: x.Head}
	if x.Change != change.ID {
		to.onto, err = x.stillOpen(ctx, x.Change)
		x.Change = cmp.Or(x.Change, change.ID)
		return to, err
	}
	if change.Fork || change.Branch == x.repository.DefaultBranch {
		return to, nil
	}
	refused, err := x.refusedCommander(ctx, x.host.CanPush, change.Branch)
	if refused == nil {
		to.onto = &change
	}
	return to, err
}

// aim sets the target, unless the run has fixed its base: a result belongs to the target that it was judged for.
func (x *execution) aim(target string) {
	if x.Start == nil {
		x.Target = target
	}
}

// refusedCommander finds someone behind the run whom the host would not permit.
// Whoever steers a run chooses its result as much as whoever began it.
func (x *execution) refusedCommander(ctx context.Context, can func(context.Context, providers.User, string) (bool, error), branch string) (*providers.User, error) {
	for _, commander := range slices.CompactFunc(slices.Clone(x.Commanders), providers.User.Is) {
		if permitted, err := can(ctx, commander, branch); !permitted {
			return &commander, err
		}
	}
	return nil, nil
}
