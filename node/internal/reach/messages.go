package reach

import "github.com/ringlet-dht/ringlet/transport/wire"

const (
	kindPing = wire.ReachKinds + iota
	kindPong
	kindRelay
)

// NewMessage returns an empty message of one of this package's kinds, or nil.
func NewMessage(kind wire.Kind) wire.Message {
	switch kind {
	case kindPing:
		return new(Ping)
	case kindPong:
		return new(Pong)
	case kindRelay:
		return new(Relay)
	}
	return nil
}

// A Ping asks for a Pong, back the way that it came.
type Ping struct{}

// Kind implements wire.Message.
func (*Ping) Kind() wire.Kind { return kindPing }

// Code implements wire.Body.
func (*Ping) Code(*wire.Codec) {}

// A Pong shows that a way works in both directions.
type Pong struct{}

// Kind implements wire.Message.
func (*Pong) Kind() wire.Kind { return kindPong }

// Code implements wire.Body.
func (*Pong) Code(*wire.Codec) {}

// A Relay carries another message by way of a third node.
type Relay struct {
	From, To wire.Peer
	Lane     wire.Lane
	Inner    wire.Kind
	Body     []byte
}

// Kind implements wire.Message.
func (*Relay) Kind() wire.Kind { return kindRelay }

// Code implements wire.Body.
func (m *Relay) Code(c *wire.Codec) {
	m.From.Code(c)
	m.To.Code(c)
	wire.Uint(c, &m.Lane)
	wire.Uint(c, &m.Inner)
	c.Require(m.Lane <= wire.Bulk && m.Inner != kindRelay, "unknown lane, or a relay in a relay")
	c.Bytes(&m.Body, wire.MaxFrame)
}
