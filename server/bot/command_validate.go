package bot

import "context"

func validateCommand() Command {
	return Command{
		Name: "validate", Alias: "review", Flags: []string{"mode", "module"},
		OnIssue:  "Have the validators vote on the task, with no coding.",
		OnChange: "Review the head commit and set the check.",
		do:       validate,
	}
}

func validate(ctx context.Context, o order) error {
	if !o.Thread.Change {
		r, err := o.newTask(ctx, kindVote)
		if err != nil {
			return err
		}
		return o.start(ctx, r)
	}
	// A choice of gate would be a way round the one that the protocol names.
	if len(o.flags) > 0 {
		return o.reply(ctx, "A review takes its mode from the protocol and its modules from the changed paths.")
	}
	change, err := o.host.ReadChangeRequest(ctx, o.Thread.ID)
	if err != nil {
		return err
	}
	return o.startReview(ctx, o.newRun(kindReview, change.Title), change)
}
