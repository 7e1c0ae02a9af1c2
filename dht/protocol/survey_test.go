package protocol_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func peer(id int) wire.Peer {
	return wire.Peer{ID: wire.NodeID(id), Addr: fmt.Sprint("node", id, ":1")}
}

func member(id int) protocol.Member { return protocol.Member{Peer: peer(id), Incarnation: 1} }

func members(ids ...int) (ms protocol.Members) {
	for _, id := range ids {
		ms = append(ms, member(id))
	}
	return ms
}

// The arcs of nodes 1, 2 and 3, which stand on 100, 200 and 300.
var arc1, arc2, arc3 = ring.Arc{From: 300, To: 100}, ring.Arc{From: 100, To: 200}, ring.Arc{From: 200, To: 300}

// settledRing returns those nodes with two copies of each arc. Each lists its own arc first.
func settledRing() []protocol.Status {
	var statuses []protocol.Status
	for i, arc := range []ring.Arc{arc1, arc2, arc3} {
		self, next, previous := i+1, (i+1)%3+1, (i+2)%3+1
		statuses = append(statuses, protocol.Status{
			Member: member(self), Settings: protocol.Settings{Replicas: 2}, Joined: true, Era: uint64(7 - i),
			Positions: []protocol.Pointers{{Point: arc.To}},
			Standing:  protocol.Standing{Held: true, Jury: members(1, 2, 3).Peers()},
			Arcs: []protocol.ArcStatus{
				{Arc: arc, Role: protocol.Primary, Members: members(self, next), Keys: uint64(self)},
				{Arc: []ring.Arc{arc1, arc2, arc3}[previous-1], Role: protocol.Backup, Members: members(previous, self), Keys: uint64(previous)},
			},
		})
	}
	return statuses
}

func TestSettledNamesWhatIsLeftToDo(t *testing.T) {
	if err := protocol.Settled(settledRing()); err != nil {
		t.Fatal(err)
	}
	if protocol.Settled(nil) == nil || protocol.Settled(settledRing()[:2]) == nil {
		t.Error("a ring with nodes missing counts as settled")
	}
	for _, c := range []struct {
		want   string
		change func(*protocol.Status)
	}{
		{"is leaving", func(s *protocol.Status) { s.Leaving = true }},
		{"is joining", func(s *protocol.Status) { s.Joined = false }},
		{"has no lease", func(s *protocol.Status) { s.Standing.Held = false }},
		{"jury of 1, not 3", func(s *protocol.Status) { s.Standing.Jury = s.Standing.Jury[:1] }},
		{"counts on node9", func(s *protocol.Status) { s.Standing.Jury[2] = peer(9) }},
		{"counts on node9", func(s *protocol.Status) { s.Positions[0].Predecessor.Peer = peer(9) }},
		{"counts on node9", func(s *protocol.Status) { s.Positions[0].Successors = []protocol.Position{{Peer: peer(9)}} }},
		{"adding", func(s *protocol.Status) { s.Arcs[0].Move = "adding" }},
		{"stale copy", func(s *protocol.Status) { s.Arcs[1].Role = protocol.Stale }},
		{"wanted holders", func(s *protocol.Status) { s.Arcs[0].Role = protocol.Backup }},
		{"wanted holders", func(s *protocol.Status) { s.Arcs[0].Members = members(1, 3) }},
		{"wanted holders", func(s *protocol.Status) { s.Arcs[0].Members[1].Incarnation++ }},
		{"wanted holders", func(s *protocol.Status) { s.Arcs[0].From++ }},
		{"give up", func(s *protocol.Status) {
			s.Arcs = append(s.Arcs, protocol.ArcStatus{Arc: arc2, Role: protocol.Backup})
		}},
	} {
		statuses := settledRing()
		c.change(&statuses[0])
		if err := protocol.Settled(statuses); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestJurySizeIsOdd(t *testing.T) {
	for nodes, want := range map[int]int{1: 1, 2: 1, 3: 3, 4: 3, 8: 7, 9: 9, 100: 9} {
		if got := protocol.JurySize(nodes); got != want {
			t.Errorf("%d nodes have juries of %d, want %d", nodes, got, want)
		}
	}
}

func TestFindStranded(t *testing.T) {
	type statuses = []protocol.Status
	none := []wire.Peer{}
	for _, c := range []struct {
		name   string
		change func(statuses) statuses
		want   []protocol.Stranded
	}{
		{"all is served", func(s statuses) statuses { return s }, nil},
		{"a lone survivor has two arcs of three", func(s statuses) statuses { return s[:1] }, []protocol.Stranded{
			{Arc: arc1, On: peer(1), Copy: protocol.Primary, Keys: 1, Missing: []wire.Peer{peer(2)}},
			{Arc: arc2, On: peer(1)},
			{Arc: arc3, On: peer(1), Copy: protocol.Backup, Keys: 3, Missing: []wire.Peer{peer(3)}},
		}},
		{"a primary has no lease", func(s statuses) statuses {
			s[1].Standing.Held = false
			return s
		}, []protocol.Stranded{{Arc: arc2, On: peer(2), Copy: protocol.Primary, Keys: 2, Missing: none}}},
		{"a holder beats a stale one of its epoch", func(s statuses) statuses {
			s[0].Arcs[0].Role = protocol.Stale
			return s
		}, []protocol.Stranded{{Arc: arc1, On: peer(2), Copy: protocol.Backup, Keys: 1, Missing: none}}},
		{"a later epoch beats a holder", func(s statuses) statuses {
			s[0].Arcs[0].Role, s[0].Arcs[0].Epoch.Counter = protocol.Stale, 1
			return s
		}, []protocol.Stranded{{Arc: arc1, On: peer(1), Copy: protocol.Stale, Keys: 1, Missing: none}}},
		{"part of a copy is no copy", func(s statuses) statuses {
			s[1].Arcs[0].Role, s[2].Arcs[1].Role = protocol.Newcomer, protocol.Newcomer
			return s
		}, []protocol.Stranded{{Arc: arc2, On: peer(2)}}},
		{"the only node stands nowhere", func(s statuses) statuses {
			s[0].Positions, s[0].Arcs[0].Role, s[0].Arcs[1].Role = nil, protocol.Newcomer, protocol.Newcomer
			return s[:1]
		}, []protocol.Stranded{{Arc: arc1, On: peer(1)}, {Arc: arc2, On: peer(1)}, {Arc: arc3, On: peer(1)}}},
	} {
		got, era := protocol.FindStranded(c.change(settledRing()))
		if !reflect.DeepEqual(got, c.want) || era != 7 {
			t.Errorf("%s: got %+v in era %d, want %+v", c.name, got, era, c.want)
		}
	}
}
