package protocol

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	maxDepth   = 50
	maxEntries = 1000
	// maxExpanded bounds the file once its aliases are written out, with each
	// value counted as nodeWeight bytes beyond its text.
	maxExpanded = 2 * MaxSize
	nodeWeight  = 16
)

// parse returns the root of the file's one document, safe to walk, or nil.
func (l *loader) parse(data []byte) *yaml.Node {
	if len(data) > MaxSize {
		l.errors.add(1, "the file is larger than the limit of 1 MB")
		return nil
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			l.errors.add(1, "the file is empty; `snodo-bot init` writes a protocol to start from")
			return nil
		case errors.Is(err, io.EOF):
			if room := maxExpanded; !l.fits(root, 0, &room) {
				return nil
			}
			return root
		case err != nil:
			line, cause := explain(err, string(data))
			l.errors.add(line, "not valid YAML: %s", cause)
			return nil
		case isNull(document.Content[0]):
		case root != nil:
			l.errors.add(document.Line, "a second YAML document starts here; remove the --- line")
			return nil
		default:
			root = document.Content[0]
		}
	}
}

// fits stops at the first limit passed, so a bomb or a cycle costs no more than the limit.
func (l *loader) fits(node *yaml.Node, depth int, room *int) bool {
	*room -= nodeWeight + len(node.Value)
	switch {
	case depth > maxDepth:
		l.errors.add(node.Line, "nested more than %d levels deep, or an alias refers to itself", maxDepth)
	case *room < 0:
		l.errors.add(node.Line, "the file holds too many values once its aliases are expanded")
	case node.Kind == yaml.SequenceNode && len(node.Content) > maxEntries, len(node.Content) > 2*maxEntries:
		l.errors.add(node.Line, "a list or mapping has more than the limit of %d entries", maxEntries)
	case node.Alias != nil:
		return l.fits(node.Alias, depth+1, room)
	default:
		return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !l.fits(child, depth+1, room) })
	}
	return false
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// entry is a key of a mapping and its value.
type entry struct {
	key   string
	line  int
	value *yaml.Node
}

// shown is the key for a message. One typed without the space after its colon
// includes its value, which may be a secret.
func (e entry) shown() string {
	if end := strings.IndexAny(e.key, ":= "); end > 0 {
		return e.key[:end+1] + "…"
	}
	return e.key
}

// entries lists a mapping's own keys and then those that << merges in.
func (l *loader) entries(mapping *yaml.Node) []entry {
	var all, merged []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := resolve(pair[0])
		e := entry{key.Value, pair[0].Line, resolve(pair[1])}
		switch first, repeated := seen[e.key]; {
		case key.Kind != yaml.ScalarNode:
			l.errors.add(e.line, "a key must be text")
		case key.ShortTag() == "!!merge":
			merged = append(merged, l.merge(e)...)
		case repeated:
			l.errors.add(e.line, "the key %q is repeated; it is already set on line %d", e.shown(), first)
		case strings.TrimSpace(e.key) != e.key:
			l.errors.add(e.line, "the key %q has a space in it that is not indentation; retype the line", e.shown())
		default:
			all, seen[e.key] = append(all, e), e.line
		}
	}
	for _, e := range merged {
		if _, overridden := seen[e.key]; !overridden {
			all, seen[e.key] = append(all, e), e.line
		}
	}
	return all
}

func (l *loader) merge(e entry) (merged []entry) {
	sources := []*yaml.Node{e.value}
	if e.value.Kind == yaml.SequenceNode {
		sources = e.value.Content
	}
	for _, source := range sources {
		if source = resolve(source); source.Kind != yaml.MappingNode {
			l.errors.add(e.line, "<< merges a mapping or a list of mappings")
			continue
		}
		merged = append(merged, l.entries(source)...)
	}
	return merged
}

// boolean reads the booleans of YAML 1.1.
func boolean(text string) (value, ok bool) {
	word := strings.ToLower(text)
	value = word == "true" || word == "yes" || word == "on"
	return value, value || word == "false" || word == "no" || word == "off"
}

func number(text string) (value float64, ok bool) {
	err := (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).Decode(&value)
	return value, err == nil && text != "" && !math.IsInf(value, 0) && !math.IsNaN(value)
}

// plain turns a part of an open map into values that JSON can hold.
func (l *loader) plain(node *yaml.Node) any {
	switch node = resolve(node); {
	case node.Kind == yaml.MappingNode:
		object := map[string]any{}
		for _, e := range l.entries(node) {
			object[e.key] = l.plain(e.value)
		}
		return object
	case node.Kind == yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i] = l.plain(item)
		}
		return list
	case isNull(node):
		return nil
	case node.Style != 0:
		return node.Value
	}
	if value, ok := boolean(node.Value); ok {
		return value
	}
	if value, ok := number(node.Value); ok {
		return value
	}
	return node.Value
}
