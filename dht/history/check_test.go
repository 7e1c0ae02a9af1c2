package history

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func put(value Value, version uint64) Op { return Op{Kind: Put, Value: value, Version: version} }
func get(value Value, version uint64) Op { return Op{Kind: Get, Value: value, Version: version} }
func miss() Op                           { return Op{Kind: Get, Outcome: NotFound} }
func del() Op                            { return Op{Kind: Delete} }

func (op Op) ends(outcome Outcome) Op     { op.Outcome = outcome; return op }
func (op Op) ifAbsent() Op                { op.Condition = IfAbsent; return op }
func (op Op) ifVersion(version uint64) Op { op.Condition, op.Expect = IfVersion, version; return op }

func (op Op) ifPresent() Op          { op.Condition = IfPresent; return op }
func (op Op) ifValue(value Value) Op { op.Condition, op.Expect = IfValue, uint64(value); return op }

// lasting gives a put the lifetime that lets its value expire so many calls later.
func (op Op) lasting(calls time.Duration) Op { op.Lifetime = calls * turn; return op }

func incr(sum Value) Op    { return Op{Kind: Incr, Value: sum} }
func count(sum Value) Op   { return Op{Kind: Count, Value: sum} }
func lock(token uint64) Op { return Op{Kind: Lock, Version: token} }
func hold(token uint64) Op { return Op{Kind: Hold, Version: token} }

// turn is the time from the start of one call to the start of the next.
const turn = 10 * time.Millisecond

// slowly makes a call overlap all that follow.
func (op Op) slowly() Op { op.Return = time.Hour; return op }

// inTurn records calls on one key, one after the other.
func inTurn(ops ...Op) *Recorder {
	r := NewRecorder()
	for i, op := range ops {
		op.Key, op.Call = "k", time.Duration(i)*turn
		op.Return = max(op.Return, op.Call+turn/2)
		r.Record(op)
	}
	return r
}

func TestAccepts(t *testing.T) {
	for name, ops := range map[string][]Op{
		"nothing":                    {},
		"a key's life":               {miss(), put(1, 1), get(1, 1), del(), miss(), del().ends(NotFound), put(2, 5)},
		"no versions":                {put(1, 0), get(1, 0), put(2, 0), get(2, 0)},
		"old, then new, during put":  {put(1, 1), put(2, 2).slowly(), get(1, 1), get(2, 2)},
		"conditions":                 {put(1, 1).ifAbsent(), put(2, 0).ifAbsent().ends(Conflict), put(3, 2).ifVersion(1), del().ifVersion(1).ends(Conflict), del().ifVersion(2)},
		"unknown put never happens":  {put(1, 1), put(2, 0).ends(Unknown), get(1, 1)},
		"unknown put happens late":   {put(1, 0).ends(Unknown), put(2, 1), get(2, 1), get(1, 2)},
		"unknown put, never read":    {put(1, 0).ends(Unknown), miss(), del()},
		"unknown delete comes late":  {del().ends(Unknown), put(1, 1), get(1, 1), miss()},
		"unknown causes a conflict":  {put(1, 1), put(2, 0).ifVersion(1).ends(Unknown), del().ifVersion(1).ends(Conflict)},
		"failed gets say nothing":    {put(1, 1), get(0, 0).ends(Unknown), get(0, 0).ends(Dropped)},
		"either unknown may explain": {put(1, 1), put(2, 0).ends(Unknown), del().ends(Unknown), del().ifVersion(1).ends(Conflict), miss(), del()},
		"value conditions":           {put(1, 0).ifPresent().ends(Conflict), put(2, 0), put(3, 0).ifValue(2), del().ifValue(2).ends(Conflict), put(4, 0).ifPresent(), del().ifValue(4)},
		"expiry":                     {put(1, 1).lasting(2), get(1, 1), miss(), put(2, 2).ifAbsent()},
		"late expiry":                {put(1, 1).lasting(1), get(1, 1), get(1, 1), put(2, 2).ifAbsent()},
		"unknown put expires":        {put(1, 1), put(2, 0).lasting(2).ends(Unknown), get(1, 1), miss()},
		"counter":                    {count(0).ends(NotFound), incr(1), incr(3).slowly(), incr(2), count(3)},
		"unknown incr comes late":    {incr(0).ends(Unknown), incr(1), count(1), incr(3)},
		"lock":                       {lock(4), lock(0).ends(Conflict), hold(4), lock(0).ends(Unknown), lock(9), hold(9)},
		"lock is awaited":            {lock(4), lock(9).slowly(), hold(4)},
	} {
		if err := inTurn(ops...).Check(time.Minute).Err(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRejects(t *testing.T) {
	for name, ops := range map[string][]Op{
		"stale read":                   {put(1, 1), put(2, 2), get(1, 1)},
		"stale read without versions":  {put(1, 0), put(2, 0), get(1, 0)},
		"new, then old, during put":    {put(1, 1), put(2, 2).slowly(), get(2, 2), get(1, 1)},
		"lost write":                   {put(1, 1), miss()},
		"resurrected delete":           {put(1, 1), del(), get(1, 1)},
		"falling version":              {put(1, 2), put(2, 1)},
		"version repeats after delete": {put(1, 1), del(), put(2, 1)},
		"falling version of unknown":   {put(1, 5), put(2, 0).ends(Unknown), get(2, 4)},
		"value changes version":        {put(1, 1), get(1, 2)},
		"garbage":                      {put(1, 0), get(Garbage, 0)},
		"dropped put happens":          {put(1, 0).ends(Dropped), get(1, 1)},
		"two winners if absent":        {put(1, 1).ifAbsent().slowly(), put(2, 2).ifAbsent()},
		"two winners if version":       {put(1, 1), put(2, 2).ifVersion(1).slowly(), put(3, 3).ifVersion(1)},
		"conflict without cause":       {put(1, 1), put(2, 0).ifVersion(1).ends(Conflict)},
		"unknown put happens twice":    {put(1, 0).ends(Unknown), get(1, 0), put(2, 0), get(1, 0)},
		"unknown delete happens twice": {del().ends(Unknown), put(1, 1), miss(), put(2, 2), miss()},
		"unknown put before its call":  {get(1, 1), put(1, 0).ends(Unknown)},
		"unknown ignores condition":    {put(1, 1), del().ifVersion(1).ends(Unknown), put(2, 2), miss()},
		"two winners if value":         {put(1, 0), put(2, 0).ifValue(1).slowly(), put(3, 0).ifValue(1)},
		"deletes another value":        {put(1, 0), put(2, 0), del().ifValue(1)},
		"if present, though absent":    {put(1, 0).ifPresent()},
		"early expiry":                 {put(1, 1).lasting(3), get(1, 1), miss()},
		"early expiry lets a put in":   {put(1, 1).lasting(2), put(2, 2).ifAbsent()},
		"expired value comes back":     {put(1, 1).lasting(1), miss(), get(1, 1)},
		"lifetime outlives its value":  {put(1, 1).lasting(1), put(2, 2), miss()},
		"unknown put expires early":    {put(1, 1), put(2, 0).lasting(2).ends(Unknown), miss()},
		"lost incr":                    {incr(1), incr(2), count(1)},
		"two incrs, one sum":           {incr(1).slowly(), incr(1)},
		"incr happens twice":           {incr(1), incr(3)},
		"unknown incr happens twice":   {incr(0).ends(Unknown), count(2)},
		"dropped incr happens":         {incr(0).ends(Dropped), count(1)},
		"counter vanishes":             {incr(1), count(0).ends(NotFound)},
		"falling token":                {lock(9), lock(4)},
		"one token twice":              {lock(4).slowly(), lock(4)},
		"two holders":                  {lock(4), lock(9), hold(4)},
	} {
		if got := inTurn(ops...).Check(time.Minute); got.Verdict != NotLinearizable || got.Key != "k" || got.Err() == nil {
			t.Errorf("%s: %v on key %q", name, got.Verdict, got.Key)
		}
	}
}

func TestUndecidedIsNoPass(t *testing.T) {
	if got := inTurn(put(1, 1)).Check(0); got.Verdict != Undecided || got.Err() == nil {
		t.Errorf("with no time: %v", got.Verdict)
	}
	var ops []Op
	for range 60 {
		ops = append(ops, miss().slowly())
	}
	if got := inTurn(append(ops, get(1, 1).slowly())...).Check(50 * time.Millisecond); got.Verdict != Undecided {
		t.Errorf("with 2^60 orders: %v", got.Verdict)
	}
}

func TestLongHistoryWithManyUnknowns(t *testing.T) {
	var ops []Op
	for i := uint64(1); i <= 20_000; i++ {
		ops = append(ops, put(Value(2*i), i), put(Value(2*i+1), 0).ends(Unknown), del().ends(Unknown), get(Value(2*i), i), miss())
	}
	if err := inTurn(ops...).Check(time.Minute).Err(); err != nil {
		t.Error(err)
	}
	got := inTurn(append(ops, get(2, 1))...).Check(time.Minute)
	if got.Verdict != NotLinearizable || len(got.Ops()) > 2*pieceLength {
		t.Errorf("a stale read at the end: %v, shown in %d calls", got.Verdict, len(got.Ops()))
	}
}

func TestPicture(t *testing.T) {
	path := filepath.Join(t.TempDir(), "picture.html")
	if err := inTurn(put(1, 1)).Check(time.Minute).WritePicture(path); err == nil {
		t.Error("drew a history that passed")
	}
	if err := inTurn(put(1, 1), put(2, 2), get(1, 1)).Check(time.Minute).WritePicture(path); err != nil {
		t.Fatal(err)
	}
	if page, err := os.ReadFile(path); err != nil || !strings.Contains(string(page), "get: #1 v1") {
		t.Errorf("the picture lacks the stale read (%v)", err)
	}
}
