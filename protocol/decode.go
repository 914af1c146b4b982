package protocol

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// typoEdits is how close an unknown key must be to a known one to be its misspelling.
const typoEdits = 2

// decode fills v from node as the field's tags say. It goes on after an error,
// and no message about a wrong type repeats the value.
func (l *loader) decode(node *yaml.Node, v reflect.Value, f field) {
	l.lines[v.Addr().Interface()] = node.Line
	node = resolve(node)
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		l.decode(node, v.Elem(), f)
	case v.Kind() == reflect.Struct:
		l.decodeStruct(node, v, f)
	case v.Kind() == reflect.Slice:
		l.decodeList(node, v, f)
	case v.Kind() == reflect.Map:
		l.decodeMap(node, v, f)
	case v.Type() == reflect.TypeFor[Options]():
		l.decodeOptions(node, v, f)
	case v.Kind() == reflect.String:
		l.decodeText(node, v, f)
	case v.Kind() == reflect.Bool:
		value, ok := boolean(node.Value)
		if v.SetBool(value); !ok {
			l.errors.add(node.Line, "%s must be true or false", f.key)
		}
	default:
		l.decodeNumber(node, v, f)
	}
}

func (l *loader) expect(node *yaml.Node, kind yaml.Kind, f field, what string) bool {
	if node.Kind != kind {
		l.errors.add(node.Line, "%s must be %s", f.key, what)
	}
	return node.Kind == kind
}

const aMapping = `a mapping, written as "key: value" lines`

func (l *loader) decodeStruct(node *yaml.Node, v reflect.Value, parent field) {
	if bare, ok := marked(v.Type(), "bare"); ok && node.Kind == yaml.ScalarNode {
		l.decode(node, v.FieldByIndex(bare.Index), bare)
		return
	}
	if !l.expect(node, yaml.MappingNode, parent, aMapping) {
		return
	}
	fields := fieldsOf(v.Type())
	keys := mapped(fields, func(f field) string { return f.key })
	given, misspelt := map[string]entry{}, map[string]bool{}
	for _, e := range l.entries(node) {
		if !slices.Contains(keys, e.key) {
			misspelt[l.unknownKey(e, keys, v)] = true
		} else if !isNull(e.value) {
			given[e.key] = e
		}
	}
	for _, f := range fields {
		target := v.FieldByIndex(f.Index)
		switch e, ok := given[f.key]; {
		case ok:
			l.decode(e.value, target, f)
			l.lines[target.Addr().Interface()] = e.line
			l.noteInert(f, e.line)
		case f.is("required") && !misspelt[f.key]:
			l.errors.add(node.Line, "%s needs a value for %s", parent.key, f.key)
		case target.Kind() == reflect.Struct:
			l.decode(&yaml.Node{Kind: yaml.MappingNode}, target, f)
		case f.Tag.Get("default") != "":
			// The schema's test reads every default, so none fails here.
			_ = yaml.Unmarshal([]byte(f.Tag.Get("default")), target.Addr().Interface())
		}
	}
}

// unknownKey deals with a key that no field has, and returns the one that it misspells.
func (l *loader) unknownKey(e entry, keys []string, parent reflect.Value) (misspelt string) {
	rest, open := marked(parent.Type(), "rest")
	switch nearest, edits := Nearest(e.key, keys); {
	case open:
		if edits <= typoEdits && (e.value.Kind == yaml.MappingNode || edits < len(nearest)/3) {
			l.warnings.add(e.line, "the key %q means nothing here; did you mean %q?", e.shown(), nearest)
		}
		if text := parent.FieldByIndex(rest.Index); e.value.Kind == yaml.ScalarNode && !isNull(e.value) {
			setKey(text, e.key, e.value.Value)
		}
	case edits <= typoEdits:
		l.errors.add(e.line, "unknown key %q; did you mean %q?", e.shown(), nearest)
		return nearest
	default:
		l.warnings.add(e.line, "unknown key %q is ignored; check its spelling and indentation", e.shown())
	}
	return ""
}

func (l *loader) noteInert(f field, line int) {
	if f.is("inert") && !slices.Contains(l.inert, f.key) {
		if l.inert = append(l.inert, f.key); l.inertLine == 0 || line < l.inertLine {
			l.inertLine = line
		}
	}
}

func (l *loader) decodeList(node *yaml.Node, v reflect.Value, f field) {
	if !l.expect(node, yaml.SequenceNode, f, `a list, written as [a, b] or as lines that start with "- "`) {
		return
	}
	// A stray "-" adds nothing.
	items := slices.DeleteFunc(slices.Clone(node.Content), isNull)
	if len(items) == 0 && f.is("required") {
		l.errors.add(node.Line, "%s needs at least one entry", f.key)
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	f.key = "an entry of " + f.key
	for i, item := range items {
		l.decode(item, v.Index(i), f)
	}
}

func (l *loader) decodeMap(node *yaml.Node, v reflect.Value, f field) {
	if !l.expect(node, yaml.MappingNode, f, aMapping) {
		return
	}
	f.key = "an entry of " + f.key
	for _, e := range l.entries(node) {
		var value string
		l.decodeText(e.value, reflect.ValueOf(&value).Elem(), f)
		if setKey(v, e.key, value); e.key == "" {
			l.errors.add(e.line, "%s has a blank key", f.key)
		}
	}
}

func setKey(m reflect.Value, key, value string) {
	if m.IsNil() {
		m.Set(reflect.MakeMap(m.Type()))
	}
	m.SetMapIndex(reflect.ValueOf(key), reflect.ValueOf(value))
}

func (l *loader) decodeOptions(node *yaml.Node, v reflect.Value, f field) {
	if !l.expect(node, yaml.MappingNode, f, aMapping) {
		return
	}
	for _, e := range l.entries(node) {
		if nearest, edits := Nearest(e.key, f.words("hint")); nearest != "" && nearest != e.key && edits <= typoEdits {
			l.warnings.add(e.line, "nothing built in reads %q in %s; did you mean %q?", e.shown(), f.key, nearest)
		}
	}
	encoded, _ := json.Marshal(l.plain(node)) // plain returns only what JSON can hold
	v.SetString(string(encoded))
}

func (l *loader) decodeText(node *yaml.Node, v reflect.Value, f field) {
	if !l.expect(node, yaml.ScalarNode, f, `text; put quotes around it if it holds ": " or starts with a bracket`) {
		return
	}
	text, choices := strings.TrimSpace(node.Value), f.choices(v.Type())
	if len(choices) > 0 || v.Type() == reflect.TypeFor[Grant]() {
		text = strings.ToLower(text)
	}
	switch {
	case f.mustBeFilled() && (text == "" || isNull(node)):
		l.errors.add(node.Line, "%s must not be blank", f.key)
	case f.mustBeFilled() && node.Style == 0 && !strings.Contains(text, " ") && strings.IndexAny(text, "“‘„") == 0:
		// As a path it would load, and match nothing.
		l.errors.add(node.Line, "%s is in curly quotes; use straight ones", f.key)
	case len(choices) > 0 && !slices.Contains(choices, text):
		l.errors.add(node.Line, "%s must be one of %s, not %q", f.key, strings.Join(choices, ", "), text)
	case f.is("slug") && !l.slug.MatchString(text):
		l.errors.add(node.Line, "%s may hold only letters, digits, - and _, and needs a letter or digit", f.key)
	default:
		v.SetString(text)
	}
}

func (l *loader) decodeNumber(node *yaml.Node, v reflect.Value, f field) {
	const largestExact = 1 << 53
	value, ok := number(node.Value)
	switch least, most := f.bound("min"), f.bound("max"); {
	case !ok || value != math.Trunc(value) || math.Abs(value) > largestExact:
		l.errors.add(node.Line, "%s must be a whole number, in digits alone", f.key)
	case most != nil && (value < *least || value > *most):
		l.errors.add(node.Line, "%s must be from %v to %v, not %.0f", f.key, *least, *most, value)
	case least != nil && value < *least:
		l.errors.add(node.Line, "%s must be at least %v, not %.0f", f.key, *least, value)
	default:
		v.SetInt(int64(value))
	}
}
