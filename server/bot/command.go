package bot

import (
	"context"
	"slices"
	"strconv"

	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/webhook"
)

// maxCommands bounds what one comment can set off.
const maxCommands = 5

// Command is something that a comment can ask for. Each has a file of its own.
type Command struct {
	Name, Alias string
	// Flags each take a value, and Rest names the words that may follow them.
	Flags []string
	Rest  string
	// OnIssue and OnChange say what it does there. Empty means that it does not apply.
	OnIssue, OnChange string

	// urgent commands mean something else later, so one that arrives late is asked for again.
	urgent bool
	// takesHead commands build on a head that a stranger may have replaced by then.
	takesHead bool
	do        func(context.Context, order) error
}

// Commands lists them all, in the order of the help.
func Commands() []Command {
	return []Command{
		runCommand(), validateCommand(), proceedCommand(), retryCommand(), haltCommand(),
		mergeCommand(), statusCommand(), readyCommand(), initCommand(), helpCommand(),
	}
}

// order is a command as a writer gave it.
type order struct {
	call
	flags map[string]string
	text  string
	// inline lists the threads in which it was given.
	inline []string
}

func (c call) onCommented(ctx context.Context) error {
	if admitted, err := c.admit(ctx); !admitted {
		return err
	}
	orders := c.orders()
	if len(orders) > maxCommands {
		return c.reply(ctx, "A comment can hold %d commands and this has %d, so nothing was done.", maxCommands, len(orders))
	}
	for i, given := range orders {
		// Each command of a comment has its own reply and its own run.
		given.Key += "/" + strconv.Itoa(i)
		if err := given.obey(ctx); err != nil {
			return err
		}
	}
	return nil
}

// given is an order before its words are understood.
type given struct {
	order
	words webhook.Command
}

// orders reads the event's commands. A review that repeats one in several threads gives it once.
func (c call) orders() (orders []*given) {
	for _, comment := range c.Comments {
		for _, words := range webhook.Commands(comment.Body) {
			i := slices.IndexFunc(orders, func(earlier *given) bool { return earlier.words.Name == words.Name })
			if i < 0 || len(c.Comments) == 1 {
				i, orders = len(orders), append(orders, &given{order{call: c}, words})
			} else {
				orders[i].words.Prose += "\n\n" + words.Args + "\n\n" + words.Prose
			}
			if comment.Inline != "" {
				orders[i].inline = append(orders[i].inline, comment.Inline)
			}
		}
	}
	return orders
}

func (g *given) obey(ctx context.Context) (err error) {
	command, err := findCommand(g.words.Name)
	if err == nil {
		g.flags, g.text, err = g.words.Flags(command.Flags...)
	}
	switch {
	case err != nil:
		return g.reply(ctx, "That was not understood: %s `/snodo help` lists the commands.", report.Sentence(err.Error()))
	case !g.Thread.Change && command.OnIssue == "":
		return g.reply(ctx, "`/snodo %s` works only on a change request.", command.Name)
	case g.Missed && (command.urgent || g.Thread.Change && command.takesHead):
		return g.reply(ctx, "`/snodo %s` reached the bot late, and things may have changed. Please ask again.", command.Name)
	}
	return command.do(ctx, g.order)
}

func findCommand(name string) (Command, error) {
	if name == "" {
		return helpCommand(), nil
	}
	var known []string
	for _, command := range Commands() {
		if name == command.Name || name == command.Alias {
			return command, nil
		}
		known = append(known, command.Name, command.Alias)
	}
	known = slices.DeleteFunc(known, func(name string) bool { return name == "" })
	return Command{}, &protocol.UnknownError{Kind: "command", Name: report.Clip(name, 40), Known: known}
}
