package audit

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/snodo-bot/snodo-bot/protocol"
)

const (
	payloadType   = "application/vnd.in-toto+json"
	statementType = "https://in-toto.io/Statement/v1"
	predicateType = "https://github.com/snodo-bot/snodo-bot/receipt/v1"
)

// Receipt says how a commit was judged. It is as public as the repository, so
// it holds names and digests and never anyone's prose.
type Receipt struct {
	Repository string `json:"repository"`
	Commit     string `json:"commit"`
	Tree       string `json:"tree"`
	Base       string `json:"base"`
	// Change is the digest of the paths and blobs that differ from Base, by
	// which a squash or rebase of the commit is recognised.
	Change      string    `json:"change_digest"`
	Protocol    string    `json:"protocol_digest"`
	RequestedBy string    `json:"requested_by"`
	Passed      bool      `json:"passed"`
	Verdicts    []Verdict `json:"verdicts,omitempty"`
	Proceeds    []Proceed `json:"proceeds,omitempty"`
	Tests       []Test    `json:"tests,omitempty"`
	AuditHead   string    `json:"audit_head"`
}

// Verdict is one validator's or constraint's answer.
type Verdict struct {
	Validator string            `json:"validator_id"`
	Phase     string            `json:"phase,omitempty"`
	Severity  protocol.Severity `json:"severity"`
	// Skipped marks a pass for which nothing was checked.
	Skipped bool   `json:"skipped,omitempty"`
	Model   string `json:"model,omitempty"`
}

// Proceed is a warning that a person accepted.
type Proceed struct {
	Validator string `json:"validator_id"`
	Signer    string `json:"signer"`
}

// Test is one execution of a test command.
type Test struct {
	Validator string `json:"validator_id,omitempty"`
	// Command is the command's Digest.
	Command string `json:"command_digest"`
	// Outcome is pass, fail or error.
	Outcome string `json:"outcome"`
}

// Digest stands for a text in a receipt.
func Digest(text string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
}

// ReceiptFile is the one file of the commit that a ReceiptRef points to.
const ReceiptFile = "receipt.json"

// ReceiptRef is where a repository keeps a commit's receipt.
func ReceiptRef(commit string) string { return "refs/snodo/receipts/" + commit }

// statement is an in-toto Statement.
type statement struct {
	Type          string    `json:"_type"`
	Subject       []subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     Receipt   `json:"predicate"`
}

type subject struct {
	Name   string    `json:"name"`
	Digest gitDigest `json:"digest"`
}

type gitDigest struct {
	Commit string `json:"gitCommit"`
	Tree   string `json:"gitTree"`
}

func (r Receipt) subject() []subject {
	return []subject{{Name: r.Repository, Digest: gitDigest{Commit: r.Commit, Tree: r.Tree}}}
}

// Sign returns the receipt as an in-toto Statement in a DSSE envelope.
func Sign(receipt Receipt, key ed25519.PrivateKey) ([]byte, error) {
	if len(key) != ed25519.PrivateKeySize {
		return nil, errors.New("a receipt needs an Ed25519 private key")
	}
	payload, err := json.Marshal(statement{statementType, receipt.subject(), predicateType, receipt})
	if err != nil {
		return nil, err
	}
	signer, err := dsse.NewEnvelopeSigner(signingKey(key))
	if err != nil {
		return nil, err
	}
	envelope, err := signer.SignPayload(context.Background(), payloadType, payload)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope)
}

// Open returns the receipt in an envelope that one of the keys signed. The
// caller still checks that it names the commit in hand, and that it passed.
func Open(envelope []byte, keys ...ed25519.PublicKey) (Receipt, error) {
	var sealed dsse.Envelope
	if err := json.Unmarshal(envelope, &sealed); err != nil {
		return Receipt{}, fmt.Errorf("the receipt is not a DSSE envelope: %w", err)
	}
	var trusted []dsse.Verifier
	for _, key := range keys {
		trusted = append(trusted, trustedKey(key))
	}
	verifier, err := dsse.NewEnvelopeVerifier(trusted...)
	if err != nil {
		return Receipt{}, errors.New("no public key was given to check the receipt with")
	}
	_, payload, err := verifier.VerifyAndDecode(context.Background(), &sealed)
	if err != nil {
		return Receipt{}, fmt.Errorf("the receipt was altered, or signed with another key: %w", err)
	}
	var signed statement
	if json.Unmarshal(payload, &signed) != nil || sealed.PayloadType != payloadType || signed.Type != statementType ||
		signed.PredicateType != predicateType || !slices.Equal(signed.Subject, signed.Predicate.subject()) {
		return Receipt{}, errors.New("the envelope is signed, but what it holds is not a receipt")
	}
	return signed.Predicate, nil
}
