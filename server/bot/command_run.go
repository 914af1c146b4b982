package bot

import (
	"context"
	"strings"
)

func runCommand() Command {
	return Command{
		Name: "run", Flags: []string{"mode", "module", "base", "from-pr"}, Rest: "[text]",
		OnIssue:  "Do the issue and open a change request. The text is added guidance.",
		OnChange: "Add one commit that does what the text says, or else addresses the open feedback.",
		do:       startTask, takesHead: true,
	}
}

func startTask(ctx context.Context, o order) error {
	if o.Thread.Change && o.flags["base"] != "" {
		return o.reply(ctx, "`--base` applies to issues. A change request has its target already.")
	}
	r, err := o.newTask(ctx, kindTask)
	if err != nil {
		return err
	}
	r.Target, r.FromChange = o.flags["base"], strings.TrimLeft(o.flags["from-pr"], "#!")
	return o.start(ctx, r)
}

// newTask is a run on the thread as it stood when the writer spoke.
func (o order) newTask(ctx context.Context, kind string) (*run, error) {
	r := o.newRun(kind, "")
	r.Mode, r.Module, r.Inline = o.flags["mode"], o.flags["module"], o.inline
	if o.text != "" {
		r.Guidance = []string{o.text}
	}
	if o.Thread.Change {
		change, err := o.host.ReadChangeRequest(ctx, o.Thread.ID)
		r.Title, r.Seen = change.Title, change.Head
		return r, err
	}
	if o.Issue != nil {
		r.Issue, r.Title = *o.Issue, o.Issue.Title
		return r, nil
	}
	issue, err := o.host.ReadIssue(ctx, o.Thread.ID)
	r.Issue, r.Title = issue, issue.Title
	return r, err
}
