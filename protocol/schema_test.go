package protocol_test

import (
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/protocol"
)

var update = flag.Bool("update", false, "rewrite docs/protocol.schema.json")

const (
	schemaPath    = "../docs/protocol.schema.json"
	referencePath = "../docs/protocol.md"
)

func TestSchemaIsCurrent(t *testing.T) {
	schema, err := protocol.Schema()
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(schemaPath, schema, 0o644))
	}
	assert.Equal(t, string(schema), read(t, schemaPath), "run go test ./protocol -update")
}

func validate(t *testing.T, text string) error {
	t.Helper()
	var schema jsonschema.Schema
	require.NoError(t, json.Unmarshal([]byte(read(t, schemaPath)), &schema))
	resolved, err := schema.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	require.NoError(t, err)
	var document any
	require.NoError(t, yaml.Unmarshal([]byte(text), &document))
	return resolved.Validate(document)
}

func TestSchemaJudgesFiles(t *testing.T) {
	for _, name := range protocol.TemplateNames() {
		assert.NoError(t, validate(t, template(t, name, "make test")), name)
	}
	for _, wrong := range []string{"disagreement_policy: most", "execution: {max_retries: 11}", "modules: [{module_id: a}]", "protected_paths: docs"} {
		assert.Error(t, validate(t, minimal+wrong), wrong)
	}
	t.Run("samples", func(t *testing.T) {
		for _, path := range testenv.Samples(t, "protocols/*.yml") {
			assert.NoError(t, validate(t, read(t, path)), path)
		}
	})
}

// An example that is not a whole file replaces the top-level keys of the first one.
func TestReferenceExamplesLoad(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, referencePath), -1)
	require.Greater(t, len(examples), 3)
	for _, example := range examples {
		var file map[string]yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte(examples[0][1]), &file))
		require.NoError(t, yaml.Unmarshal([]byte(example[1]), &file))
		text, err := yaml.Marshal(file)
		require.NoError(t, err)

		_, warnings, err := load(string(text))
		assert.NoError(t, err, example[1])
		assert.Empty(t, warnings, example[1])
		assert.NoError(t, validate(t, string(text)), example[1])
	}
}

func TestReferenceNamesEveryField(t *testing.T) {
	reference := read(t, referencePath)
	var visit func(s *jsonschema.Schema)
	visit = func(s *jsonschema.Schema) {
		for key, property := range s.Properties {
			assert.True(t, strings.Contains(reference, "`"+key+"`"), key)
			visit(property)
		}
		if s.Items != nil {
			visit(s.Items)
		}
	}
	var schema jsonschema.Schema
	require.NoError(t, json.Unmarshal([]byte(read(t, schemaPath)), &schema))
	visit(&schema)
}
