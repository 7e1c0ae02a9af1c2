package replica

import "github.com/ringlet-dht/ringlet/dht/ring"

const bucketBits = 11

// latest finds the last write in flight to a point, which is what a read there must wait for. It
// chains the writes themselves, at a fifth of the cost of a map.
type latest struct {
	seed    uint64 // odd and random, so that callers cannot choose keys that share a bucket
	buckets *[1 << bucketBits]*write
	count   int
}

// place returns the pointer that leads to p's write, or would.
func (l *latest) place(p ring.Point) **write {
	at := &l.buckets[uint64(p)*l.seed>>(64-bucketBits)]
	for *at != nil && (*at).point != p {
		at = &(*at).next
	}
	return at
}

func (l *latest) at(p ring.Point) *write {
	if l.count == 0 {
		return nil
	}
	return *l.place(p)
}

func (l *latest) set(w *write) {
	if l.buckets == nil {
		l.buckets = new([1 << bucketBits]*write)
	}
	at := l.place(w.point)
	if w.next = nil; *at != nil {
		w.next = (*at).next
	} else {
		l.count++
	}
	*at = w
}

// remove does nothing if a later write has taken w's place.
func (l *latest) remove(w *write) {
	if at := l.place(w.point); *at == w {
		*at = w.next
		l.count--
	}
}
