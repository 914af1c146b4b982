// Package tools holds the read-only tools that ship for judges.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// ErrBroken marks a failure that is not the judge's to put right. It ends the
// judgement with an error, where any other goes to the judge as text.
var ErrBroken = errors.New("the repository could not be read")

// Register installs the seven tools.
func Register(r *extensions.Registry) (err error) {
	for _, t := range []tool{
		{"read_file", "Read a file.", "path", readFile},
		{"read_file_lines", "Read lines start to end, from 1.", "path start# end#", readLines},
		{"list_files", "List files under a folder.", "directory?", listFiles},
		{"summarize_directory", "Title and status of each document in a folder.", "directory?", summarize},
		{"git_show", "Read a file at HEAD~n or a commit.", "ref path", show},
		{"git_log", "List the latest commits.", "n#?", log},
		{"read_diff_between_refs", "Diff two commits.", "ref1 ref2", diff},
	} {
		err = errors.Join(err, r.Tools.Add(t, t.name))
	}
	return err
}

type tool struct {
	name, description string
	// parameters are names, each followed by # if it is a number and ? if it is optional.
	parameters string
	run        func(context.Context, request) (string, error)
}

// request is a use of any of the tools, with its arguments read.
type request struct {
	extensions.ToolUse `json:"-"`

	Path, Directory, Ref, Ref1, Ref2 string
	Start, End, N                    int
}

func (t tool) Definition() extensions.ToolDefinition {
	var properties, required []string
	for parameter := range strings.FieldsSeq(t.parameters) {
		name, kind := `"`+strings.TrimRight(parameter, "#?")+`"`, "string"
		if strings.Contains(parameter, "#") {
			kind = "integer"
		}
		properties = append(properties, fmt.Sprintf(`%s:{"type":%q}`, name, kind))
		if !strings.HasSuffix(parameter, "?") {
			required = append(required, name)
		}
	}
	schema := fmt.Sprintf(`{"type":"object","properties":{%s},"required":[%s]}`, strings.Join(properties, ","), strings.Join(required, ","))
	return extensions.ToolDefinition{Name: t.name, Description: t.description, Parameters: json.RawMessage(schema)}
}

func (t tool) Call(ctx context.Context, use extensions.ToolUse) (string, error) {
	r := request{ToolUse: use}
	if err := json.Unmarshal(use.Arguments, &r); err != nil {
		return "", fmt.Errorf("the arguments do not fit the schema: %w", err)
	}
	r.Path, r.Directory = path.Clean(strings.TrimLeft(r.Path, "/")), path.Clean(strings.TrimLeft(r.Directory, "/"))
	return t.run(ctx, r)
}

func broken(err error) error { return fmt.Errorf("%w: %w", ErrBroken, err) }
