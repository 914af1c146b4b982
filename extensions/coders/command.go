package coders

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// Command is an agent's own program, which edits the checkout from inside the
// sandbox. In Args and Env, {url}, {token}, {vendor}, {api} and {model} stand
// for the run's model relay.
type Command struct {
	// Name is what a mode gives as its coder.
	Name string `yaml:"name"`
	// Args start with the program. The prompt takes the place of an argument
	// that is exactly {prompt}, or else goes to standard input.
	Args []string          `yaml:"args"`
	Env  map[string]string `yaml:"env"`
	// Vendors are those whose API it speaks. With none, it gets no model.
	Vendors []string `yaml:"vendors"`
	// Readable names what it needs from outside the sandbox, besides the program.
	Readable []string `yaml:"readable"`
}

const promptArgument = "{prompt}"

type commandSettings struct {
	Timeout int `json:"timeout_seconds"`
	Silence int `json:"silence_timeout_seconds"`
}

func (c Command) check() error {
	if c.Name == "" || len(c.Args) == 0 {
		return errors.New("it needs a name and args")
	}
	for _, arg := range c.Args {
		if arg != promptArgument && strings.Contains(arg, promptArgument) {
			return errors.New("{prompt} must be a whole argument, so that no shell reads a task as code")
		}
	}
	return nil
}

// Implement runs the program until it ends, runs out of time or falls silent.
func (c Command) Implement(ctx context.Context, a extensions.Assignment) (extensions.Work, error) {
	settings := commandSettings{Timeout: 1800, Silence: 600}
	notes, err := configure(a.Config, &settings)
	if err != nil {
		return extensions.Work{}, err
	}
	if settings.Timeout < 1 || settings.Silence < 1 {
		return extensions.Work{}, errors.New("coder_config.timeout_seconds and silence_timeout_seconds must be at least 1")
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	command, err := c.prepare(ctx, a)
	if err != nil {
		return extensions.Work{}, fmt.Errorf("coder %s: %w", c.Name, err)
	}

	silence := time.Duration(settings.Silence) * time.Second
	watchdog := time.AfterFunc(silence, func() {
		stop(fmt.Errorf("%w: %s printed nothing for %s (coder_config.silence_timeout_seconds)", extensions.ErrOutOfTime, c.Name, silence))
	})
	defer watchdog.Stop()
	output := &transcript{progress: a.Progress, heard: func() { watchdog.Reset(silence) }}
	command.Stdout, command.Timeout = output, time.Duration(settings.Timeout)*time.Second
	a.Progress("start " + c.Name)
	exit, err := a.Checkout.Run(ctx, command)
	output.endLine()

	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
		err = fmt.Errorf("coder %s: %w", c.Name, err)
	case exit.TimedOut:
		err = fmt.Errorf("%w: %s ran for %s (coder_config.timeout_seconds)", extensions.ErrOutOfTime, c.Name, command.Timeout)
	case failure(exit) != "" && strings.Contains(output.said+exit.Output, extensions.ErrOverBudget.Error()):
		// The relay's refusal comes back only as the program's words.
		err = fmt.Errorf("coder %s went %w: %s", c.Name, extensions.ErrOverBudget, headline(output.said+"\n"+exit.Output))
	case failure(exit) != "":
		err = fmt.Errorf("coder %s failed (%s): %s", c.Name, failure(exit), clip(strings.TrimSpace(output.said+"\n"+exit.Output), 2000))
	}
	return extensions.Work{Summary: output.said, Notes: notes}, err
}

func (c Command) prepare(ctx context.Context, a extensions.Assignment) (extensions.Command, error) {
	program, home, err := locate(c.Args[0])
	if err != nil {
		return extensions.Command{}, fmt.Errorf("install %s where snodo-bot runs, or choose another coder: %w", c.Args[0], err)
	}
	fill, err := c.connect(ctx, a)
	if err != nil {
		return extensions.Command{}, err
	}
	prompt := workPrompt + "\n" + brief(a)
	command := extensions.Command{Args: []string{program}, Stdin: strings.NewReader(prompt), Readable: append([]string{program, home}, c.Readable...)}
	for _, arg := range c.Args[1:] {
		if arg == promptArgument {
			command.Args, command.Stdin = append(command.Args, prompt), nil
		} else {
			command.Args = append(command.Args, fill.Replace(arg))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		command.Env = append(command.Env, name+"="+fill.Replace(c.Env[name]))
	}
	return command, nil
}

// locate finds a program and what must be readable for it to run: for an npm
// package, that is the packages beside it too.
func locate(name string) (program, home string, err error) {
	if program, err = exec.LookPath(name); err != nil {
		return "", "", err
	}
	home, err = filepath.EvalSymlinks(program)
	if prefix, _, found := strings.Cut(home, "/node_modules/"); found {
		home = prefix + "/node_modules"
	}
	return program, home, err
}

// connect serves the model inside the sandbox until ctx ends, and returns what
// fills in the placeholders.
func (c Command) connect(ctx context.Context, a extensions.Assignment) (*strings.Replacer, error) {
	if len(c.Vendors) == 0 {
		return strings.NewReplacer(), nil
	}
	relay, err := a.Model.Relay(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(c.Vendors, relay.Vendor) {
		return nil, fmt.Errorf("it needs a model from %s, not %s; set coder_config.model, or choose another coder", strings.Join(c.Vendors, " or "), a.Model.Name())
	}
	// A repository may have chosen the name, and it goes into scripts and JSON.
	if !regexp.MustCompile(`^\w[\w.:/@+-]*$`).MatchString(relay.Model) {
		return nil, fmt.Errorf("%q is not a model's name", relay.Model)
	}
	url, err := a.Checkout.Serve(ctx, relay.Handler)
	return strings.NewReplacer("{url}", url, "{token}", relay.Token, "{vendor}", relay.Vendor, "{api}", relay.API, "{model}", relay.Model), err
}
