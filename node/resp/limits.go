package resp

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ringlet-dht/ringlet/dht"
)

// DefaultMaxConnections is how many clients a Server serves at once unless its Config says otherwise.
const DefaultMaxConnections = 16384

// MinBuffered is the least Config.MaxBuffered that has room for the largest value.
const MinBuffered = 64 << 20

const (
	defaultBuffered = 512 << 20
	defaultTimeout  = 30 * time.Second

	maxRefusals = 128 // connections past the limit that are being told so
	maxScans    = 8   // pages of SCAN and KEYS being fetched, and counts and flushes under way

	// maxTransfers bounds the bytes on their way to or from the ring, in batches of over smallLoan.
	maxTransfers = 24 << 20

	maxArguments = 1 << 20
	maxArgument  = dht.MaxValueSize
	maxMessage   = 64 << 20 // a command, or the reply of KEYS; less with a small budget
	maxInline    = 64 << 10
	maxClaim     = 512 << 20 // a longer argument is a protocol error, and not worth skipping
	maxName      = 256       // of a client or its library
	maxWildcards = 1024      // elements of a pattern, from its first wildcard on

	// Before authentication there is only AUTH or HELLO to send.
	maxStrangerArguments = 10
	maxStrangerCommand   = 16 << 10

	// allowance is what a connection may hold without a loan: once of input, once of values from
	// the ring, once of replies. So small commands are served when the budget is spent.
	allowance = 16 << 10
	// smallLoan is the most that is lent from the share of the budget that large ones cannot touch.
	smallLoan = 1 << 20

	readStep  = 64 << 10  // of a command, due within Config.Timeout
	writeStep = 256 << 10 // of replies, likewise

	patience     = 5 * time.Second // for a loan, or a turn to scan
	idleAfter    = time.Second     // without input, after which a connection gives up its buffer
	pollInterval = 50 * time.Millisecond
	lingerQuiet  = 200 * time.Millisecond
	lingerLimit  = 2 * time.Second
)

// A refusal is an error reply, prefix included.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errBusy         refusal = "TRYAGAIN this node's buffers for Redis clients are full"
	errLongArgument refusal = "ERR argument is too large: the limit is 16 MiB"
	errManyArgs     refusal = "ERR too many arguments: the limit is 1048576"
	errLongKey      refusal = "ERR key is too large: the limit is 64 KiB"
)

func tooLarge(what string, limit int) refusal {
	return refusef("ERR %s is too large: the limit is %d MiB", what, limit>>20)
}

// A budget lends bytes. A quarter is kept for small loans, so that clients with large values cannot
// starve the others.
type budget struct{ small, large *semaphore.Weighted }

func newBudget(total int64) budget {
	return budget{semaphore.NewWeighted(total / 4), semaphore.NewWeighted(total - total/4)}
}

// A loan is the right to hold some bytes. The zero loan needs no repaying.
type loan struct {
	from  *semaphore.Weighted
	bytes int64
}

func (b budget) quote(bytes int) loan {
	switch {
	case bytes <= allowance:
		return loan{}
	case bytes <= smallLoan:
		return loan{b.small, int64(bytes)}
	}
	return loan{b.large, int64(bytes)}
}

// try borrows what the caller can do without.
func (b budget) try(bytes int) (loan, bool) { return b.quote(bytes).take() }

// await borrows what the caller needs, or returns errBusy.
func (b budget) await(ctx context.Context, bytes int) (loan, error) { return b.quote(bytes).await(ctx) }

func (l loan) await(ctx context.Context) (loan, error) {
	if _, ok := l.take(); ok {
		return l, nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if l.from.Acquire(ctx, l.bytes) != nil {
		return loan{}, errBusy
	}
	return l, nil
}

func (l loan) take() (loan, bool) {
	if l.from != nil && !l.from.TryAcquire(l.bytes) {
		return loan{}, false
	}
	return l, true
}

// keep repays all but some bytes.
func (l *loan) keep(bytes int) {
	if spare := l.bytes - int64(bytes); spare > 0 {
		l.from.Release(spare)
		l.bytes -= spare
	}
}

func (l *loan) repay() {
	if l.from != nil {
		l.from.Release(l.bytes)
		*l = loan{}
	}
}
