package terminal_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

const lines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"

func TestVerifyWithTheServersReceipts(t *testing.T) {
	t.Parallel()
	files := rig.Files(rig.Protocol)
	files["app.txt"] = lines
	w := rig.NewWorld(t, githubtest.New(t), files)
	u := userOf(t, w.Clone(stage.Writer), rig.Script)
	base := u.Git("rev-parse", "HEAD")
	first := u.Push("good", map[string]string{"app.txt": strings.Replace(lines, "1", "one", 1)})
	good := u.Push("good", map[string]string{"note.txt": "hello\n"})
	bad := u.Push("bad", map[string]string{"note.txt": "BUGGY\n"})
	w.OpenChange(stage.Writer, providers.Proposal{Branch: "good", Base: "trunk", Title: "Good"})
	w.OpenChange(stage.Writer, providers.Proposal{Branch: "bad", Base: "trunk", Title: "Bad"})
	w.Ask("Add another", "WRITE another.txt: hello")
	rig.Eventually(t, "the receipts", func() bool {
		refs := u.Git("ls-remote", "origin", "refs/snodo/receipts/*")
		return strings.Count(refs, "\t") == 3
	})
	w.Settle()
	w.Server.Stop()
	// The receipts are now of the older of two keys.
	pem := rig.Run(t, w.Server.Dir, w.Server.Env, "rotate-key").Stdout
	require.Equal(t, 2, strings.Count(pem, "BEGIN PUBLIC KEY"))
	key := u.in(t.TempDir()).write("key.pem", pem)
	verify := func(code int, words, revision string) string {
		t.Helper()
		return u.says(code, words, "verify", "--key", key, revision).Stdout
	}

	verify(1, "git fetch origin '+refs/snodo/receipts/*:refs/snodo/receipts/*'", good)
	u.Git("fetch", "-q", "origin", "+refs/snodo/receipts/*:refs/snodo/receipts/*", "+refs/heads/*:refs/remotes/origin/*")
	t.Log(verify(0, "verified", good))
	verify(0, "verified", u.Git("for-each-ref", "--format=%(objectname)", "refs/remotes/origin/task"))
	verify(1, "not a pass", bad)
	verify(1, "no receipt", first)
	verify(0, "0 of 2 commits", base+".."+good)
	u.says(1, "not acme/other", "verify", "--key", key, "--repository", "acme/other", good)

	// The ways in which a judged change reaches a branch.
	squash := func() { u.Git("merge", "-q", "--squash", good); u.Commit("Squash", nil) }
	merge := func() { u.Git("merge", "-q", "--no-ff", "-m", "Merge", good) }
	rebase := func() { u.Git("cherry-pick", first, good) }
	u.Git("checkout", "-q", "--detach", base)
	squash()
	verify(0, "same tree", "HEAD")
	for _, land := range []func(){squash, merge, rebase} {
		u.Git("checkout", "-q", "--detach", base)
		direct := u.Commit("Push straight to trunk", map[string]string{"direct.txt": "x\n"})
		land()
		verify(0, "same change, untested base", "HEAD")
		verify(0, "0 of", direct+"..HEAD")
		assert.Contains(t, verify(1, "1 of", base+"..HEAD"), direct[:10]+"  no receipt")
		u.write("note.txt", "hello \n")
		u.Git("commit", "-qa", "--amend", "--no-edit")
		verify(1, "no receipt", "HEAD")
	}
	u.Git("checkout", "-q", "--detach", base)
	u.Commit("Edit the same file", map[string]string{"app.txt": strings.Replace(lines, "9", "nine", 1)})
	merge()
	verify(0, "clean merge, untested base", "HEAD")
	u.write("smuggled.txt", "x\n")
	u.Git("add", "-A")
	u.Git("commit", "-q", "--amend", "--no-edit")
	verify(1, "no receipt", "HEAD")

	// Forgeries.
	other, _, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	otherPEM := string(audit.EncodePublicKeys(other))
	u.in(filepath.Dir(key)).write("key.pem", otherPEM)
	verify(1, "another key", good)
	u.in(filepath.Dir(key)).write("key.pem", otherPEM+pem)
	verify(0, "verified", good)

	altered := u.Git("rev-parse", "HEAD")
	u.Git("update-ref", audit.ReceiptRef(altered), audit.ReceiptRef(good))
	verify(1, "another commit", altered)

	var envelope struct {
		PayloadType string          `json:"payloadType"`
		Payload     []byte          `json:"payload"`
		Signatures  json.RawMessage `json:"signatures"`
	}
	u.Git("checkout", "-q", "--detach", audit.ReceiptRef(bad))
	require.NoError(t, json.Unmarshal([]byte(read(t, u.Dir, audit.ReceiptFile)), &envelope))
	envelope.Payload = bytes.Replace(envelope.Payload, []byte(`"passed":false`), []byte(`"passed":true`), 1)
	forged, err := json.Marshal(envelope)
	require.NoError(t, err)
	u.Git("update-ref", audit.ReceiptRef(bad), u.Commit("Forge", map[string]string{audit.ReceiptFile: string(forged)}))
	verify(1, "was altered", bad)
}

func TestVerifyAnAuditLog(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.says(1, "", "validate", "FORBIDDEN")
	log := read(t, u.Dir, ".git/snodo/audit.jsonl")
	u.says(0, "is intact", "verify", "--audit", u.write("log", log))
	u.says(1, "was changed", "verify", "--audit", u.write("log", strings.Replace(log, "blocker", "pass", 1)))
	u.says(1, "was dropped", "verify", "--audit", u.write("log", strings.SplitN(log, "\n", 2)[1]))
	u.says(1, "no entries", "verify", "--audit", u.write("log", ""))
}
