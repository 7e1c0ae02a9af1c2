package dht_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/dht"
)

func TestReadSecret(t *testing.T) {
	const secret = "x7Kq2mVb9TzL4wRc"
	key := dht.ClientKey([]byte(secret))
	path := filepath.Join(t.TempDir(), "secret")
	wantError(t, errOf(dht.ReadSecret(path)), dht.ErrInvalid, path)
	for content, want := range map[string]string{
		secret: secret, "\ufeff " + secret + "\r\n": secret, key + "\n": key,
		"": "", secret[1:]: "", secret + "\n" + secret: "", "\xff\xfe" + secret: "", key[:len(key)-1]: "",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := dht.ReadSecret(path); want == "" {
			wantError(t, err, dht.ErrInvalid, path)
		} else if err != nil || string(got) != want {
			t.Errorf("%q reads as %q, %v", content, got, err)
		}
	}
}

func TestSecretGivenAsItsPathIsNotRepeated(t *testing.T) {
	secret := dht.NewSecret()
	for _, text := range []string{string(secret), dht.ClientKey(secret)} {
		_, err := dht.ReadSecret(text)
		if wantError(t, err, dht.ErrInvalid, "in a file"); strings.Contains(err.Error(), text) {
			t.Error(err)
		}
	}
}

func TestGuessableSecretsAreRefused(t *testing.T) {
	for _, secret := range []string{
		"0123456789abcdef", "0123456789ABCDEF0123456789ABCDEF", "passwordpassword", "MySecretPassword123!", "qwertyuiopasdfghjkl",
		"changeme-changeme-changeme", "correct horse battery staple", strings.Repeat("\x00", 32), strings.Repeat("x7K", dht.MaxSecretSize/3),
	} {
		wantError(t, dht.CheckSecret([]byte(secret)), dht.ErrInvalid, "easy to guess")
	}
	random := rand.NewChaCha8([32]byte{})
	for range 1000 {
		raw := make([]byte, 16)
		_, _ = random.Read(raw) // never fails
		for _, secret := range [][]byte{raw, fmt.Appendf(nil, "%x", raw), dht.NewSecret()} {
			if err := dht.CheckSecret(secret); err != nil {
				t.Fatalf("%q: %v", secret, err)
			}
		}
	}
}
