// Package deploy_test installs the program in each way that docs/install.md describes.
package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

// demoPassed ends the output of a demo that got its pull request.
const demoPassed = "Its check has passed."

// command runs in the repository's top folder.
func command(t *testing.T, program string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, program), args...)
	cmd.Dir, cmd.Env = testenv.Root(t), os.Environ()
	return cmd
}

// output is what a command that must succeed printed on standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return strings.TrimSpace(string(stdout))
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	return output(t, command(t, program, args...))
}

func assertRefused(t *testing.T, cmd *exec.Cmd, words string) {
	t.Helper()
	said, err := cmd.CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(said), words)
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(testenv.Root(t), path))
	require.NoError(t, err)
	return string(content)
}

// write puts a file in a folder of its own.
func write(t *testing.T, name, content string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &value), text)
	return value
}
