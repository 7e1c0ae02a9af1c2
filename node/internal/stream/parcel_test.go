package stream

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A loop is a node whose stream leads back to itself, at once.
type loop struct {
	*Streams
	now time.Duration
}

func newLoop() (*loop, *Out) {
	l := &loop{now: 1}
	env := host.Env{Period: time.Second, Clock: l, Net: l, Disk: host.NoDisk{}, Rand: rand.New(rand.NewPCG(1, 1))}
	l.Streams = New(env, func(wire.NodeID) time.Duration { return 0 }, func(*Out) {})
	out := l.To(wire.Peer{ID: 1})
	out.Poll()
	l.Flush(0)
	return l, out
}

func (l *loop) Now() host.Time { return host.Time{Mono: l.now} }

func (l *loop) Send(peer wire.Peer, _ wire.Lane, m wire.Message) {
	switch m := m.(type) {
	case Op:
		l.Accept(peer, m)
	case Answer:
		l.OnAnswer(peer, m)
	case *Delivery:
		l.OnDelivery(peer, m)
	case *Shelved:
		l.OnShelved(peer, m)
	case *Broken:
		l.OnBroken(peer, m)
	}
}

func TestParcelsPastTheLimitAreDeclined(t *testing.T) {
	_, out := newLoop()
	value := make([]byte, wire.MaxValue)
	var last *Parcel
	for range maxShelved / len(value) {
		if last = out.SendAhead(value); !last.HeldAt(out) {
			t.Fatal("a parcel within the limit was declined")
		}
	}
	if p := out.SendAhead(value[:1]); p.HeldAt(out) || p.UnderWay() {
		t.Fatal("a parcel past the limit was not declined")
	}
	if last.Discard(); !out.SendAhead(value).HeldAt(out) {
		t.Error("a discarded parcel still takes room")
	}
}

func TestAnOpWhoseParcelIsGoneIsNeverAcknowledged(t *testing.T) {
	l, out := newLoop()
	p := out.SendAhead([]byte("value"))
	l.now += shelfLife*time.Second + 1
	if l.Tick(); l.shelvedBytes() > 0 {
		t.Fatal("an unclaimed parcel is kept for good")
	}
	p.Claim(&Discard{}, WaiterFunc(func(Answer) { t.Error("the op was answered") }))
	if l.Flush(0); !out.Broken() {
		t.Error("the stream goes on")
	}
}
