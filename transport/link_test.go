package transport_test

import (
	"context"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func TestHandshakeRefusals(t *testing.T) {
	for name, tc := range map[string]struct {
		ours, theirs string
		group        uint64
		id           wire.NodeID
		want         error
	}{
		"other secret":      {"a", "b", 0, 2, transport.ErrWrongSecret},
		"only ours":         {"a", "", 0, 2, transport.ErrWrongSecret},
		"only theirs":       {"", "b", 0, 2, transport.ErrWrongSecret},
		"other group":       {"a", "a", testGroup + 1, 2, transport.ErrOtherGroup},
		"other node, F10":   {"a", "a", testGroup, 3, transport.ErrWrongPeer},
		"secret goes first": {"a", "b", testGroup + 1, 3, transport.ErrWrongSecret},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w world) {
				ours, theirs := w.config(1), w.config(2)
				ours.Secret, theirs.Secret = []byte(tc.ours), []byte(tc.theirs)
				a, b := open(t, ours), open(t, theirs)
				a.SetGroup(tc.group)
				b.SetGroup(testGroup)
				to := wire.Peer{ID: tc.id, Addr: b.Self().Addr}
				l := a.Link(to)
				l.Send(wire.Control, keep(1))
				wantError(t, roundTrip(t.Context(), l, 1, 1), transport.ErrNotSent, tc.want)
				if a.Link(to) != l || !l.Silent() || b.handled.Load() != 0 {
					t.Error("there was no backoff, or a frame was handled")
				}
				within(t, 101*time.Millisecond, "it dials again", func() bool { return a.Link(to) != l })
			})
		})
	}
}

func TestOnlyMembersShareALink(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		member, joiner := w.node(1), open(t, w.config(2))
		acceptedFrom := func(n int) *transport.Link {
			joiner.Link(member.Self()).Send(wire.Control, keep(0))
			return member.awaitKept(t, n)[n-1].link
		}
		if l := acceptedFrom(1); l.Member() || l.Peer() != joiner.Self() || connect(t, member, joiner) == l {
			t.Fatal("a link from outside the group was reused")
		}
		joiner.SetGroup(testGroup)
		time.Sleep(10 * time.Millisecond)
		if l := acceptedFrom(2); !l.Member() || member.Link(joiner.Self()) != l {
			t.Fatal("the new member's link was not reused")
		}
		byAddr := member.Link(wire.Peer{Addr: joiner.Self().Addr})
		check(t, roundTrip(t.Context(), byAddr, 1, 1))
		if byAddr.Peer() != joiner.Self() || member.Link(joiner.Self()) == byAddr {
			t.Fatal("a link by address was used for an ID")
		}
	})
}

func TestSimultaneousDialsStick(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b := w.node(1), w.node(2)
		ab, ba := a.Link(b.Self()), b.Link(a.Self())
		if connect(t, a, b) != ab || connect(t, b, a) != ba {
			t.Error("a link was swapped")
		}
		connect(t, a, a)
	})
}

// reaches makes one short attempt at a call.
func reaches(from *server, to wire.Peer) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
	defer cancel()
	return roundTrip(ctx, from.Link(to), 1, 1) == nil
}

// F1.
func TestPeerThatStartsLate(t *testing.T) {
	for late := 5 * time.Second; late < 6200*time.Millisecond; late += 300 * time.Millisecond {
		simulate(t, func(t *testing.T, w world) {
			a, to := w.node(1), wire.Peer{ID: 2, Addr: ip(2) + ":7400"}
			within(t, 301*time.Millisecond, "the dial is silent", a.Link(to).Silent)
			wantError(t, roundTrip(t.Context(), a.Link(to), 1, 1), transport.ErrNotSent)
			for end := time.Now().Add(late); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
				a.Link(to)
			}
			w.node(2)
			within(t, 600*time.Millisecond, "it is reached", func() bool { return reaches(a, to) })
		})
	}
}

func TestDeadPeerStaysSilentFromOneDialToTheNext(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, to := w.node(1), wire.Peer{ID: 2, Addr: ip(2) + ":7400"}
		first := a.Link(to)
		eventually(t, "it dials again", func() bool { return a.Link(to) != first })
		if !a.Link(to).Silent() {
			t.Error("callers would wait for the second dial as they did for the first")
		}
		w.node(2)
		eventually(t, "the peer is heard", func() bool { return !a.Link(to).Silent() })
	})
}

// F12.
func TestPartitionHeals(t *testing.T) {
	for _, outage := range []time.Duration{2 * time.Second, 50 * time.Second, 3 * time.Minute} {
		for _, bothWays := range []bool{false, true} {
			simulate(t, func(t *testing.T, w world) {
				a, b := w.node(1), w.node(2)
				connect(t, a, b)
				if w.Cut(ip(1), ip(2)); bothWays {
					w.Cut(ip(2), ip(1))
				}
				send := func(pause time.Duration) { // one-way only, and enough to fill the congestion window
					a.Link(b.Self()).Send(wire.Control, &note{kind: kindKeep, Data: make([]byte, 1000)})
					b.Link(a.Self()).Send(wire.Control, &note{kind: kindEcho})
					time.Sleep(pause)
				}
				for end := time.Now().Add(outage); time.Now().Before(end); {
					send(250 * time.Millisecond)
				}
				w.Heal()
				before := b.handled.Load()
				within(t, 1100*time.Millisecond, "a message arrives", func() bool {
					send(50 * time.Millisecond)
					return b.handled.Load() > before
				})
			})
		}
	}
}

func TestPausedPeerLosesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b := w.node(1), w.node(2)
		l := connect(t, a, b)
		w.Pause(ip(2))
		c := start(t, l, echo(1, 100<<10))
		if took := eventually(t, "the link is silent", l.Silent); took < 400*time.Millisecond || took > 460*time.Millisecond {
			t.Errorf("silent after %v", took)
		}
		time.Sleep(10 * time.Second)
		w.Resume(ip(2))
		check(t, finish(t.Context(), c))
		if time.Sleep(time.Second); l.Silent() || a.Link(b.Self()) != l {
			t.Error("the link did not recover")
		}
	})
}

func TestAskingAloneRevivesASilentLink(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		l := connect(t, w.node(1), w.node(2))
		w.partition(1, 2)
		c := start(t, l, echo(1, 1))
		eventually(t, "the link is silent", l.Silent)
		c.Cancel()
		time.Sleep(30 * time.Second)
		w.Heal()
		within(t, 300*time.Millisecond, "it recovers", func() bool { return !l.Silent() })
	})
}

// F19.
func TestRestartIsNoticedAtOnce(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b := w.node(1), w.node(2)
		l := connect(t, a, b)
		c := start(t, l, keep(1))
		time.Sleep(time.Second) // so that only pings are left to send
		b.Kill()
		cfg := w.config(2)
		cfg.ID = 22
		reborn := open(t, cfg)

		began := time.Now()
		wantError(t, finish(t.Context(), c), transport.ErrLost)
		if took := time.Since(began); took > 160*time.Millisecond {
			t.Errorf("noticed after %v", took)
		}
		wantError(t, roundTrip(t.Context(), a.Link(b.Self()), 1, 1), transport.ErrNotSent, transport.ErrWrongPeer)
		connect(t, a, reborn)
	})
}

// F8.
func TestPeerMoves(t *testing.T) {
	for _, itDials := range []bool{false, true} {
		simulate(t, func(t *testing.T, w world) {
			a, b := w.node(1), w.node(2)
			connect(t, a, b)
			b.Kill()
			cfg := w.config(3)
			cfg.ID = b.Self().ID
			moved := open(t, cfg)
			moved.SetGroup(testGroup)
			if itDials {
				connect(t, moved, a)
				connect(t, a, b) // even by its old address
			} else {
				within(t, time.Second, "it is reached", func() bool { return reaches(a, moved.Self()) })
			}
		})
	}
}

func TestDialFollowsTheOneMentionOfANewAddress(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b := w.node(1), w.node(2)
		old := wire.Peer{ID: b.Self().ID, Addr: ip(3) + ":7400"}
		a.Link(old)
		a.Link(b.Self())
		within(t, 500*time.Millisecond, "it is reached", func() bool { return reaches(a, old) })
	})
}

func TestFailedHandshakesFreeTheirPlaces(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b := w.node(1), w.node(2)
		for id := range wire.NodeID(transport.MaxHandshakes + 1) {
			l := a.Link(wire.Peer{ID: 100 + id, Addr: b.Self().Addr})
			wantError(t, roundTrip(t.Context(), l, 1, 1), transport.ErrWrongPeer)
		}
		connect(t, a, b)
	})
}
