package containment_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/internal/registrytest"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func TestSlowPrivateDependencies(t *testing.T) {
	testenv.Slow(t)
	registry := registrytest.New(t, true)
	for _, p := range registry.Projects() {
		t.Run(p.Tool, func(t *testing.T) {
			testenv.Program(t, p.Tool)
			files := rig.Files(rig.Protocol)
			maps.Copy(files, p.Files)
			files["test.sh"] = fmt.Sprintf("if [ -e adds.txt ]; then %s; else %s; fi", p.TestAdded, p.Test)
			w := rig.NewWorld(t, githubtest.New(t), files, "SSL_CERT_FILE="+os.Getenv("SSL_CERT_FILE"),
				"SNODO_SANDBOX_ENV="+strings.Join(registry.Settings(), ","),
				fmt.Sprintf("SNODO_PRIVATE_SOURCES=[{url: %q, token: %s}]", registry.URL, registrytest.Token))
			needTier(t, w, sandbox.Full)
			before := registry.Requests.Load()
			require.Regexp(t, `(?s)Opened.*Test output.*first`, perform(t, w, "WRITE app.txt: cold"))
			cold := registry.Requests.Load()
			assert.Greater(t, cold, before)
			assert.Regexp(t, `(?s)Opened.*Test output.*first`, perform(t, w, "WRITE app.txt: warm"))
			assert.Equal(t, cold, registry.Requests.Load(), "a warm run installs nothing")

			adding := newPuppet(t, w)
			outputs := adding.run(p.Add, "touch adds.txt; env; grep -rh "+registrytest.Token[:15]+" /sandbox /tmp")
			assert.Contains(t, outputs[0], "exit code 0")
			assert.NotContains(t, outputs[1], registrytest.Token)
			adding.finish()
			assert.Regexp(t, `(?s)Opened.*Test output.*second`, finished(t, w, adding.issue))
		})
	}
}

func TestSlowSizesPastTheLimitsAreRefused(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := rig.NewWorld(t, githubtest.New(t), rig.Files(rig.Protocol))
	for _, c := range []struct{ script, refusal string }{
		{"seq 20001 | xargs touch", "the limit is 20000 files"},
		{"truncate -s 101M big", "the limit for one file is 100 MiB"},
		{"yes $(seq 50) | head -c 70000000 > big", "64 MiB of diff"},
	} {
		assert.Contains(t, perform(t, w, "RUN: "+c.script), c.refusal)
	}
	assert.Contains(t, perform(t, w, "RUN: seq 20 | xargs touch; truncate -s 1M big"), "Opened", "the control")

	// A few kilobytes on the wire, and 17 GiB as a checkout.
	clone := w.Clone(stage.Writer)
	require.NoError(t, os.WriteFile(filepath.Join(clone.Dir, "zeros"), make([]byte, 32<<20), 0o600))
	blob, add := clone.Git("hash-object", "-w", "zeros"), []string{"update-index", "--add"}
	for i := range 17 * 32 {
		add = append(add, "--cacheinfo", fmt.Sprintf("100644,%s,copies/%d", blob, i))
	}
	clone.Git(add...)
	clone.Git("push", "-q", "origin", clone.Git("commit-tree", "-m", "Grow", "-p", "HEAD", clone.Git("write-tree"))+":refs/heads/huge")
	issue := w.OpenIssue(stage.Writer, "Change the app", "WRITE app.txt: new")
	w.Comment(stage.Writer, issue, "/snodo run --base huge")
	assert.Contains(t, finished(t, w, issue), "the limit for a checkout is 16384 MiB")
}
