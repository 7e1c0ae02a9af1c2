package lease

import (
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	kindAsk = wire.LeaseKinds + iota
	kindGrant
	kindAnnounce
	kindNoted
	kindPoll
	kindVote
	kindVerdict
	kindOwnEntry
	kindFileEntry
)

// NewMessage returns an empty message or disk entry of one of this package's kinds, or nil.
func NewMessage(kind wire.Kind) wire.Message {
	switch kind {
	case kindAsk:
		return new(ask)
	case kindGrant:
		return new(grant)
	case kindAnnounce:
		return new(announce)
	case kindNoted:
		return new(noted)
	case kindPoll:
		return new(poll)
	case kindVote:
		return new(vote)
	case kindVerdict:
		return new(verdict)
	case kindOwnEntry:
		return new(ownEntry)
	case kindFileEntry:
		return new(fileEntry)
	}
	return nil
}

// A Jury is the nodes, the member's own among them, of which a majority gives a member its lease
// or passes a verdict on it. Version zero is a jury that is not known.
type Jury struct {
	Member  protocol.Member
	Version uint64
	Jurors  []wire.Peer
}

// Code implements wire.Body.
func (j *Jury) Code(c *wire.Codec) {
	j.Member.Code(c)
	wire.Uint(c, &j.Version)
	protocol.CodePeers(&j.Jurors, c)
}

func (j *Jury) has(id wire.NodeID) bool { return protocol.IndexPeer(j.Jurors, id) >= 0 }

func (j *Jury) majority() int { return len(j.Jurors)/2 + 1 }

// ask is a member's request to a juror for a grant.
type ask struct{ incarnation, version, round uint64 }

func (*ask) Kind() wire.Kind { return kindAsk }

func (m *ask) Code(c *wire.Codec) {
	wire.Uint(c, &m.incarnation)
	wire.Uint(c, &m.version)
	wire.Uint(c, &m.round)
}

// grant answers an ask. It grants only if the juror never voted on that version or a later one.
type grant struct {
	ask
	voted            uint64
	jurorIncarnation uint64
	jurorIntent      Intent
}

func (*grant) Kind() wire.Kind { return kindGrant }

func (m *grant) Code(c *wire.Codec) {
	m.ask.Code(c)
	wire.Uint(c, &m.voted)
	wire.Uint(c, &m.jurorIncarnation)
	wire.Uint(c, &m.jurorIntent)
}

// announce tells jurors, old and new, and those who share a record with the sender, of its jury.
type announce struct {
	jury      Jury
	intent    Intent
	awaitsYou bool // the receiver is on the old jury of a change that is not complete, or may be on the next
}

func (*announce) Kind() wire.Kind { return kindAnnounce }

func (m *announce) Code(c *wire.Codec) {
	m.jury.Code(c)
	wire.Uint(c, &m.intent)
	c.Bool(&m.awaitsYou)
}

// noted says that an announcement is on disk. From an old juror that never voted on the old
// version, it accepts the change.
type noted struct{ incarnation, version, voted uint64 }

func (*noted) Kind() wire.Kind { return kindNoted }

func (m *noted) Code(c *wire.Codec) {
	wire.Uint(c, &m.incarnation)
	wire.Uint(c, &m.version)
	wire.Uint(c, &m.voted)
}

// poll asks a juror whether it would vote against a member or, with cast, to do so.
type poll struct {
	jury Jury
	cast bool
}

func (*poll) Kind() wire.Kind { return kindPoll }

func (m *poll) Code(c *wire.Codec) {
	m.jury.Code(c)
	c.Bool(&m.cast)
}

type stance uint8

const (
	wouldNot stance = iota
	would
	voted
)

// vote answers a poll with the newest jury that the juror knows, and its stance on that one.
type vote struct {
	jury   Jury
	stance stance
}

func (*vote) Kind() wire.Kind { return kindVote }

func (m *vote) Code(c *wire.Codec) {
	m.jury.Code(c)
	wire.Uint(c, &m.stance)
	c.Require(m.stance <= voted, "unknown stance")
}

// verdict says that a member will never hold a lease again. It is a disk entry too.
type verdict struct{ member protocol.Member }

func (*verdict) Kind() wire.Kind { return kindVerdict }

func (m *verdict) Code(c *wire.Codec) { m.member.Code(c) }

// Judges returns the member on which a message or disk entry is a verdict, if it is one.
func Judges(m wire.Message) (protocol.Member, bool) {
	if v, ok := m.(*verdict); ok {
		return v.member, true
	}
	return protocol.Member{}, false
}

// ownEntry is this node's incarnation and jury on disk, with the jury that must accept the change.
type ownEntry struct{ jury, old Jury }

func (*ownEntry) Kind() wire.Kind { return kindOwnEntry }

func (e *ownEntry) Code(c *wire.Codec) {
	e.jury.Code(c)
	e.old.Code(c)
}

// fileEntry is what a node must not forget about a member.
type fileEntry struct {
	jury  Jury   // the newest known
	voted uint64 // the highest version that this node voted on
}

func (*fileEntry) Kind() wire.Kind { return kindFileEntry }

func (e *fileEntry) Code(c *wire.Codec) {
	e.jury.Code(c)
	wire.Uint(c, &e.voted)
}
