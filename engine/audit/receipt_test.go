package audit_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/protocol"
)

func keyPair(seed byte) (ed25519.PublicKey, ed25519.PrivateKey) {
	private := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
	return private.Public().(ed25519.PublicKey), private
}

func signed(t *testing.T, key ed25519.PrivateKey) (audit.Receipt, []byte) {
	receipt := audit.Receipt{
		Repository: project, Commit: strings.Repeat("c", 40), Tree: strings.Repeat("7", 40), RequestedBy: "ann", Passed: true,
		Verdicts: []audit.Verdict{{Validator: "security", Severity: protocol.Warn, Model: "openai/a-model"}},
		Proceeds: []audit.Proceed{{Validator: "security", Signer: "bo"}},
		Tests:    []audit.Test{{Command: audit.Digest("go test ./..."), Outcome: "pass"}},
	}
	envelope, err := audit.Sign(receipt, key)
	require.NoError(t, err)
	return receipt, envelope
}

// withOtherTree changes the payload and keeps the signature.
func withOtherTree(t *testing.T, envelope []byte) []byte {
	var parts struct {
		Type       string          `json:"payloadType"`
		Payload    []byte          `json:"payload"`
		Signatures json.RawMessage `json:"signatures"`
	}
	require.NoError(t, json.Unmarshal(envelope, &parts))
	parts.Payload = bytes.ReplaceAll(parts.Payload, []byte(`"7777`), []byte(`"8777`))
	altered, err := json.Marshal(parts)
	require.NoError(t, err)
	return altered
}

func TestReceiptOpensWithAnyTrustedKeyAndNoOther(t *testing.T) {
	public, private := keyPair(1)
	other, _ := keyPair(2)
	receipt, envelope := signed(t, private)
	keys, err := audit.ParsePublicKeys(bytes.ReplaceAll(audit.EncodePublicKeys(other, public), []byte("\n"), []byte("\r\n")))
	require.NoError(t, err)
	opened, err := audit.Open(envelope, keys...)
	require.NoError(t, err)
	assert.Equal(t, receipt, opened)

	_, err = audit.Open(envelope, other)
	assert.ErrorContains(t, err, "another key")
	_, err = audit.Open(envelope)
	assert.ErrorContains(t, err, "no public key")
	for _, bad := range [][]byte{withOtherTree(t, envelope), bytes.Replace(envelope, []byte("in-toto"), []byte("other"), 1), []byte("{}"), nil} {
		_, err = audit.Open(bad, public)
		assert.Error(t, err, "%s", bad)
	}
}

func TestNodeVerifiesAReceipt(t *testing.T) {
	const script = `
		const envelope = JSON.parse(process.env.ENVELOPE), payload = Buffer.from(envelope.payload, "base64");
		const head = ["DSSEv1", envelope.payloadType.length, envelope.payloadType, payload.length, ""].join(" ");
		const signature = Buffer.from(envelope.signatures[0].sig, "base64");
		const good = require("crypto").verify(null, Buffer.concat([Buffer.from(head), payload]), process.env.KEY, signature);
		const statement = JSON.parse(payload);
		console.log(good ? statement._type + " " + statement.subject[0].digest.gitCommit : "forged");`
	node := func(envelope []byte, key ed25519.PublicKey) string {
		cmd := exec.Command(testenv.Program(t, "node"), "-e", script)
		cmd.Env = append(cmd.Environ(), "ENVELOPE="+string(envelope), "KEY="+string(audit.EncodePublicKeys(key)))
		out, err := cmd.Output()
		require.NoError(t, err)
		return strings.TrimSpace(string(out))
	}
	public, private := keyPair(1)
	other, _ := keyPair(2)
	receipt, envelope := signed(t, private)
	assert.Equal(t, "https://in-toto.io/Statement/v1 "+receipt.Commit, node(envelope, public))
	assert.Equal(t, "forged", node(envelope, other))
	assert.Equal(t, "forged", node(withOtherTree(t, envelope), public))
}

func TestKeyFiles(t *testing.T) {
	_, private := keyPair(1)
	keys, err := audit.ParsePrivateKeys(audit.EncodePrivateKey(private))
	require.NoError(t, err)
	assert.Equal(t, []ed25519.PrivateKey{private}, keys)
	_, err = audit.ParsePublicKeys(audit.EncodePrivateKey(private))
	assert.ErrorContains(t, err, "(PRIVATE KEY) is not an Ed25519 PUBLIC KEY")
	_, err = audit.ParsePublicKeys([]byte("ssh-ed25519 AAAA"))
	assert.ErrorContains(t, err, "found no key")
}
