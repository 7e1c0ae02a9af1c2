package transport

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	testSecret = "Jq3vN8xTz1LbW6cYp0Rk"
	testAddr   = "127.0.0.1:7400"
)

// NewMemnet is set by TestMain, since package memnet imports this one.
var NewMemnet func() (host func(ip string) Network)

// A lab is a network in memory, under a fake clock, with a node at testAddr.
type lab struct {
	Host func(ip string) Network
	t    *testing.T
	node *Endpoint
}

func inLab(t *testing.T, story func(t *testing.T, l lab)) {
	synctest.Test(t, func(t *testing.T) {
		l := lab{Host: NewMemnet(), t: t}
		l.node = l.open("127.0.0.1", Config{Listen: testAddr, ID: 1, Secret: []byte(testSecret), Handler: inflater{}})
		story(t, l)
	})
}

func (l lab) open(host string, cfg Config) *Endpoint {
	l.t.Helper()
	cfg.Network = l.Host(host)
	e, err := Open(cfg)
	if err != nil {
		l.t.Fatal(err)
	}
	e.SetGroup(7)
	l.t.Cleanup(e.Kill)
	return e
}

// client has only the client key.
func (l lab) client() *Endpoint {
	return l.open("127.0.0.9", Config{Secret: []byte(ClientKey([]byte(testSecret)))})
}

// An order asks an inflater for a reply of some size.
type order struct {
	padding []byte
	size    uint64
}

func (*order) Kind() wire.Kind { return wire.ClientKinds }

func (o *order) Code(c *wire.Codec) {
	c.Bytes(&o.padding, wire.MaxFrame)
	wire.Uint(c, &o.size)
}

// An inflater's reply has size 1 if the link is limited.
type inflater struct{ noHandler }

func (inflater) Handle(l *Link, f Frame) error {
	var o order
	if err := new(wire.Codec).Decode(f.Body, &o); err != nil {
		return err
	}
	reply := &order{padding: make([]byte, o.size)}
	if l.Limited() {
		reply.size = 1
	}
	l.Reply(f.Call, reply)
	return nil
}

func ask(ctx context.Context, from *Endpoint, addr string) (limited bool, err error) {
	var reply order
	err = from.Link(wire.Peer{Addr: addr}).Call(ctx, new(order), &reply)
	return reply.size == 1, err
}

func TestClientKeyIsOneWordThatKeepsTheSecret(t *testing.T) {
	key := ClientKey([]byte(testSecret))
	if !regexp.MustCompile(`^ringlet-client-[a-z2-7]{56}$`).MatchString(key) || CheckClientKey([]byte(key)) != nil {
		t.Fatal(key)
	}
	if ClientKey([]byte(key)) != key || ClientKey(nil) != "" || ClientKey([]byte(testSecret+"x")) == key {
		t.Error("wrong key for a key, for no secret or for another secret")
	}
	for _, damaged := range []string{key[:len(key)-1], key[:len(key)-8], key + "a", key[:20] + "\n" + key[20:], strings.Replace(key, key[15:19], "aaaa", 1)} {
		if _, err := Open(Config{Secret: []byte(damaged)}); !errors.Is(err, errDamagedKey) {
			t.Errorf("%q: %v", damaged, err)
		}
	}
}

func FuzzClientKey(f *testing.F) {
	f.Add([]byte(ClientKey([]byte(testSecret))), make([]byte, maxProof))
	f.Fuzz(func(t *testing.T, key, proof []byte) {
		c, err := fromClientKey(key)
		if err == nil && (!IsClientKey(key) || !c.limited() || c.verify(acceptor, true, nil, proof)) {
			t.Errorf("accepted key %q or proof %x", key, proof)
		}
	})
}

func TestClientKeyGivesALimitedLink(t *testing.T) {
	inLab(t, func(t *testing.T, l lab) {
		if limited, err := ask(t.Context(), l.client(), testAddr); err != nil || !limited {
			t.Errorf("with the key: %v, %v", limited, err)
		}
		if limited, err := ask(t.Context(), l.open("127.0.0.2", Config{Secret: []byte(testSecret)}), testAddr); err != nil || limited {
			t.Errorf("with the secret: %v, %v", limited, err)
		}
		other := []byte(ClientKey([]byte("another ring's secret")))
		if _, err := ask(t.Context(), l.open("127.0.0.3", Config{Secret: other}), testAddr); !errors.Is(err, ErrWrongSecret) {
			t.Errorf("with another key: %v", err)
		}
		for _, cfg := range []Config{{Listen: "127.0.0.4:7400"}, {ID: 4}} {
			cfg.Secret, cfg.Network = other, l.Host("127.0.0.4")
			if _, err := Open(cfg); !errors.Is(err, ErrClientKey) {
				t.Errorf("%+v: %v", cfg, err)
			}
		}
	})
}

func TestClientKeyCannotClaimANodesIdentity(t *testing.T) {
	inLab(t, func(t *testing.T, l lab) {
		peer := l.open("127.0.0.2", Config{Listen: "127.0.0.2:7400", ID: 2, Secret: []byte(testSecret), Handler: inflater{}})
		link := l.node.Link(peer.Self())
		if err := link.Call(t.Context(), new(order), nil); err != nil {
			t.Fatal(err)
		}
		for _, claim := range []wire.Peer{peer.Self(), {ID: 2}, {Addr: peer.Self().Addr}} {
			impostor := l.client()
			impostor.self = claim
			if _, err := ask(t.Context(), impostor, testAddr); !errors.Is(err, ErrWrongSecret) {
				t.Errorf("as %v: %v", claim, err)
			}
		}
		if l.node.Link(peer.Self()) != link || link.Err() != nil {
			t.Errorf("the node's link was displaced: %v", link.Err())
		}
	})
}

func TestClientKeyCannotAnswerAsANode(t *testing.T) {
	inLab(t, func(t *testing.T, l lab) {
		// It knows the token, and so takes clients' proofs, but has to sign with a key of its own.
		const addr = "127.0.0.2:7400"
		impostor := l.open("127.0.0.2", Config{Listen: addr, ID: 1, Secret: []byte("a guess at the secret"), Handler: inflater{}})
		impostor.keys.token = l.client().keys.token
		for _, victim := range []*Endpoint{l.client(), l.node} {
			if _, err := ask(t.Context(), victim, addr); !errors.Is(err, ErrWrongSecret) || !errors.Is(err, ErrNotSent) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestProofsAreGoodForOneSessionAndOneRole(t *testing.T) {
	node := fromSecret([]byte(testSecret))
	client, _ := fromClientKey([]byte(ClientKey([]byte(testSecret))))
	session, other := []byte("this session"), []byte("another")
	signed, token := node.prove(acceptor, true, session), client.prove(dialler, true, session)
	if !client.verify(acceptor, true, session, signed) || !node.verify(dialler, true, session, token) {
		t.Fatal("a true proof was refused")
	}
	if i := slices.Index([]bool{
		client.verify(acceptor, true, other, signed),
		client.verify(acceptor, true, session, token),
		node.verify(dialler, true, other, token),
		node.verify(dialler, false, session, token),
		node.verify(acceptor, false, session, token),
		node.verify(acceptor, false, session, signed),
		node.verify(acceptor, false, session, node.prove(dialler, false, session)),
	}, true); i >= 0 {
		t.Errorf("false proof %d was accepted", i)
	}
}
