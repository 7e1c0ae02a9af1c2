package lease

import (
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A trial is an accuser's tally of one version of a silent member's jury. Votes are asked for only
// once a majority would give them, so that one accuser's bad link costs a healthy member nothing.
type trial struct {
	began   time.Duration
	stances []stance // by juror
	casting bool
}

func (t *trial) count(atLeast stance) (n int) {
	for _, s := range t.stances {
		if s >= atLeast {
			n++
		}
	}
	return n
}

// HasVerdict reports whether m is known never to hold a lease again.
func (k *Keeper) HasVerdict(m protocol.Member) bool {
	if m.ID == k.env.Self.ID {
		return m.Incarnation < k.Self().Incarnation
	}
	return m.Incarnation <= k.judged[m.ID]
}

// tickTrials pursues each silent member that is in our records, on our jury, or has us on its own.
func (k *Keeper) tickTrials(now time.Duration) {
	period := k.env.Period
	k.trying = false
	for f := range k.files.All() {
		m := f.jury.Member
		juror := k.needed(f)
		// Keys wait for a verdict on a sharer. Any other only tidies juries, and can take its time.
		silence := k.peers.SilentFor(m.ID)
		urgent := silence > 0 && k.sharers.Has(m)
		switch {
		case m.ID == k.env.Self.ID:
		case f.jury.Version != 0 && (urgent || silence > period && (juror || k.jury.has(m.ID))):
			if f.trial == nil {
				f.trial, f.polled = &trial{began: now, stances: make([]stance, len(f.jury.Jurors))}, 0
			}
			pause := period / 2
			if urgent && now-f.trial.began < 2*period { // later, it is waiting for jurors to return
				pause, k.trying = period/15, true
			}
			if now-f.polled >= pause {
				k.pollJury(f)
			}
		default:
			f.trial = nil
			if juror && (now > f.grantedUntil-period/2 || f.awaited && k.leaving()) && now-f.polled >= period/2 {
				// It has stopped asking. Either it names a newer jury, or it becomes a suspect.
				f.polled = now
				k.send(m.Peer, &poll{jury: f.jury})
			}
		}
	}
}

func (k *Keeper) pollJury(f *file) {
	f.polled = k.env.Now()
	m := &poll{f.jury, f.trial.casting}
	for _, juror := range m.jury.Jurors {
		k.send(juror, m)
	}
	// If that jury has broken up, some other node may know of a newer one, or of the verdict.
	if others := k.peers.Candidates(); len(others) > 0 && f.trial != nil && f.polled-f.trial.began > 2*k.env.Period {
		k.send(others[k.env.Rand.IntN(len(others))], &poll{jury: m.jury})
	}
}

func (k *Keeper) onVote(from wire.Peer, m *vote) {
	f := k.learn(m.jury)
	if f == nil || f.trial == nil || m.jury.Version != f.jury.Version {
		return
	}
	t, juror := f.trial, protocol.IndexPeer(f.jury.Jurors, from.ID)
	if juror < 0 || t.stances[juror] == voted {
		return
	}
	t.stances[juror] = m.stance
	wasCasting := t.casting
	t.casting = t.count(would) >= f.jury.majority()
	switch {
	case t.count(voted) >= f.jury.majority():
		k.spread(f.jury.Member, f.jury.Jurors...)
		k.judge(f.jury.Member, true, false)
	case t.casting && !wasCasting:
		k.pollJury(f)
	}
}

// spread tells this node's audience, and some more nodes, of a verdict.
func (k *Keeper) spread(m protocol.Member, more ...wire.Peer) {
	for _, p := range protocol.AddPeers(k.audience(), more...) {
		if p.ID != k.env.Self.ID {
			k.send(p, &verdict{m})
		}
	}
}

// judge records a verdict. One that a node passed on itself is no cause for a warning.
func (k *Keeper) judge(m protocol.Member, failed, succeeded bool) {
	if k.HasVerdict(m) {
		return
	}
	if m.ID == k.env.Self.ID {
		if m.Is(k.Self()) && !k.retiring {
			k.env.Log.Warn().Msg("the ring passed a verdict on this node while it was out of reach: going on as a new incarnation")
			k.Reincarnate(nil)
		}
		return
	}
	if failed && k.files.Get(m.ID) != nil {
		k.env.Counters.Verdicts++
		k.env.Log.Warn().Stringer("peer", m.Peer).Uint64("incarnation", m.Incarnation).Msg("verdict: the node has lost its lease for good")
	}
	k.judged[m.ID] = m.Incarnation
	k.files.Delete(m.ID)
	k.env.Disk.Save(&verdict{m})
	k.events.Judged(m, succeeded)
}
