package dht

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/ringlet-dht/ringlet/transport"
)

// The shortest and longest secret, in bytes.
const (
	MinSecretSize = 16
	MaxSecretSize = 4096
)

// NewSecret returns a new random secret for a ring, as printable text.
func NewSecret() []byte { return []byte(rand.Text() + rand.Text()) }

// ClientKey derives from a ring's secret the key for its clients. It goes wherever a client takes the
// secret, and is the password at the doors. It allows key operations and read-only calls, but not
// joining, Leave or Recover. Without a secret it is empty, and the key of a client key is itself.
func ClientKey(secret []byte) string { return transport.ClientKey(secret) }

// ReadSecret reads a ring's secret, or its client key, from a file. White space around it and a
// UTF-8 byte-order mark are not part of it.
func ReadSecret(path string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) && looksSecret(path) { // the error would repeat it
		return nil, fmt.Errorf("%w: that looks like a secret itself; put it in a file, and name the file", ErrInvalid)
	} else if err != nil {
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

// looksSecret reports whether text has the form of what NewSecret or ClientKey returns.
func looksSecret(text string) bool {
	text = strings.TrimSpace(text)
	return transport.CheckClientKey([]byte(text)) == nil ||
		len(text) >= 2*MinSecretSize && strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

// CheckSecret refuses a secret that is short, plainly guessable or too long to be one, and a
// client key that is damaged.
func CheckSecret(secret []byte) error {
	const advice = "make one with `dhtnode secret`"
	switch {
	case transport.IsClientKey(secret):
		if err := transport.CheckClientKey(secret); err != nil {
			return fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	case len(secret) < MinSecretSize || len(secret) > MaxSecretSize:
		return fmt.Errorf("%w: a secret has from %d to %d bytes, not %d; %s", ErrInvalid, MinSecretSize, MaxSecretSize, len(secret), advice)
	case guessable(secret):
		return fmt.Errorf("%w: the secret is easy to guess, being mostly repeats, sequences or common words; %s", ErrInvalid, advice)
	}
	return nil
}

// commonplaces are what people type when they need not remember it.
const commonplaces = "01234567890 9876543210 abcdefghijklmnopqrstuvwxyz zyxwvutsrqponmlkjihgfedcba qwertyuiop asdfghjkl zxcvbnm " +
	"password supersecret changeme ringlet testing example default admin letmein deadbeef correcthorsebatterystaple"

// guessable reports whether a secret can be put together from a few pieces, each of them a byte,
// a commonplace or a repeat.
func guessable(secret []byte) bool {
	const enoughPieces, shortestMatch = 10, 3
	known := []byte(commonplaces)
	for _, b := range secret {
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		known = append(known, b)
	}
	at := len(commonplaces)
	for range enoughPieces - 1 {
		n := 1
		for try := shortestMatch; at+try <= len(known) && bytes.Contains(known[:at+try-1], known[at:at+try]); try++ {
			n = try
		}
		if at += n; at >= len(known) {
			return true
		}
	}
	return false
}
