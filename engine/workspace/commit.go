package workspace

import (
	"context"
	"crypto/rand"
	"crypto/sha512"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"golang.org/x/crypto/ssh"
)

// NewCommit is all that decides a commit's id.
type NewCommit struct {
	// Parent is empty for a first commit.
	Tree, Parent         string
	Message, Name, Email string
	When                 time.Time
	// Signer may be nil.
	Signer Signer
}

// Signer returns the armoured signature of a commit, the same one each time.
type Signer interface {
	Sign(message io.Reader) ([]byte, error)
}

// Commit writes a commit and returns its id. It moves no ref.
func (r *Repo) Commit(_ context.Context, c NewCommit) (string, error) {
	plain := strings.NewReplacer("<", "", ">", "", "\n", " ", "\r", "", "\x00", "")
	who := object.Signature{Name: plain.Replace(c.Name), Email: plain.Replace(c.Email), When: c.When.UTC()}
	commit := object.Commit{
		Author: who, Committer: who, TreeHash: plumbing.NewHash(c.Tree),
		Message: strings.TrimRight(strings.ReplaceAll(c.Message, "\x00", ""), "\n") + "\n",
	}
	if kind, _, err := r.read(commit.TreeHash); err != nil || kind != plumbing.TreeObject {
		return "", errors.Join(fmt.Errorf("cannot commit %q: it is not a tree here", c.Tree), err)
	}
	if c.Parent != "" {
		parent, err := r.commit(c.Parent)
		if err != nil {
			return "", err
		}
		commit.ParentHashes = []plumbing.Hash{parent.Hash}
	}
	if c.Signer != nil {
		var unsigned plumbing.MemoryObject
		if err := commit.Encode(&unsigned); err != nil {
			return "", err
		}
		message, _ := unsigned.Reader()
		signature, err := c.Signer.Sign(message)
		if err != nil {
			return "", fmt.Errorf("sign the commit: %w", err)
		}
		commit.PGPSignature = string(signature)
	}
	var out plumbing.MemoryObject
	if err := commit.Encode(&out); err != nil {
		return "", err
	}
	id, err := r.write(&out)
	return id.String(), err
}

// SSHSigner signs with an Ed25519 or RSA key that has no passphrase. Other kinds
// sign differently each time, and a repeated step must make the same commit.
func SSHSigner(privateKeyPEM []byte) (Signer, error) {
	parsed, err := ssh.ParsePrivateKey(privateKeyPEM)
	if err != nil {
		return nil, fmt.Errorf("the signing key must be an SSH private key with no passphrase: %w", err)
	}
	algorithms := map[string]string{ssh.KeyAlgoED25519: ssh.KeyAlgoED25519, ssh.KeyAlgoRSA: ssh.KeyAlgoRSASHA512}
	kind := parsed.PublicKey().Type()
	key, ok := parsed.(ssh.AlgorithmSigner)
	if !ok || algorithms[kind] == "" {
		return nil, fmt.Errorf("the signing key is %s; make an Ed25519 or RSA one, as with ssh-keygen -t ed25519", kind)
	}
	return sshSigner{key, algorithms[kind]}, nil
}

type sshSigner struct {
	key       ssh.AlgorithmSigner
	algorithm string
}

// Sign follows OpenSSH's PROTOCOL.sshsig.
func (s sshSigner) Sign(message io.Reader) ([]byte, error) {
	const magic, namespace, hashName = "SSHSIG", "git", "sha512"
	hash := sha512.New()
	if _, err := io.Copy(hash, message); err != nil {
		return nil, err
	}
	signed := ssh.Marshal(struct{ Namespace, Reserved, HashName, Hash string }{namespace, "", hashName, string(hash.Sum(nil))})
	signature, err := s.key.SignWithAlgorithm(rand.Reader, append([]byte(magic), signed...), s.algorithm)
	if err != nil {
		return nil, err
	}
	blob := ssh.Marshal(struct {
		Version                                       uint32
		Key, Namespace, Reserved, HashName, Signature string
	}{1, string(s.key.PublicKey().Marshal()), namespace, "", hashName, string(ssh.Marshal(signature))})
	return pem.EncodeToMemory(&pem.Block{Type: "SSH SIGNATURE", Bytes: append([]byte(magic), blob...)}), nil
}
