package transport

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"slices"
	"strings"
	"sync"
)

// An endpoint has either the secret or a client key, and proves it in its hello:
//
//   - Two ends that have the secret each send an HMAC under it.
//   - A dialler with a client key sends an HMAC under the key's token.
//   - The acceptor answers that with a signature, since every other client knows the token too. It
//     signs with a key pair derived from the secret, whose fingerprint is in the client key.

// A client key is its prefix and then, in base 32, a token, a fingerprint and a checksum.
const (
	clientKeyPrefix = "ringlet-client-"
	tokenSize       = 16
	fingerprintSize = 16
	checksumSize    = 3

	maxProof = ed25519.PublicKeySize + ed25519.SignatureSize
)

var errDamagedKey = errors.New("the client key is cut short or mistyped; print it again with `dhtnode secret --client`")

// IsClientKey reports whether secret is meant as a client key, whole or damaged.
func IsClientKey(secret []byte) bool { return bytes.HasPrefix(secret, []byte(clientKeyPrefix)) }

// ClientKey derives the key with which a dialler can make calls but cannot pass for a node. It is
// empty without a secret. The client key of a client key is itself.
func ClientKey(secret []byte) string {
	if len(secret) == 0 || IsClientKey(secret) {
		return string(secret)
	}
	c := fromSecret(secret)
	return formatClientKey(c.token, fingerprint(c.signer().Public().(ed25519.PublicKey)))
}

// CheckClientKey says what is wrong with a client key, if anything is.
func CheckClientKey(key []byte) error {
	_, err := fromClientKey(key)
	return err
}

func formatClientKey(token, fingerprint []byte) string {
	raw := slices.Concat(token, fingerprint)
	checksum := sha256.Sum256(raw)
	return clientKeyPrefix + strings.ToLower(base32.StdEncoding.EncodeToString(append(raw, checksum[:checksumSize]...)))
}

// credentials are what an endpoint derives from its secret, from the lack of one, or from a client key.
type credentials struct {
	token []byte

	// With the secret.
	root   []byte
	signer func() ed25519.PrivateKey // made on first use: most endpoints never meet a client key

	// With a client key.
	fingerprint []byte
}

func newCredentials(secret []byte) (*credentials, error) {
	if IsClientKey(secret) {
		return fromClientKey(secret)
	}
	return fromSecret(secret), nil
}

func fromSecret(secret []byte) *credentials {
	root := sha256.Sum256(secret)
	return &credentials{
		root:   root[:],
		token:  derive(root[:], "client token", nil)[:tokenSize],
		signer: sync.OnceValue(func() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(derive(root[:], "signing key", nil)) }),
	}
}

func fromClientKey(key []byte) (*credentials, error) {
	raw, err := base32.StdEncoding.DecodeString(strings.ToUpper(strings.TrimPrefix(string(key), clientKeyPrefix)))
	if err != nil || len(raw) != tokenSize+fingerprintSize+checksumSize {
		return nil, errDamagedKey
	}
	c := &credentials{token: raw[:tokenSize], fingerprint: raw[tokenSize:][:fingerprintSize]}
	if formatClientKey(c.token, c.fingerprint) != string(key) {
		return nil, errDamagedKey
	}
	return c, nil
}

// limited reports whether these are the credentials of a client key.
func (c *credentials) limited() bool { return c.root == nil }

// prove returns this end's proof for the TLS session that binding stands for. limited says that
// the dialler, whichever end that is, has only a client key.
func (c *credentials) prove(as side, limited bool, binding []byte) []byte {
	switch {
	case !limited:
		return derive(c.root, "proof by "+string(as), binding)
	case as == dialler:
		return derive(c.token, "proof by client", binding)
	}
	return slices.Concat(c.signer().Public().(ed25519.PublicKey), ed25519.Sign(c.signer(), binding))
}

// verify checks what prove gave at the other end.
func (c *credentials) verify(by side, limited bool, binding, proof []byte) bool {
	if !limited || by == dialler {
		return hmac.Equal(proof, c.prove(by, limited, binding))
	}
	if len(proof) != maxProof {
		return false
	}
	public, signature := proof[:ed25519.PublicKeySize], proof[ed25519.PublicKeySize:]
	return bytes.Equal(fingerprint(public), c.fingerprint) && ed25519.Verify(public, binding, signature)
}

func derive(key []byte, purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(append([]byte(purpose+"\x00"), data...))
	return mac.Sum(nil)
}

func fingerprint(public ed25519.PublicKey) []byte {
	sum := sha256.Sum256(public)
	return sum[:fingerprintSize]
}
