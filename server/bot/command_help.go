package bot

import (
	"cmp"
	"context"
	"fmt"
	"strings"
)

func helpCommand() Command {
	const does = "List the commands."
	return Command{Name: "help", OnIssue: does, OnChange: does, do: help}
}

func help(ctx context.Context, o order) error {
	var table strings.Builder
	table.WriteString("| Command | What it does |\n|:--|:--|\n")
	for _, command := range Commands() {
		does := command.OnIssue
		if o.Thread.Change {
			does = command.OnChange
		}
		if does != "" {
			fmt.Fprintf(&table, "| %s | %s |\n", command.usage(), does)
		}
	}
	return o.reply(ctx, "%s", table.String())
}

// Reference is the table of commands in the manual.
func Reference() string {
	var table strings.Builder
	table.WriteString("| Command | On an issue | On a change request |\n|:--|:--|:--|\n")
	for _, command := range Commands() {
		fmt.Fprintf(&table, "| %s | %s | %s |\n", command.usage(), cmp.Or(command.OnIssue, "–"), command.OnChange)
	}
	return table.String()
}

func (c Command) usage() string {
	usage := "/snodo " + c.Name
	for _, flag := range c.Flags {
		usage += " [--" + flag + " …]"
	}
	if usage = "`" + strings.TrimSpace(usage+" "+c.Rest) + "`"; c.Alias != "" {
		usage += " or `" + c.Alias + "`"
	}
	return usage
}
