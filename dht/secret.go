package dht

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
)

// The shortest and longest secret, in bytes.
const (
	MinSecretSize = 16
	MaxSecretSize = 4096
)

// NewSecret returns a new random secret for a ring, as printable text.
func NewSecret() []byte { return []byte(rand.Text() + rand.Text()) }

// ClientKey returns the key that lets a caller use a ring's keys but not join it. Without a secret
// it is empty.
func ClientKey(secret []byte) string {
	if len(secret) == 0 {
		return ""
	}
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte("client key"))
	return hex.EncodeToString(mac.Sum(nil))
}

// ReadSecret reads a ring's secret from a file. White space around it and a UTF-8 byte-order mark
// are not part of it.
func ReadSecret(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w: cannot read the secret: %w", ErrInvalid, err)
	}
	defer func() { _ = file.Close() }() // it was only read
	secret, err := io.ReadAll(io.LimitReader(file, 2*MaxSecretSize))
	if err != nil {
		return nil, fmt.Errorf("%w: cannot read the secret: %w", ErrInvalid, err)
	}
	secret = bytes.TrimSpace(bytes.TrimPrefix(secret, []byte("\ufeff")))
	if bytes.ContainsFunc(secret, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, fmt.Errorf("%w: %s must hold one line of ASCII text, as `dhtnode secret` prints (UTF-16 will not do)", ErrInvalid, path)
	}
	if err := CheckSecret(secret); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return secret, nil
}

// CheckSecret refuses a secret that is short enough to guess, or too long to be one.
func CheckSecret(secret []byte) error {
	if len(secret) < MinSecretSize || len(secret) > MaxSecretSize {
		return fmt.Errorf("%w: a secret has from %d to %d bytes, not %d; make one with `dhtnode secret`",
			ErrInvalid, MinSecretSize, MaxSecretSize, len(secret))
	}
	return nil
}
