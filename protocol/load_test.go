package protocol_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/protocol"
)

func catalog() protocol.Catalog {
	return protocol.Catalog{
		ValidatorTypes: []string{
			"security", "architecture", "conventions", "performance", "testing", "planning", "llm",
			"acceptance", "protocol", "quality", "tests_prove_change",
		},
		Predicates: []string{"files_in_scope", "tests_exist_for_modified", "no_secrets_in_diff"},
		Coders:     []string{"litellm", "claude-cli"},
		Tools:      []string{"lookup"},
	}
}

func load(text string) (*protocol.Protocol, protocol.Problems, error) {
	return protocol.Load("p.yml", []byte(text), catalog())
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func template(t testing.TB, name, testCommand string) string {
	t.Helper()
	text, err := protocol.Template(name, testCommand)
	require.NoError(t, err)
	return string(text)
}

func TestSamplesLoadUnedited(t *testing.T) {
	for _, path := range testenv.Samples(t, "protocols/*.yml") {
		_, warnings, err := load(read(t, path))
		assert.NoError(t, err, path)
		t.Logf("%s\n%v", filepath.Base(path), warnings)
	}
}

func TestTemplatesLoadWithoutWarnings(t *testing.T) {
	for _, name := range protocol.TemplateNames() {
		for _, command := range []string{"", "true", "echo \"é: #\" '\\n' &&\n\tmake"} {
			p, warnings, err := load(template(t, name, command))
			require.NoError(t, err, name)
			assert.Empty(t, warnings, name)

			tests, err := p.Validator("tests")
			require.NoError(t, err)
			var tooling struct {
				Command string `json:"test_command"`
			}
			require.NoError(t, tests.Tooling.Decode(&tooling))
			assert.Equal(t, command, tooling.Command)
		}
	}
	_, err := protocol.Template("strct", "")
	assert.EqualError(t, err, `unknown template "strct"; did you mean "strict"?`)
}
