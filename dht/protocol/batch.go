package protocol

import "github.com/ringlet-dht/ringlet/transport/wire"

// A batch is a Request whose Value is other requests, encoded one after another: a WriteBatch if
// any of them may write, and otherwise a ReadBatch. The Value of its Reply is a BatchResult for each
// request that came to a final outcome, in any order.
//
// A node starts the requests in order. One that it cannot start at once it leaves out, with all later
// ones on the same key; the client sends those again, alone.

// Limits on a batch.
const (
	MaxBatch      = 1024    // requests
	MaxBatchBytes = 1 << 20 // of keys and values, each way
)

// Batchable reports whether the operation may be in a batch.
func (op Op) Batchable() bool { return op <= Stat || op.Writes() && op != WriteBatch }

// A BatchResult answers one request of a batch.
type BatchResult struct {
	Index uint16
	Reply Reply // without a Route
}

// Code implements wire.Body. Decoding does not copy the value.
func (r *BatchResult) Code(c *wire.Codec) {
	wire.Uint(c, &r.Index)
	r.Reply.codeSharing(c)
}
