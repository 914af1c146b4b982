package protocol

import (
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	"gopkg.in/yaml.v3"
)

// Schema returns the JSON Schema of the file, for editors. It knows shapes and
// ranges; the well-formedness rules and misspelt keys are Load's alone.
func Schema() ([]byte, error) {
	schema, err := schemaOf(reflect.TypeFor[Protocol](), field{})
	if err != nil {
		return nil, err
	}
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "snodo-bot protocol"
	encoded, err := json.MarshalIndent(schema, "", "  ")
	return append(encoded, '\n'), err
}

func schemaOf(t reflect.Type, f field) (s *jsonschema.Schema, err error) {
	s = &jsonschema.Schema{}
	switch {
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem(), f)
	case t.Kind() == reflect.Struct:
		return structSchema(t)
	case t.Kind() == reflect.Slice:
		if s.Types = []string{"array"}; f.is("required") {
			s.MinItems = new(1)
		}
		s.Items, err = schemaOf(t.Elem(), f)
	case t.Kind() == reflect.Map:
		s.Types = []string{"object"}
		s.AdditionalProperties, err = schemaOf(t.Elem(), f)
	case t == reflect.TypeFor[Options]():
		s.Types = []string{"object"}
	case t.Kind() == reflect.String:
		s = textSchema(t, f)
	case t.Kind() == reflect.Bool:
		s.Types = []string{"boolean"}
	default:
		s.Types, s.Minimum, s.Maximum = []string{"integer"}, f.bound("min"), f.bound("max")
	}
	return s, err
}

func textSchema(t reflect.Type, f field) *jsonschema.Schema {
	// Load reads a number as text, as in version: 1.0.
	s := &jsonschema.Schema{Types: []string{"string", "number"}}
	for _, choice := range f.choices(t) {
		s.Enum = append(s.Enum, choice)
	}
	if t == reflect.TypeFor[Grant]() {
		for _, grant := range knownGrants() {
			s.Examples = append(s.Examples, grant)
		}
	}
	if f.is("slug") {
		s.Pattern = slugPattern
	} else if f.mustBeFilled() {
		s.Pattern = `\S`
	}
	return s
}

func structSchema(t reflect.Type) (*jsonschema.Schema, error) {
	s := &jsonschema.Schema{Types: []string{"object"}, Properties: map[string]*jsonschema.Schema{}}
	for _, f := range fieldsOf(t) {
		property, err := schemaOf(f.Type, f)
		if err != nil {
			return nil, err
		}
		s.Properties[f.key], s.PropertyOrder = property, append(s.PropertyOrder, f.key)
		if f.is("required") {
			s.Required = append(s.Required, f.key)
		} else if property.Types = append(property.Types, "null"); property.Enum != nil {
			property.Enum = append(property.Enum, nil)
		}
		if f.is("bare") {
			s.Types = append(s.Types, "string")
		}
		if f.is("inert") {
			property.Description = "Loads, and has no effect in snodo-bot."
		}
		if text := f.Tag.Get("default"); text != "" {
			value := reflect.New(f.Type).Interface()
			if err := yaml.Unmarshal([]byte(text), value); err != nil {
				return nil, err
			}
			property.Default, _ = json.Marshal(value) // text, numbers and lists of them always encode
		}
	}
	return s, nil
}
