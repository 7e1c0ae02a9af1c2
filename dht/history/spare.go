package history

// A mortality says whether a spare put has a lifetime. If it has, that may be over already.
type mortality uint8

const (
	immortal mortality = iota
	mortal
	mortalities
)

func mortalityOf(put *Op) mortality {
	if put.Lifetime != 0 {
		return mortal
	}
	return immortal
}

// spares counts the unknown writes that may yet happen, whatever value the key then has.
type spares struct {
	puts                [mortalities]struct{ always, ifAbsent, ifPresent int }
	deletes, increments int
}

// with returns s with the unknown write op added.
func (s spares) with(op *Op) spares {
	puts := &s.puts[mortalityOf(op)]
	switch {
	case op.Condition == IfVersion, op.Condition == IfValue, op.Kind == Lock:
	case op.Kind == Incr:
		s.increments++
	case op.Kind == Delete:
		s.deletes++
	case op.Condition == IfAbsent:
		puts.ifAbsent++
	case op.Condition == IfPresent:
		puts.ifPresent++
	default:
		puts.always++
	}
	return s
}

func (s spares) total() int {
	n := s.deletes + s.increments
	for _, puts := range s.puts {
		n += puts.always + puts.ifAbsent + puts.ifPresent
	}
	return n
}

// afterUnknown turns an unknown write to a register into a spare. Spares cannot be told apart, so
// a put becomes one only when its lifetime may be over. Until then it can only happen.
func (s state) afterUnknown(write *Op) []state {
	if expires := write.expires(); expires > s.clock {
		return only(s.overwritten(expires), s.meets(write) && s.unread == 0)
	}
	s.spare = s.spare.with(write)
	if (write.Condition == IfVersion || write.Condition == IfValue) && s.meets(write) {
		if write.Kind == Put {
			s.sparePutHere[mortalityOf(write)] = true
		} else {
			s.spareDeleteHere = true
		}
	}
	return []state{s}
}

// unseenChanges returns what expiry and spares can make of s, the thriftiest first. One change is
// as much as any one call can need.
func (s state) unseenChanges() []state {
	if s.unread > 0 {
		return nil
	}
	changes := only(s.emptied(), s.expires != 0 && s.expires <= s.clock)
	changes = append(changes, only(s.spendPut(immortal))...)
	changes = append(changes, only(s.spendDelete())...)
	if after, ok := s.spendPut(mortal); ok {
		changes = append(changes, after, after.emptied())
	}
	return changes
}

// spendPut lets a spare put happen, choosing the one that would be of least use later.
func (s state) spendPut(m mortality) (state, bool) {
	after := s.overwritten(0)
	if m == mortal {
		after.expires = s.clock
	}
	puts := &after.spare.puts[m]
	switch {
	case s.sparePutHere[m]:
	case !s.present && puts.ifAbsent > 0:
		puts.ifAbsent--
	case s.present && puts.ifPresent > 0:
		puts.ifPresent--
	default:
		puts.always--
	}
	return after, puts.always >= 0
}

// spendDelete is like spendPut.
func (s state) spendDelete() (state, bool) {
	after := s.emptied()
	if !s.spareDeleteHere {
		after.spare.deletes--
	}
	return after, after.spare.deletes >= 0
}
