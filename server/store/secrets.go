package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
)

// ErrWrongKey is a stored secret that the key does not open.
var ErrWrongKey = errors.New("the stored secrets were encrypted with another key: restore SNODO_SECRET_KEY, or " + keyFile + " in the data folder")

const signingKeyLabel = "signing key"

// loadKey also tries the key, so that a node with a wrong one stops before it stores anything.
func (s *Store) loadKey(ctx context.Context) (err error) {
	secret := s.options.SecretKey
	if secret == "" && s.Shared() {
		return errors.New("SNODO_DATABASE_URL needs SNODO_SECRET_KEY, the same on every node")
	}
	if secret == "" {
		if secret, err = s.randomFile(keyFile); err != nil {
			return err
		}
	}
	key := sha256.Sum256([]byte(secret))
	block, _ := aes.NewCipher(key[:]) // Only a key of the wrong size fails here.
	if s.cipher, err = cipher.NewGCMWithRandomNonce(block); err != nil {
		return err
	}
	_, err = s.SigningKeys(ctx)
	return err
}

// seal binds a secret to its label, so that rows cannot be swapped.
func (s *Store) seal(label string, secret []byte) []byte {
	return s.cipher.Seal(nil, nil, secret, []byte(label))
}

// Seal encrypts a value that a browser is to carry. Every node can open it,
// for the same purpose and no other.
func (s *Store) Seal(purpose string, value []byte) []byte { return s.seal("browser/"+purpose, value) }

// Unseal fails for anything that Seal did not make for the purpose.
func (s *Store) Unseal(purpose string, sealed []byte) ([]byte, error) {
	return s.cipher.Open(nil, nil, sealed, []byte("browser/"+purpose))
}

// Settings returns what SaveSettings has stored.
func (s *Store) Settings(ctx context.Context) (map[string]string, error) {
	type row struct {
		name   string
		sealed []byte
	}
	rows, err := collect(ctx, s.db, func(r *row) []any { return []any{&r.name, &r.sealed} }, `SELECT name, sealed FROM settings`)
	settings := map[string]string{}
	for _, row := range rows {
		value, err := s.cipher.Open(nil, nil, row.sealed, []byte(row.name))
		if err != nil {
			return nil, ErrWrongKey
		}
		settings[row.name] = string(value)
	}
	return settings, err
}

// SaveSettings encrypts and stores the given settings, and keeps the others.
// An empty value removes a setting.
func (s *Store) SaveSettings(ctx context.Context, settings map[string]string) error {
	return s.write(ctx, s.db, func(t *transaction) {
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			t.exec(`DELETE FROM settings WHERE name = $1`, name)
			if value := settings[name]; value != "" {
				t.exec(`INSERT INTO settings (name, sealed) VALUES ($1, $2)`, name, s.seal(name, []byte(value)))
			}
		}
	})
}

// SigningKeys returns the keys that sign receipts, newest first. There is always one.
func (s *Store) SigningKeys(ctx context.Context) ([]ed25519.PrivateKey, error) {
	rows, err := collect(ctx, s.db, single[[]byte], `SELECT sealed FROM signing_keys ORDER BY generation DESC`)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		if err := s.addSigningKey(ctx, `1`); err != nil {
			return nil, err
		}
		return s.SigningKeys(ctx)
	}
	keys := make([]ed25519.PrivateKey, len(rows))
	for i, sealed := range rows {
		seed, err := s.cipher.Open(nil, nil, sealed, []byte(signingKeyLabel))
		if err != nil {
			return nil, ErrWrongKey
		}
		keys[i] = ed25519.NewKeyFromSeed(seed)
	}
	return keys, nil
}

// RotateSigningKey adds a key for new receipts. The old ones stay, to verify old receipts.
func (s *Store) RotateSigningKey(ctx context.Context) error {
	return s.addSigningKey(ctx, `(SELECT MAX(generation) + 1 FROM signing_keys)`)
}

// addSigningKey yields to a node that adds the same generation first.
func (s *Store) addSigningKey(ctx context.Context, generation string) error {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	return s.exec(ctx, s.db, `INSERT INTO signing_keys (generation, sealed) VALUES (`+generation+`, $1) ON CONFLICT DO NOTHING`, s.seal(signingKeyLabel, seed))
}
