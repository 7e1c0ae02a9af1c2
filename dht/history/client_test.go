package history_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func TestRandomCallsOnARing(t *testing.T) {
	const callers, calls = 8, 300
	client := nodetest.Start(t, 3).Client()
	r := history.NewRecorder()
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() {
			rng := rand.New(rand.NewPCG(uint64(caller), 0))
			for range calls {
				if op, err := r.Random(t.Context(), client, rng, caller, fmt.Sprint(rng.IntN(4))); err != nil {
					t.Errorf("%v: %v", op, err)
					return
				}
			}
		})
	}
	group.Wait()
	if result := r.Check(time.Minute); result.Err() != nil || r.Counts() != (history.Counts{Known: callers * calls}) {
		t.Fatal(result.Err(), r.Counts(), result.Ops())
	}

	if _, err := client.Put(t.Context(), "0", []byte("not recorded")); err != nil {
		t.Fatal(err)
	}
	op, err := r.Do(t.Context(), client, history.Op{Key: "0", Kind: history.Get})
	if result := r.Check(time.Minute); err != nil || result.Verdict != history.NotLinearizable {
		t.Errorf("%v (%v) is %v", op, err, result.Verdict)
	}
}

func TestOutcomeOf(t *testing.T) {
	for err, want := range map[error]history.Outcome{
		dht.ErrNotFound: history.NotFound, dht.ErrConflict: history.Conflict, dht.ErrUnknownOutcome: history.Unknown,
		dht.ErrUnavailable: history.Dropped, dht.ErrClosed: history.Dropped,
	} {
		if got := history.OutcomeOf(fmt.Errorf("wrapped: %w", err)); got != want {
			t.Errorf("%v is outcome %d, want %d", err, got, want)
		}
	}
}
