package transport

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// TLS only encrypts: certificates are made up at each start and never checked. What authenticates
// is the hello that each end then sends, the dialler first. Its proof is bound to the TLS session
// and to a direction, so it can be neither relayed nor reflected.

const (
	alpn          = "ringlet"
	exporterLabel = "EXPORTER-ringlet-proof"
)

// A side is one end of a handshake.
type side string

const (
	dialler  side = "dialler"
	acceptor side = "acceptor"
)

func randomBoot() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // never fails
	return binary.BigEndian.Uint64(b[:])
}

type version uint64

func (v *version) Code(c *wire.Codec) { wire.Uint(c, v) }

// A hello is the first frame in each direction.
type hello struct {
	version version
	limited bool // the dialler has only a client key
	proof   []byte
	from    wire.Peer
	boot    uint64
	group   uint64
	want    wire.NodeID // who the other end must be, or zero
}

func (h *hello) Code(c *wire.Codec) {
	h.version.Code(c)
	c.Bool(&h.limited)
	c.Bytes(&h.proof, maxProof)
	h.from.Code(c)
	wire.Uint(c, &h.boot)
	wire.Uint(c, &h.group)
	wire.Uint(c, &h.want)
}

// checkHello decodes the other end's hello, and accepts it only if it agrees with ours and is
// proven.
func checkHello(f Frame, ours *hello, proven func(theirs *hello) bool) (*hello, error) {
	if f.Kind != kindHello {
		return nil, malformed("the first frame is of kind %d, not a hello", f.Kind)
	}
	var codec wire.Codec
	theirs := new(hello)
	if _, err := codec.DecodePrefix(f.Body, &theirs.version); err != nil {
		return nil, err
	}
	if theirs.version != ours.version {
		return nil, &refusal{codeVersion, fmt.Sprintf("%s speaks version %d and was offered version %d",
			ours.name(), ours.version, theirs.version)}
	}
	if err := codec.Decode(f.Body, theirs); err != nil {
		return nil, err
	}
	switch {
	case !proven(theirs):
		return nil, &refusal{codeWrongSecret, ours.name() + " refused the proof"}
	case ours.group != 0 && theirs.group != 0 && ours.group != theirs.group:
		return nil, &refusal{codeOtherGroup, fmt.Sprintf("%s is in %016x, not %016x", ours.name(), ours.group, theirs.group)}
	case theirs.want != 0 && theirs.want != ours.from.ID:
		return nil, wrongPeer(theirs.want, ours.from.ID)
	case ours.want != 0 && ours.want != theirs.from.ID:
		return nil, wrongPeer(ours.want, theirs.from.ID)
	}
	return theirs, nil
}

func (h *hello) name() string {
	if h.from.Addr == "" {
		return "the client"
	}
	return h.from.Addr
}

func wrongPeer(wanted, found wire.NodeID) error {
	return &refusal{codeWrongPeer, fmt.Sprintf("wanted %s, found %s", wanted, found)}
}

// shakeHands exchanges hellos over s.stream and fills in the rest of s.
func (e *Endpoint) shakeHands(s *session, as side, want wire.NodeID) error {
	state := s.conn.ConnectionState().TLS
	binding, err := state.ExportKeyingMaterial(exporterLabel, nil, sha256.Size)
	if err != nil {
		return err
	}
	e.mu.RLock()
	s.group = e.group
	e.mu.RUnlock()
	ours := &hello{version: wire.Version, limited: e.keys.limited(), from: e.Self(), boot: e.boot, group: s.group, want: want}
	greet := func() error {
		ours.proof = e.keys.prove(as, ours.limited, binding)
		_, err := s.stream.Write(e.buffers.encode(kindHello, 0, ours).data)
		return err
	}
	s.stream.SetPriority(urgent, true)
	s.frames = frameReader{src: s.stream, limit: maxSessionFrame}

	if as == dialler {
		if err := greet(); err != nil {
			return err
		}
	}
	f, err := s.frames.read()
	if err != nil {
		return err
	}
	theirs, err := checkHello(f, ours, func(theirs *hello) bool {
		if as == dialler { // what we have decides what the acceptor must show, not what it says
			return e.keys.verify(acceptor, ours.limited, binding, theirs.proof)
		}
		posing := theirs.limited && theirs.from != wire.Peer{}
		return !posing && e.keys.verify(dialler, theirs.limited, binding, theirs.proof)
	})
	if err != nil {
		return err
	}
	s.peer, s.boot, s.member = theirs.from, theirs.boot, s.group != 0 && s.group == theirs.group
	if s.peer.Addr == "" {
		s.peer.Addr = s.conn.RemoteAddr().String()
	}
	if as == dialler {
		return nil
	}
	s.client, s.limited, ours.limited = s.peer.ID == 0, theirs.limited, theirs.limited
	if err := e.welcome(s); err != nil {
		return err
	}
	return greet()
}

func baseTLS() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, NextProtos: []string{alpn}, SessionTicketsDisabled: true}
}

// diallerTLS calls answered when the peer's first flight has arrived.
//
// Without a secret, traffic stays on loopback, where nobody records it for a quantum computer. The
// plain key exchange is then enough, and a large testnet starts sooner.
func diallerTLS(secret bool, answered func()) *tls.Config {
	config := baseTLS()
	if !secret {
		config.CurvePreferences = []tls.CurveID{tls.X25519}
	}
	config.InsecureSkipVerify = true // the hellos authenticate
	config.VerifyConnection = func(tls.ConnectionState) error {
		answered()
		return nil
	}
	return config
}

func listenerTLS() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{NotBefore: time.Now(), NotAfter: time.Now().AddDate(100, 0, 0)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	config := baseTLS()
	config.Certificates = []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: private}}
	return config, nil
}
