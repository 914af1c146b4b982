package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"gopkg.in/yaml.v3"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
)

const (
	prefix   = "SNODO_"
	fileName = "snodo-bot.yml"
)

// Source is where settings come from. The environment wins over the file, and
// the file over what was saved.
type Source struct {
	// Environ is as os.Environ returns it.
	Environ []string
	// Saved is what the setup page stored, by variable name.
	Saved map[string]string
	Hosts []HostKind
	// Terminal is for a command that runs inside someone's repository. It reads
	// no file from the working folder, and skips the checks that only a server needs.
	Terminal bool
	// Tier is the strongest sandbox that this machine has, if that is known.
	Tier sandbox.Tier
}

// value is a setting's text, and its place for error messages.
type value struct{ text, where string }

// layer is one source's values by variable name.
type layer map[string]value

// loader reads settings and gathers every problem.
type loader struct {
	layers   []layer
	problems []error
	terminal bool
	// files are those that hold secrets, or may.
	files []string
}

func (l *loader) problem(format string, args ...any) {
	l.problems = append(l.problems, fmt.Errorf(format, args...))
}

// lookup returns a variable from the first layer that has it or its _FILE form.
func (l *loader) lookup(name string) value {
	for _, layer := range l.layers {
		direct, file := layer[name], layer[name+"_FILE"]
		switch {
		case direct.text != "" && file.text != "":
			l.problem("%s and %s are both set: keep one", direct.where, file.where)
			return direct
		case direct.text != "":
			return direct
		case file.text != "" && l.usable(file):
			content, err := os.ReadFile(file.text)
			if err != nil {
				l.problem("%s: %w", file.where, err)
			} else if clean(string(content)) == "" {
				l.problem("%s: %s is empty", file.where, file.text)
			}
			l.files = append(l.files, file.text)
			return value{clean(string(content)), file.where}
		}
	}
	return value{where: name}
}

// usable refuses a path that a terminal command would look for in someone's repository.
func (l *loader) usable(path value) bool {
	if l.terminal && !filepath.IsAbs(path.text) {
		l.problem("%s must be an absolute path here, so that a repository cannot supply the file", path.where)
		return false
	}
	return true
}

// clean undoes what editors and shells add to a text.
func clean(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
}

// readFile returns the settings of the operator's file, if there is one.
func (l *loader) readFile(named value, known []setting) layer {
	if l.terminal && (named.text == "" || !l.usable(named)) {
		return nil
	}
	path := cmp.Or(named.text, fileName)
	content, err := os.ReadFile(path)
	if named.text == "" && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var document yaml.Node
	if err == nil {
		err = yaml.Unmarshal(content, &document)
	}
	if err != nil {
		l.problem("%s: %w", path, err)
	}
	l.files = append(l.files, path)
	values := layer{}
	for _, root := range document.Content {
		l.readMapping(values, root, "", known, func(key *yaml.Node) string { return fmt.Sprintf("%s:%d", path, key.Line) })
	}
	return values
}

// readMapping takes `listen` or `SNODO_LISTEN`, and `host: {token: …}` for `host_token`.
func (l *loader) readMapping(into layer, node *yaml.Node, parent string, known []setting, place func(key *yaml.Node) string) {
	if node.Kind != yaml.MappingNode && node.Tag != "!!null" {
		l.problem("%s: expected lines of the form `key: value`", place(node))
		return
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, item := parent+fileKey(pair[0].Value), cmp.Or(pair[1].Alias, pair[1])
		where := place(pair[0]) + ": " + key
		switch name := variable(key, known); {
		case name == "" && parent == "" && item.Kind == yaml.MappingNode:
			l.readMapping(into, item, key+"_", known, place)
		case name == "":
			near, _ := nearest(key, known)
			l.problem("%s is not a setting here: did you mean %s?", where, fileKey(near))
		case into[name].where != "":
			l.problem("%s is set twice", where)
		default:
			into[name] = value{textOf(item), where}
		}
	}
}

// textOf writes a node as it would be given in the environment.
func textOf(node *yaml.Node) string {
	if node.Tag == "!!null" {
		return ""
	}
	if node.Kind == yaml.ScalarNode {
		return clean(node.Value)
	}
	text, _ := yaml.Marshal(node) // It was just parsed.
	return string(text)
}

func fileKey(name string) string {
	return strings.ToLower(strings.TrimPrefix(strings.ToUpper(strings.ReplaceAll(name, "-", "_")), prefix))
}

// variable returns the name that a file's key stands for, or "".
func variable(key string, known []setting) string {
	for _, s := range known {
		switch key {
		case fileKey(s.name):
			return s.name
		case fileKey(s.name) + "_file":
			return s.name + "_FILE"
		}
	}
	return ""
}

func nearest(key string, known []setting) (name string, edits int) {
	distance := func(s setting) int { return levenshtein.ComputeDistance(key, fileKey(s.name)) }
	best := slices.MinFunc(known, func(a, b setting) int { return distance(a) - distance(b) })
	return best.name, distance(best)
}
