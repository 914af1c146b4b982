package bot

import "context"

func haltCommand() Command {
	const does = "Stop what is running or waiting here."
	return Command{Name: "halt", Alias: "cancel", OnIssue: does, OnChange: does, do: halt}
}

func halt(ctx context.Context, o order) error {
	reason := o.Actor.Login + " asked for it to stop"
	stopped, err := o.stop(ctx, reason, func(r *run) bool { return !r.At.After(o.At) })
	switch {
	case err != nil || first(stopped, func(r *run) bool { return !r.Unasked && r.Thread == o.Thread }) != nil:
		return err // that run's own comment is the answer
	case len(stopped) > 0:
		return o.reply(ctx, "Stopped.")
	}
	return o.reply(ctx, "Nothing is running here.")
}
