package transport

// A callTable holds a link's outstanding calls. IDs rise in the order in which calls are queued.
type callTable struct {
	slots     []*Call
	free      []uint16
	sequence  uint64
	ticks     uint64
	heldBytes int
}

func (t *callTable) len() int { return len(t.slots) - len(t.free) }

func (t *callTable) add(c *Call) {
	slot := len(t.slots)
	if n := len(t.free); n > 0 {
		slot, t.free = int(t.free[n-1]), t.free[:n-1]
		t.slots[slot] = c
	} else {
		t.slots = append(t.slots, c)
	}
	t.sequence++
	c.id, c.born = t.sequence<<slotBits|uint64(slot), t.ticks
}

// take removes the call with that ID, or returns nil if it has ended.
func (t *callTable) take(id uint64) *Call {
	slot := int(id % MaxCalls)
	if slot >= len(t.slots) || t.slots[slot] == nil || t.slots[slot].id != id {
		return nil
	}
	c := t.slots[slot]
	t.slots[slot] = nil
	t.free = append(t.free, uint16(slot))
	t.heldBytes -= len(c.held)
	return c
}

func (t *callTable) all(yield func(*Call) bool) {
	for _, c := range t.slots {
		if c != nil && !yield(c) {
			return
		}
	}
}

// claim gives its caller the sole right to end a call, or returns nil if somebody else has it.
func (l *Link) claim(id uint64) *Call {
	l.mu.Lock()
	c := l.calls.take(id)
	l.mu.Unlock()
	l.room.notify()
	return c
}

// finish ends a call that is in the table. It needs l.mu.
func (l *Link) finish(c *Call, err error) { l.calls.take(c.id).end(err) }

// remindCallers wakes the callers whose calls are a whole tick old, and counts all the calls.
func (l *Link) remindCallers() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.calls.all {
		if c.born < l.calls.ticks {
			c.state.Store(overdue)
			poke(c.wake)
		}
	}
	l.calls.ticks++
	return l.calls.len()
}
