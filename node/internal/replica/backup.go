package replica

import (
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
)

// Handle carries out one of this package's ops, which in has just accepted.
func (r *Replica) Handle(in *stream.In, op stream.Op) {
	switch m := op.(type) {
	case *Write:
		if _, keeping := r.custody.Admit(in, m.ballot, ring.Arc{From: m.change.Point - 1, To: m.change.Point}); keeping {
			r.apply(&m.change)
		}
	case *prune:
		if _, keeping := r.custody.Admit(in, m.ballot, m.arc); keeping {
			r.prune(m)
		}
	case *compare:
		r.onCompare(in, m)
	}
}

func (r *Replica) onCompare(in *stream.In, m *compare) {
	answer := &differences{parts: make([]likeness, len(m.parts))}
	for i, p := range m.parts {
		if admitted, _ := r.custody.Admit(in, m.ballot, p.arc); !admitted {
			return
		}
		switch digest := r.table.Digest(p.arc); {
		case digest == p.digest:
		case digest.Count == 0:
			answer.parts[i] = empty
		case digest.Count > p.digest.Count+sweptPerTick:
			answer.parts[i] = crowded
		default:
			answer.parts[i] = different
		}
	}
	in.Answer(answer)
}
