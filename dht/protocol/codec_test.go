package protocol_test

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// samples has each call and each reply, with every field in use.
func samples() []wire.Body {
	peers, arc := []wire.Peer{peer(1), peer(2)}, ring.Arc{From: 9, To: 3}
	settings := protocol.Settings{RingID: 5, Replicas: 3, Lease: time.Second}
	position := protocol.Position{Point: 7, Peer: peer(2)}
	epoch := protocol.Epoch{Ballot: protocol.Ballot{Era: protocol.Era{Number: 1, Node: 2}, Number: 3, Node: 4}, Counter: 5}
	return []wire.Body{
		&protocol.Request{Op: protocol.Get, Key: []byte("k")},
		&protocol.Request{
			Op: protocol.Put, Key: []byte("k"), Value: []byte("v"), Flags: protocol.IfVersion, Version: 1 << 60,
			TTL: time.Hour, Searching: true, Silent: 2,
		},
		&protocol.Greet{},
		&protocol.Lookup{Point: 1 << 63},
		&protocol.Inspect{},
		&protocol.Leave{},
		&protocol.Measure{},
		&protocol.Reserve{Node: 1, Weight: 2, Zone: "z", Positions: 32},
		&protocol.Shift{From: 1, To: 1 << 63},
		&protocol.Reservation{Points: []ring.Point{1, 2}, Large: true},
		&protocol.Footprint{
			Report: placement.Report{
				Node:   placement.Node{ID: 1, Weight: 2, Zone: "z", Points: []ring.Point{3}, Fixed: true, Load: placement.Load{Primary: 0.25, Copies: 1}},
				Around: [][]ring.Position{{{Point: 7, Node: 2, Zone: "y"}}},
			},
			Peers: peers, Steady: true, Due: true, Expecting: true,
		},
		&protocol.Canvass{Candidate: peer(1)},
		&protocol.CallBack{To: peer(1)},
		&protocol.Stance{Greeting: protocol.Greeting{Node: peer(1), Settings: settings}, Stage: protocol.OnRing, Rivals: peers},
		&protocol.Restart{AboveEra: 4, Arcs: []ring.Arc{arc, {}}},
		&protocol.Reply{
			Outcome: protocol.Elsewhere, Version: 1, ExpiresAt: 2, Value: []byte("v"),
			Route: &protocol.Route{Arc: arc, Holders: peers, Awaited: peers[1:]},
		},
		&protocol.Greeting{Node: peer(1), Settings: settings, Durable: true, Neighbours: peers},
		&protocol.Walk{Result: protocol.Result{Problem: "p"}, Path: []protocol.Hop{{Peer: peer(1), Via: protocol.ViaSuccessor}}, Wanted: peers},
		&protocol.Result{Problem: "p"},
		&protocol.Page{Last: 3, Entries: []protocol.PageEntry{{Key: []byte("k"), Value: []byte("v"), Version: 1, ExpiresAt: 2}}},
		&protocol.BatchResult{Index: 1, Reply: protocol.Reply{Version: 1, Value: []byte("v")}},
		&protocol.Diagnosis{Troubles: []protocol.Trouble{{Kind: protocol.NoLease, Message: "m"}}},
		&protocol.Status{
			Member: member(1), Settings: settings, Weight: 0.5, Zone: "z", Joined: true, Leaving: true, Fixed: true, Balancing: true,
			Positions: []protocol.Pointers{{Point: 3, Predecessor: position, Successors: []protocol.Position{position}}},
			Fingers:   []protocol.Position{position},
			Standing:  protocol.Standing{Held: true, Jury: peers, Version: 2, Changing: true},
			Arcs:      []protocol.ArcStatus{{Arc: arc, Role: protocol.Stale, Epoch: epoch, Members: members(1, 2), Keys: 6, Move: "m"}},
			Keys:      7, Memory: 8, Era: 9,
		},
	}
}

func emptyLike(body wire.Body) wire.Body {
	return reflect.New(reflect.TypeOf(body).Elem()).Interface().(wire.Body)
}

func TestEveryMessageSurvivesTheWire(t *testing.T) {
	var codec wire.Codec
	for _, sample := range samples() {
		data, got := codec.Append(nil, sample), emptyLike(sample)
		if err := codec.Decode(data, got); err != nil || !reflect.DeepEqual(got, sample) {
			t.Errorf("%+v came back as %+v, %v", sample, got, err)
		}
		for n := range data {
			if err := codec.Decode(data[:n], emptyLike(sample)); !errors.Is(err, wire.ErrMalformed) {
				t.Errorf("the first %d bytes of a %T gave %v", n, sample, err)
			}
		}
	}
}

func TestEveryKindOfCallHasASample(t *testing.T) {
	sampled := map[wire.Kind]reflect.Type{}
	for _, sample := range samples() {
		if call, ok := sample.(wire.Message); ok {
			sampled[call.Kind()] = reflect.TypeOf(call)
		}
	}
	for kind := range wire.Kind(255) {
		if got := reflect.TypeOf(protocol.NewCall(kind)); got != sampled[kind] {
			t.Errorf("kind %d makes a %v, and its sample is a %v", kind, got, sampled[kind])
		}
	}
}

// Nodes and clients decode into requests and replies that they have used before.
func TestDecodingLeavesNothingOfTheLastMessage(t *testing.T) {
	var codec wire.Codec
	for _, used := range samples() {
		data, fresh := codec.Append(nil, emptyLike(used)), emptyLike(used)
		if err := errors.Join(codec.Decode(data, used), codec.Decode(data, fresh)); err != nil || !reflect.DeepEqual(used, fresh) {
			t.Errorf("an empty %T decodes as %+v, %v", used, used, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	bodies := samples()
	for i, sample := range bodies {
		f.Add(uint8(i), new(wire.Codec).Append(nil, sample))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		var codec wire.Codec
		first := emptyLike(bodies[int(which)%len(bodies)])
		if err := codec.Decode(data, first); err != nil {
			if !errors.Is(err, wire.ErrMalformed) {
				t.Fatalf("%v is not ErrMalformed", err)
			}
			return
		}
		encoded, second := codec.Append(nil, first), emptyLike(first)
		if err := codec.Decode(encoded, second); err != nil || !bytes.Equal(codec.Append(nil, second), encoded) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
