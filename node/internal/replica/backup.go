package replica

import (
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
)

// Handle carries out one of this package's ops, which in has just accepted.
func (r *Replica) Handle(in *stream.In, op stream.Op) {
	switch m := op.(type) {
	case *Writes:
		r.onWrites(in, m)
	case *stagedWrite:
		m.order.change.Value = m.Value
		r.obey(in, &m.order)
	case *prune:
		if _, keeping := r.custody.Admit(in, m.ballot, m.arc); keeping {
			r.prune(m)
		}
	case *compare:
		r.onCompare(in, m)
	}
}

func (r *Replica) onWrites(in *stream.In, m *Writes) {
	r.points = r.points[:0]
	for i := range m.orders {
		r.points = append(r.points, m.orders[i].change.Point)
	}
	r.table.Warm(r.points)
	for i := range m.orders {
		if i > 0 {
			in.Next()
		}
		r.obey(in, &m.orders[i])
	}
}

func (r *Replica) obey(in *stream.In, o *order) {
	point := o.change.Point
	if _, keeping := r.custody.Admit(in, o.ballot, ring.Arc{From: point - 1, To: point}); keeping {
		r.apply(&o.change)
	}
}

func (r *Replica) onCompare(in *stream.In, m *compare) {
	answer := new(differences)
	for _, theirs := range m.arcs {
		if admitted, _ := r.custody.Admit(in, m.ballot, theirs.arc); !admitted {
			return
		}
		for i, part := range theirs.parts() {
			like := different
			switch ours := r.table.Digest(part); {
			case ours.Sum == theirs.sum(i):
				like = same
			case ours.Count == 0:
				like = empty
			case ours.Count > theirs.count+sweptPerTick:
				like = crowded
			}
			answer.parts = append(answer.parts, like)
		}
	}
	in.Answer(answer)
}
