package audit

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

// EncodePublicKeys writes one PEM block for each key.
func EncodePublicKeys(keys ...ed25519.PublicKey) []byte {
	var text []byte
	for _, key := range keys {
		der, _ := x509.MarshalPKIXPublicKey(key) // It fails only for other types of key.
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})...)
	}
	return text
}

// EncodePrivateKey writes a key as PKCS #8 in PEM.
func EncodePrivateKey(key ed25519.PrivateKey) []byte {
	der, _ := x509.MarshalPKCS8PrivateKey(key) // It fails only for other types of key.
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

// ParsePublicKeys reads every key in a PEM file, and wants at least one.
func ParsePublicKeys(text []byte) ([]ed25519.PublicKey, error) {
	return parseKeys[ed25519.PublicKey](text, "PUBLIC KEY", x509.ParsePKIXPublicKey)
}

// ParsePrivateKeys reads every key in a PEM file, and wants at least one.
func ParsePrivateKeys(text []byte) ([]ed25519.PrivateKey, error) {
	return parseKeys[ed25519.PrivateKey](text, "PRIVATE KEY", x509.ParsePKCS8PrivateKey)
}

func parseKeys[Key any](text []byte, kind string, parse func([]byte) (any, error)) ([]Key, error) {
	var keys []Key
	for block, rest := pem.Decode(bytes.TrimPrefix(text, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		parsed, err := parse(block.Bytes)
		key, ok := parsed.(Key)
		if err != nil || !ok {
			return nil, fmt.Errorf("PEM block %d (%s) is not an Ed25519 %s", len(keys)+1, block.Type, kind)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("found no key: expected -----BEGIN %s-----", kind)
	}
	return keys, nil
}

// signingKey is a dsse.Signer.
type signingKey ed25519.PrivateKey

func (k signingKey) Sign(_ context.Context, data []byte) ([]byte, error) {
	return ed25519.Sign(ed25519.PrivateKey(k), data), nil
}

func (k signingKey) KeyID() (string, error) {
	return dsse.SHA256KeyID(ed25519.PrivateKey(k).Public())
}

// trustedKey is a dsse.Verifier.
type trustedKey ed25519.PublicKey

func (k trustedKey) Verify(_ context.Context, data, signature []byte) error {
	if len(k) != ed25519.PublicKeySize || !ed25519.Verify(ed25519.PublicKey(k), data, signature) {
		return errors.New("wrong signature")
	}
	return nil
}

func (k trustedKey) KeyID() (string, error)   { return dsse.SHA256KeyID(k.Public()) }
func (k trustedKey) Public() crypto.PublicKey { return ed25519.PublicKey(k) }
