package protocol_test

import (
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func TestAJuryIsSpreadOverThreeZonesOrMore(t *testing.T) {
	for candidates, want := range map[string]string{ // a letter is a node's zone, and ? an unknown one
		"a":              "a",
		"aaab":           "aaa",
		"aa?b?":          "aa?b?",
		"abc":            "abc",
		"aabc":           "abc",
		"aabbcc":         "aabbc",
		"aaaaaaabc":      "aabca", // five matter more
		"aaa??bbc":       "aabbc",
		"aaabbbccc":      "aaabbbccc",
		"aaaaaabbbbbbcc": "aaaabbbbc",
	} {
		zones := protocol.Zones(func(id wire.NodeID) (string, bool) { return candidates[id : id+1], candidates[id] != '?' })
		var peers []wire.Peer
		for id := range len(candidates) {
			peers = append(peers, peer(id))
		}
		jury, got := zones.Jury(peers), ""
		for _, p := range jury {
			got += candidates[p.ID : p.ID+1]
		}
		if got != want {
			t.Errorf("%s make the jury %s, want %s", candidates, got, want)
		}
	}
}

func TestSettledWaitsForJuriesToSpreadAndForMoves(t *testing.T) {
	statuses := settledRing() // whose first node has nearly every key
	for i := range statuses {
		statuses[i].Weight = 1
	}
	want := func(words string) {
		t.Helper()
		if err := protocol.Settled(statuses); (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	want("")
	statuses[1].Balancing = true
	want("yet to move")
	for i := range statuses {
		statuses[i].Fixed = true
	}
	want("")

	statuses = append(statuses, protocol.Status{Member: member(4), Zone: "c"})
	statuses[2].Zone = "b"
	statuses[0].Positions[0].Successors = []protocol.Position{{Peer: peer(4)}}
	want("jury in one zone")
}
