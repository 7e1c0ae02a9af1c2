package protocol

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// ErrSilent means that a node stopped answering, even to pings.
var ErrSilent = errors.New("the node does not answer")

// CheckAddr says what keeps addr from being a node's address, if anything does.
func CheckAddr(addr string) error {
	_, port, err := net.SplitHostPort(addr)
	if n, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || n == 0 || len(addr) > wire.MaxAddr {
		return fmt.Errorf("%q is not an address: want host:port, such as 127.0.0.1:7400 or [::1]:7400", addr)
	}
	return nil
}

// Incompatible reports whether err shows a node that no retry will make usable.
func Incompatible(err error) bool {
	return errors.Is(err, transport.ErrWrongSecret) || errors.Is(err, transport.ErrVersion)
}

// Ask makes a call, and gives up with ErrSilent as soon as the other end seems to be gone. The
// error wraps transport.ErrNotSent if the call certainly had no effect.
func Ask(ctx context.Context, link *transport.Link, req wire.Message, reply wire.Body) error {
	call, err := link.Start(ctx, req, reply)
	if err != nil {
		return err
	}
	for {
		if err := call.Wait(ctx); !errors.Is(err, transport.ErrPending) {
			return err
		}
		if link.Silent() {
			return Abandon(call, ErrSilent)
		}
	}
}

// Abandon cancels a call and returns cause, wrapped in transport.ErrNotSent if the call never left.
func Abandon(call *transport.Call, cause error) error {
	if call.Cancel() {
		return cause
	}
	return fmt.Errorf("%w: %w", transport.ErrNotSent, cause)
}
