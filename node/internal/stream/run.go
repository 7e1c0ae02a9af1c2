package stream

import "github.com/ringlet-dht/ringlet/transport/wire"

// maxRun is the most bytes that are gathered in a Run. An op that is longer makes one by itself.
const maxRun = 16 << 10

// A Run is ops of one kind that follow each other in a stream, as one message. That spares each of
// them the whole way through the transport, at both ends. Its Header is that of the first.
type Run struct {
	Header
	Ops  []byte // encoded, one after another
	kind wire.Kind
}

// Kind implements wire.Message.
func (m *Run) Kind() wire.Kind { return m.kind }

// Code implements wire.Body.
func (m *Run) Code(c *wire.Codec) {
	m.Header.Code(c)
	c.Bytes(&m.Ops, wire.MaxFrame)
}

// Gather is Send for an op that is already encoded, and that travels in a Run of the given kind.
// It leaves with Dispatch at the latest.
func (o *Out) Gather(kind wire.Kind, op []byte, w Waiter) {
	if o.broken {
		return
	}
	if len(op) > maxRun {
		o.Send(&Run{Ops: op, kind: kind}, w)
		return
	}
	if o.run.kind != kind || len(o.run.Ops)+len(op) > maxRun {
		o.sendRun()
	}
	if header := o.next(w); len(o.run.Ops) == 0 {
		o.run.Header, o.run.kind = header, kind
		o.streams.gathering = append(o.streams.gathering, o)
	}
	o.run.Ops = append(o.run.Ops, op...)
}

func (o *Out) sendRun() {
	if len(o.run.Ops) > 0 && !o.broken {
		o.streams.env.Net.Send(o.Peer, wire.Data, &o.run)
		o.run.Ops = o.run.Ops[:0]
	}
}

// Dispatch sends the ops that have been gathered.
func (s *Streams) Dispatch() {
	for i, out := range s.gathering {
		out.sendRun()
		s.gathering[i] = nil
	}
	s.gathering = s.gathering[:0]
}
