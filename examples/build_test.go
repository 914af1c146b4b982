package examples_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

// blocks are the code blocks of a page, from a heading on.
func blocks(t *testing.T, page, heading string) (code []string) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), page))
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(text), heading)
	for _, match := range regexp.MustCompile("(?s)```\\w*\n(.*?)```").FindAllStringSubmatch(section, -1) {
		code = append(code, match[1])
	}
	return code
}

// The custom build is also the snodo-bot for the manual's walk-through, which is run as printed.
func TestSlowCustomBuildAndWalkThrough(t *testing.T) {
	testenv.Slow(t)
	bin, home, repo := t.TempDir(), t.TempDir(), t.TempDir()
	install(t, bin, "./custom-build")
	require.NoError(t, os.Rename(bin+"/custom-build", bin+"/snodo-bot"))
	sh := func(script string) (string, int) {
		command := exec.Command("sh", "-ec", script)
		command.Dir, command.Stderr = repo, t.Output()
		command.Env = []string{"HOME=" + home, "PATH=" + bin + ":" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=Ann", "GIT_COMMITTER_NAME=Ann", "EMAIL=ann@example.test"}
		output, _ := command.Output()
		return string(output), command.ProcessState.ExitCode()
	}
	expect := func(script string, code int, want string) {
		t.Helper()
		output, got := sh(script)
		require.Equal(t, code, got, "%s\n%s", script, output)
		assert.Contains(t, output, want, script)
	}
	status := func(script string) string {
		var report struct {
			Extensions map[string]map[string]struct{ Status string }
		}
		output, _ := sh(script)
		require.NoError(t, json.Unmarshal([]byte(output), &report), output)
		return report.Extensions["snodo.validators"]["hello_acceptance"].Status
	}

	steps := blocks(t, "docs/extending.md", "## Try it in a minute")
	// Go keeps the real home, for its caches.
	goInstall := exec.Command("sh", "-ec", strings.ReplaceAll(steps[0], "~", home))
	goInstall.Dir = testenv.Root(t)
	output, err := goInstall.CombinedOutput()
	require.NoError(t, err, string(output))
	expect("git init -q; git commit -q --allow-empty -m first; mkdir .snodo", 0, "")
	require.NoError(t, os.WriteFile(repo+"/.snodo/protocol.yml", []byte(steps[1]), 0o644))
	use := strings.Split(steps[2], "\n")
	assert.Equal(t, "installed", status(use[0]))
	expect(use[1], 0, "has an ACCEPTANCE section")
	expect(use[2], 2, "has no ACCEPTANCE section")

	constraint := blocks(t, "examples/custom-build/README.md", "# A custom build")[1]
	require.NoError(t, os.WriteFile(repo+"/.snodo/protocol.yml", []byte(steps[1]+constraint), 0o644))
	expect("git add .; git commit -qm rules; echo a > a; git add .; git commit -qm 'fixup! rules'; snodo-bot validate --base HEAD~1", 1, "Squash it")
	expect("snodo-bot run --mock 'Greet. ACCEPTANCE: it greets.'", 0, "")

	expect(use[3], 0, "")
	assert.Empty(t, status(use[0]))
	expect("snodo-bot check 2>&1", 1, "hello_acceptance")
}
