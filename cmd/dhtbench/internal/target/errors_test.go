package target

import (
	"errors"
	"net/http"
	"testing"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/valkeytest"
	"github.com/ringlet-dht/ringlet/dht"
)

func TestRepliesThatLeaveAWriteInDoubt(t *testing.T) {
	for status, want := range map[int]error{
		http.StatusServiceUnavailable: dht.ErrUnavailable, http.StatusInsufficientStorage: dht.ErrFull, http.StatusUnauthorized: dht.ErrInvalid,
		http.StatusGatewayTimeout: dht.ErrUnknownOutcome, http.StatusBadGateway: dht.ErrUnknownOutcome,
	} {
		if err := statusError(status, nil, true); !errors.Is(err, want) {
			t.Errorf("status %d is %v, want %v", status, err, want)
		}
	}

	store, _, err := Redis(t.Context(), RedisConfig{Addr: valkeytest.Start(t).Addr, Timeout: dht.DefaultTimeout})
	if err != nil {
		t.Fatal(err)
	}
	r := store.(*redis)
	defer r.client.Close()
	for reply, want := range map[string]error{"TRYAGAIN later": dht.ErrUnavailable, "UNCERTAIN maybe": dht.ErrUnknownOutcome} {
		fail := r.client.B().Eval().Script("return redis.error_reply(ARGV[1])").Numkeys(0).Arg(reply).Build()
		if _, err := r.write(t.Context(), fail); !errors.Is(err, want) {
			t.Errorf("%s is %v, want %v", reply, err, want)
		}
	}
}
