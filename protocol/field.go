package protocol

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// field is a key of the file, as its struct tags describe it. The loader and
// the JSON Schema both read them, so the two cannot disagree. A list's tags
// apply to its entries too.
//
//	json      the key, in the file and on the plugin wire alike
//	default   the value, in YAML, when the key is absent or null
//	min, max  a number's range
//	oneof     the words that it accepts, in any letter case
//	hint      keys of an open map whose near misses get a warning
//	is        required  present and not blank
//	          filled    not blank when present
//	          slug      letters, digits, - and _
//	          bare      its value may stand for the whole struct
//	          rest      takes the scalars under the keys that no field has
//	          inert     loads and has no effect
type field struct {
	reflect.StructField
	key string
}

const slugPattern = `^[\p{L}\p{N}_-]*[\p{L}\p{N}][\p{L}\p{N}_-]*$`

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for declared := range t.Fields() {
		if key := declared.Tag.Get("json"); key != "-" {
			fields = append(fields, field{declared, key})
		}
	}
	return fields
}

// marked finds the struct's field that has the trait.
func marked(t reflect.Type, trait string) (field, bool) {
	for declared := range t.Fields() {
		if f := (field{declared, declared.Tag.Get("json")}); f.is(trait) {
			return f, true
		}
	}
	return field{}, false
}

func (f field) is(trait string) bool { return slices.Contains(f.words("is"), trait) }

func (f field) words(tag string) []string { return strings.Fields(f.Tag.Get(tag)) }

func (f field) mustBeFilled() bool { return f.is("required") || f.is("filled") }

// bound returns the min or max tag, or nil.
func (f field) bound(tag string) *float64 {
	if limit, err := strconv.ParseFloat(f.Tag.Get(tag), 64); err == nil {
		return &limit
	}
	return nil
}

// choices lists the words that the field accepts, or none if it takes any text.
func (f field) choices(t reflect.Type) []string {
	switch t {
	case reflect.TypeFor[Policy]():
		return texts(Unanimous, Majority, Quorum, Any)
	case reflect.TypeFor[Severity]():
		return texts(Pass, Warn, Blocker)
	case reflect.TypeFor[Phase]():
		return texts(PreExecute, PostExecute, ModeTransition)
	case reflect.TypeFor[Delivery]():
		return texts(LocalMerge, PushBranch, ChangeRequest)
	default:
		return f.words("oneof")
	}
}

func knownGrants() []string {
	return texts(GrantEdit, GrantReview, GrantApprove, GrantMerge, GrantPR, GrantDispatch,
		"read", "write", "test", "validate", "decide", "commit", "plan", "queue")
}

func texts[T ~string](values ...T) []string {
	return mapped(values, func(value T) string { return string(value) })
}

func mapped[T any](items []T, text func(T) string) []string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = text(item)
	}
	return all
}
