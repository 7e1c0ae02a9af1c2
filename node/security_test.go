package node_test

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A transcript gathers what nodes and clients say.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func TestClientKeyAllowsKeysAndLookingOnly(t *testing.T) {
	virtual(t, func(t *testing.T) {
		ctx, secret := t.Context(), dht.NewSecret()
		key := []byte(dht.ClientKey(secret))
		r := start(t, 3, func(_ int, cfg *node.Config) { cfg.Secret = secret })
		c := r.Dial(dht.Config{Secret: key})
		put(t, c, "k", "v")
		wantValue(t, c, "k", "v")
		for _, err := range []error{
			errOf(c.Count(ctx)), errOf(c.Status(ctx)), errOf(c.Ring(ctx)), errOf(c.Lookup(ctx, "k")), c.Wait(ctx, 3), errOf(c.PlanRecovery(ctx)),
		} {
			must(t, err)
		}
		before, err := c.Status(ctx)
		must(t, err)

		wantError(t, c.Leave(ctx), dht.ErrInvalid, "client key")
		cfg := config(r, 3, addr(0))
		cfg.Secret = key
		wantError(t, errOf(node.Start(ctx, cfg)), node.ErrConfig, "client key")

		endpoint, err := transport.Open(transport.Config{Secret: key, Network: r.Network(3)})
		must(t, err)
		defer endpoint.Kill()
		endpoint.SetGroup(uint64(before.RingID))
		var result protocol.Result
		must(t, endpoint.Link(before.Peer).Call(ctx, &protocol.Restart{Arcs: []ring.Arc{{}}}, &result))
		if !strings.Contains(result.Problem, "client key") {
			t.Errorf("a restart was answered with %q", result.Problem)
		}
		for _, call := range []wire.Message{&protocol.Canvass{}, &protocol.CallBack{}} {
			wantError(t, endpoint.Link(before.Peer).Call(ctx, call, nil), transport.ErrRejected, "client key")
		}
		for _, kind := range []wire.Kind{wire.ReachKinds, wire.ChordKinds, wire.LeaseKinds, wire.StreamKinds, wire.CustodyKinds, wire.ReplicaKinds} {
			link := endpoint.Link(before.Peer)
			link.Send(wire.Control, nonsense{kind})
			await(t, time.Second, "the link to close", func() bool { return link.Err() != nil })
			if !strings.Contains(link.Err().Error(), "client key") {
				t.Errorf("kind %d: %v", kind, link.Err())
			}
		}

		must(t, c.Wait(ctx, 3))
		if after, err := c.Status(ctx); err != nil || after.Era != before.Era || after.Leaving {
			t.Errorf("the node has changed to %+v, %v", after, err)
		}
	})
}

func TestKeysAreNotServedBeyondLoopbackWithoutASecret(t *testing.T) {
	for _, everywhere := range []string{":0", "0.0.0.0:0"} {
		for _, cfg := range []node.Config{{Listen: everywhere}, {Redis: everywhere}, {HTTP: everywhere}} {
			cfg.Listen, cfg.Memory = cmp.Or(cfg.Listen, "127.0.0.1:0"), true
			n, err := node.Start(t.Context(), cfg)
			if err == nil {
				n.Kill()
			}
			wantError(t, err, node.ErrConfig, "loopback", "needs a secret")
		}
	}
}

func TestSecretsAndValuesReachNoLogOrError(t *testing.T) {
	virtual(t, func(t *testing.T) {
		const value = "the-crown-jewels-are-in-the-tower"
		ctx, secret, wrong, said := t.Context(), dht.NewSecret(), dht.NewSecret(), new(transcript)
		log := zerolog.New(said).Level(zerolog.TraceLevel)
		r := startDurable(t, 4, func(_ int, cfg *node.Config) { cfg.Secret, cfg.Log = secret, log })
		cfg := dht.Config{Seeds: r.Seeds(), Secret: []byte(dht.ClientKey(secret)), Log: log, Network: r.Network(nodetest.Clients), Timeout: time.Second}
		c := r.Dial(cfg)
		fail := func(err error) {
			t.Helper()
			if err == nil {
				t.Fatal("a call that should fail did not")
			}
			fmt.Fprintln(said, err)
		}

		for i := range 50 {
			put(t, c, fmt.Sprint(i), value)
		}
		fail(errOf(c.Incr(ctx, "0", 1)))
		fail(c.Do(ctx, dht.Op{Kind: dht.OpIncrFloat, Key: "n", Value: []byte(value)}).Err)
		fail(errOf(c.Put(ctx, "0", []byte(value), dht.IfAbsent(), dht.Previous())))
		fail(errOf(c.CompareAndSwap(ctx, "0", []byte(value+"?"), []byte(value))))
		fail(errOf(c.Put(ctx, strings.Repeat("k", dht.MaxKeySize+1), []byte(value))))
		for _, bad := range [][]byte{wrong, []byte(dht.ClientKey(wrong)), cfg.Secret[:len(cfg.Secret)-1]} {
			stranger, joiner := cfg, config(r, 5, addr(0))
			stranger.Secret, joiner.Secret, joiner.Log = bad, bad, log
			fail(errOf(dht.Dial(ctx, stranger)))
			fail(errOf(node.Start(ctx, joiner)))
		}
		// A failover, moves, a return from disk and a ring that cannot serve.
		r.Kill(3)
		r.Settle()
		r.Restart(3)
		r.Settle()
		diagnosis, err := dht.Diagnose(ctx, cfg)
		must(t, err)
		must(t, json.NewEncoder(said).Encode(diagnosis))
		r.Kill(1, 2, 3)
		time.Sleep(2 * time.Second)
		fail(errOf(c.Put(ctx, "0", []byte(value))))

		text := said.String()
		if !strings.Contains(text, `"level":"debug"`) || !strings.Contains(text, "refused a connection") {
			t.Fatalf("too little was logged:\n%s", text)
		}
		for _, private := range []string{value, string(secret), string(wrong), dht.ClientKey(secret)[15:], dht.ClientKey(wrong)[15:]} {
			b := []byte(private[:12])
			for _, form := range []string{string(b), hex.EncodeToString(b), base64.StdEncoding.EncodeToString(b), strings.Trim(fmt.Sprintf("%d", b), "[]")} {
				if strings.Contains(text, form) {
					t.Errorf("%q appears as %q", private, form)
				}
			}
		}
	})
}

// FuzzBatch gives a live node any bytes as the requests of a batch, which it decodes as it serves.
func FuzzBatch(f *testing.F) {
	var codec wire.Codec
	var batch []byte
	for op := range protocol.Op(32) {
		if op.Batchable() {
			batch = codec.Append(batch, &protocol.Request{Op: op, Key: []byte("k"), Value: []byte("1")})
			f.Add(batch, op.Writes())
		}
	}
	r := nodetest.Start(f, 1, nodetest.Configure(func(_ int, cfg *node.Config) { cfg.MaxMemory, cfg.Mode = 4<<20, node.Cache }))
	endpoint, err := transport.Open(transport.Config{Network: r.Network(nodetest.Clients)})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(endpoint.Kill)
	f.Fuzz(func(t *testing.T, requests []byte, writes bool) {
		req, reply := protocol.Request{Op: protocol.ReadBatch, Value: requests}, protocol.Reply{}
		if writes {
			req.Op = protocol.WriteBatch
		}
		must(t, endpoint.Link(wire.Peer{Addr: r.Node(0).Addr()}).Call(t.Context(), &req, &reply))
		for rest := reply.Value; len(rest) > 0; {
			var err error
			rest, err = codec.DecodePrefix(rest, new(protocol.BatchResult))
			must(t, err)
		}
	})
}
