package lease

import (
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A change of jury cannot be abandoned, so a jury of nodes that have gone would be the end of the
// member. Each new juror is therefore asked first, and from then on does not leave without
// hearing from the member.

// A nominee is a node that this member means to put on its jury.
type nominee struct {
	askedIn  uint64    // the round
	answered host.Time // when the latest ask that it answered was made
}

// nominate reports whether every new juror has just answered, and asks those that have not.
func (k *Keeper) nominate(jurors []wire.Peer) (agreed bool) {
	agreed = true
	for _, p := range jurors {
		if k.jury.has(p.ID) || k.nominated(p.ID) {
			continue
		}
		agreed = false
		if n := k.nominees.Get(p.ID); n == nil || n.askedIn != k.round {
			k.nominees.Set(p.ID, &nominee{askedIn: k.round})
			k.send(p, &ask{k.Self().Incarnation, k.jury.Version, k.round})
		}
	}
	return agreed
}

// nominated reports whether a nominee's answer is fresh, by both clocks.
func (k *Keeper) nominated(id wire.NodeID) bool {
	n, now, fresh := k.nominees.Get(id), k.env.Clock.Now(), k.env.Period*3/4
	return n != nil && n.answered.Mono != 0 && now.Mono-n.answered.Mono < fresh && now.Wall-n.answered.Wall < fresh
}

func (k *Keeper) onNomineeGrant(from wire.Peer, m *grant) {
	if n := k.nominees.Get(from.ID); n != nil && m.jurorIntent == Staying {
		n.answered = k.asks[m.round%rememberedAsks]
		k.Review()
	}
}
