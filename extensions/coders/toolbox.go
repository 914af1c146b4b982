package coders

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
)

//go:embed prompts/tools.json
var toolsJSON []byte

const (
	maxOutputBytes = 32_000
	minOutputBytes = 4_000
	maxMatches     = 100
	maxListed      = 200
	// maxCommandBytes is under Linux's limit on one argument.
	maxCommandBytes = 120_000
)

// toolbox answers the built-in coder's calls.
type toolbox struct {
	extensions.Assignment
	definitions []extensions.ToolDefinition
	outputLimit int

	read     []string
	finished bool
	summary  string
	// fault is a failure of the sandbox itself, which no model can work around.
	fault error
}

// arguments are those of every tool.
type arguments struct {
	Path, Content, Old, New   string
	Pattern, Command, Summary string
	Start, End                int
	Number                    json.Number
	All                       bool
	Shorten                   bool `json:"acknowledge_short_rewrite"`
	Timeout                   int  `json:"timeout_seconds"`
}

func newToolbox(a extensions.Assignment) (*toolbox, error) {
	t := &toolbox{Assignment: a, outputLimit: maxOutputBytes}
	err := json.Unmarshal(toolsJSON, &t.definitions)
	t.definitions = slices.DeleteFunc(t.definitions, func(tool extensions.ToolDefinition) bool {
		return tool.Name == "read_change_request" && a.ReadChangeRequest == nil
	})
	return t, err
}

// answer runs a turn's calls. Neighbours that only read run together, the
// others in order, and finish only counts if all else went well.
func (t *toolbox) answer(ctx context.Context, turn extensions.Response) []extensions.ToolResult {
	results := make([]extensions.ToolResult, len(turn.Calls))
	var reading sync.WaitGroup
	for i, call := range turn.Calls {
		t.Progress(describe(call))
		args, err := t.parse(call)
		if turn.Truncated && i == len(turn.Calls)-1 {
			err = errors.New("not run: the output limit may have cut this call short")
		}
		if err != nil {
			results[i] = extensions.ToolResult{Call: call, Text: err.Error(), Failed: true}
			continue
		}
		run := func() {
			text, err := t.call(ctx, call.Name, args)
			if err != nil {
				text = err.Error()
			}
			results[i] = extensions.ToolResult{Call: call, Text: clip(cmp.Or(text, "(nothing)"), t.outputLimit), Failed: err != nil}
		}
		switch call.Name {
		case "read_file":
			t.read = append(t.read, args.Path)
			reading.Go(run)
		case "list_files", "search", "read_change_request":
			reading.Go(run)
		default:
			reading.Wait()
			run()
		}
	}
	reading.Wait()
	if t.finished && slices.ContainsFunc(results, func(result extensions.ToolResult) bool { return result.Failed }) {
		t.finished = false
		for i := range results {
			if results[i].Call.Name == "finish" {
				results[i].Text, results[i].Failed = "not finished: another call in this turn failed; deal with it, then finish", true
			}
		}
	}
	return results
}

// parse holds a call to its tool's definition. A missing argument is never
// taken for an empty one, which would wipe a file.
func (t *toolbox) parse(call extensions.ToolCall) (args arguments, err error) {
	i := slices.IndexFunc(t.definitions, func(tool extensions.ToolDefinition) bool { return tool.Name == call.Name })
	if i < 0 {
		return args, fmt.Errorf("there is no tool %q; use those that you were offered", call.Name)
	}
	var schema struct{ Required []string }
	var given map[string]*json.RawMessage
	raw := []byte(cmp.Or(call.Arguments, "{}"))
	if err := cmp.Or(json.Unmarshal(t.definitions[i].Parameters, &schema), json.Unmarshal(raw, &given), json.Unmarshal(raw, &args)); err != nil {
		return args, fmt.Errorf("not run: the arguments are not valid JSON for this tool (%w); send the call again", err)
	}
	for _, name := range schema.Required {
		if given[name] == nil {
			return args, fmt.Errorf("not run: the argument %q is missing", name)
		}
	}
	args.Path = path.Clean(args.Path)
	if path.IsAbs(args.Path) || strings.HasPrefix(args.Path+"/", "../") {
		return args, fmt.Errorf("%s is absolute or outside the repository; give a path from its root", args.Path)
	}
	return args, nil
}

func (t *toolbox) call(ctx context.Context, tool string, args arguments) (string, error) {
	switch tool {
	case "read_file":
		return t.readFile(args)
	case "list_files":
		return t.listFiles(ctx, args.Path)
	case "search":
		return t.search(ctx, args)
	case "read_change_request":
		text, err := t.ReadChangeRequest(ctx, args.Number.String())
		return extensions.Document{Label: "change request", Text: text}.Quote(), err
	case "run_command":
		return t.runCommand(ctx, args)
	case "finish":
		t.finished, t.summary = true, args.Summary
		return "", nil
	default:
		return "done", t.change(tool, args)
	}
}

func (t *toolbox) listFiles(ctx context.Context, folder string) (string, error) {
	paths, err := t.Checkout.Paths(ctx)
	if err != nil {
		return "", err
	}
	var within []string
	prefix := strings.TrimPrefix(folder+"/", "./")
	for _, file := range paths {
		if name, found := strings.CutPrefix(file, prefix); found {
			within = append(within, name)
		}
	}
	switch {
	case len(within) == 0:
		return "no files in " + folder, nil
	case len(within) > maxListed:
		return fmt.Sprintf("%d files in %s:\n%s", len(within), folder, repositoryMap(within)), nil
	default:
		return prefix + strings.Join(within, "\n"+prefix), nil
	}
}

func (t *toolbox) search(ctx context.Context, args arguments) (string, error) {
	if args.Path == "." {
		args.Path = ""
	}
	lines, err := t.Checkout.Search(ctx, args.Pattern, args.Path, maxMatches+1)
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.300s", line)
	}
	if len(lines) > maxMatches {
		lines[maxMatches] = "[more matches cut; narrow the pattern or the path]"
	}
	return cmp.Or(strings.Join(lines, "\n"), "no matches"), err
}

func (t *toolbox) runCommand(ctx context.Context, args arguments) (string, error) {
	if len(args.Command) > maxCommandBytes || strings.Contains(args.Command, "\x00") {
		return "", errors.New("not run: the command is too long or holds a NUL byte; use write_file for a long script")
	}
	timeout := time.Duration(min(cmp.Or(max(args.Timeout, 0), 300), 1800)) * time.Second
	exit, err := t.Checkout.Run(ctx, extensions.Shell(args.Command, timeout))
	if err != nil {
		t.fault = fmt.Errorf("running the coder's command: %w", err)
		return "", err
	}
	output := clip(exit.Output, t.outputLimit/2)
	if ending := failure(exit); ending != "" {
		return "", fmt.Errorf("%s\n%s", ending, output)
	}
	return "exit code 0\n" + output, nil
}

// failure says how a command failed, if it did.
func failure(exit extensions.Exit) string {
	switch {
	case exit.TimedOut:
		return "timed out"
	case exit.Limit != "":
		return "stopped at the sandbox's limit on " + exit.Limit
	case exit.Code != 0:
		return fmt.Sprintf("exit code %d", exit.Code)
	default:
		return ""
	}
}

// describe is a call in one line.
func describe(call extensions.ToolCall) string {
	var args arguments
	_ = json.Unmarshal([]byte(call.Arguments), &args) // A broken call is described by its name alone.
	return headline(call.Name + " " + cmp.Or(args.Command, args.Pattern, args.Path, args.Number.String()))
}
