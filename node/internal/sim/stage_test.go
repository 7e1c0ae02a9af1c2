package sim

import (
	"testing"

	"github.com/ringlet-dht/ringlet/dht/history"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// newStagingStory has three holders, to which every put's value goes ahead.
func newStagingStory(t *testing.T) (s *story, primary *machine) {
	s = &story{world: newWorld(1, 3, nil), t: t}
	s.largeValue = 1
	s.begin(100, 200, 300)
	s.put(s.machines[0])
	return s, s.machines[0]
}

func (s *story) start(op history.Op, at *machine) *call {
	op.Key = string(s.key.key)
	return s.callers.begin(op, s.key, 0, at, func() {})
}

func (s *story) expect(c *call, want history.Outcome) {
	s.t.Helper()
	if s.runUntil(period/2, func() bool { return c.ended }); !c.ended || c.op.Outcome != want {
		s.t.Fatalf("%v: ended %v, want outcome %v; violation: %v", c.op, c.ended, want, s.fault)
	}
}

func onBulkLane(p *packet) bool { return p.lane == wire.Bulk }

// count has the network count the messages of a type from now on.
func (s *story) count(messageType string, lose func(*packet) bool) *int {
	n := new(int)
	s.filter(never, func(p *packet) bool {
		if p.is(messageType) {
			*n++
		}
		return lose(p)
	})
	return n
}

func TestOtherWritesPassALargeValue(t *testing.T) {
	s, primary := newStagingStory(t)
	s.filter(onBulkLane, never)
	large := s.start(history.Op{Kind: history.Put}, primary)
	s.runFor(period / 10)
	s.expect(s.start(history.Op{Kind: history.Delete}, primary), history.OK)
	s.expect(s.start(history.Op{Kind: history.Get}, primary), history.NotFound)

	runs := s.count("*stream.Run", never)
	s.release()
	if s.expect(large, history.OK); *runs > 0 {
		t.Errorf("the value was sent again, %d times", *runs)
	}
	s.end()
}

func TestALostValueIsSentWithItsWrite(t *testing.T) {
	s, primary := newStagingStory(t)
	lost := false
	runs := s.count("*stream.Run", func(p *packet) bool {
		first := onBulkLane(p) && !lost
		lost = lost || first
		return first
	})
	large := s.start(history.Op{Kind: history.Put}, primary)
	s.runFor(period / 4)
	if s.expect(large, history.OK); *runs != 1 {
		t.Errorf("the value was sent again %d times, want once", *runs)
	}
	s.end()
}

func TestAConditionIsCheckedOnceTheValueHasArrived(t *testing.T) {
	s, primary := newStagingStory(t)
	s.expect(s.start(history.Op{Kind: history.Delete}, primary), history.OK)
	s.filter(onBulkLane, never)
	absent := history.Op{Kind: history.Put, Condition: history.IfAbsent}
	first := s.start(absent, primary)
	s.runFor(period / 20)
	second := s.start(absent, primary)
	s.runFor(period / 20)

	discards := s.count("*stream.Discard", never)
	s.release()
	s.expect(first, history.OK)
	if s.expect(second, history.Conflict); *discards != 2 {
		t.Errorf("%d of two backups were told to drop the refused value", *discards)
	}
	s.end()
}

func TestALargeValueDoesNotWaitForADeadBackup(t *testing.T) {
	s, primary := newStagingStory(t)
	dead := s.machines[2]
	s.filter(never, func(p *packet) bool { return p.from == dead || p.to == dead })
	large := s.start(history.Op{Kind: history.Put}, primary)
	s.runFor(period)
	s.expect(large, history.OK)
	s.end()
}

// outcomes counts the replies to calls that the history does not record.
type outcomes map[protocol.Outcome]int

func (o outcomes) Reply(_ uint64, body wire.Body) { o[body.(*protocol.Reply).Outcome]++ }

// putAtOnce starts puts of values with so many MiB, on a key that the primary serves.
func (s *story) putAtOnce(primary *machine, sizes ...int) outcomes {
	key, ended := []byte("large"), outcomes{}
	for !primary.core.Serving(ring.Hash(key)) {
		key = append(key, '+')
	}
	for _, size := range sizes {
		primary.serve(&protocol.Request{Op: protocol.Put, Key: key, Value: make([]byte, size<<20)}, protocol.Caller{Via: ended})
	}
	return ended
}

func TestValuesCrossOnceWhileOthersWaitForRoom(t *testing.T) {
	s, primary := newStagingStory(t)
	runs := s.count("*stream.Run", never)
	ended := s.putAtOnce(primary, 1, 15, 15, 16, 1, 1)
	if s.runFor(period); ended[protocol.Done] != 6 || *runs > 0 {
		t.Errorf("outcomes %v, and %d values were sent again", ended, *runs)
	}
}

func TestAValueThatNeverArrivesGivesUpItsRoom(t *testing.T) {
	s, primary := newStagingStory(t)
	s.filter(onBulkLane, never)
	ended := s.putAtOnce(primary, 1)
	s.runFor(5 * period)
	if ordered, released := primary.core.WrittenBytes(); ended[protocol.Elsewhere] != 1 || released < ordered {
		t.Errorf("outcomes %v, with %d bytes still in flight", ended, ordered-released)
	}
	discards := s.count("*stream.Discard", never)
	s.release()
	if s.runFor(period / 10); *discards != 2 {
		t.Errorf("%d of two backups were told to drop the late value", *discards)
	}
}
