package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneCollector lets the heap grow between collections by about 32 MiB or a tenth, whichever is
// more. The table has no pointers and costs nothing to mark, so Go's default would double a large
// one for no gain, and collect a small one all the time.
func tuneCollector() {
	const headroom, smallestHeap, leastPercent = 32 << 20, 4 << 20, 10
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(100*headroom/max(live[0].Value.Uint64(), smallestHeap), leastPercent)))
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneCollector() }, struct{}{}) // after the next collection
}
