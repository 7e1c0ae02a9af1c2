package main

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestCollectorFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	reaches := func(wanted func(percent uint64) bool) {
		t.Helper()
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); runtime.GC() {
			if metrics.Read(percent); wanted(percent[0].Value.Uint64()) {
				return
			}
		}
		t.Fatalf("GOGC stays at %d", percent[0].Value.Uint64())
	}
	tuneCollector()
	table := make([]byte, 320<<20)
	reaches(func(percent uint64) bool { return percent == 10 })
	runtime.KeepAlive(table)
	reaches(func(percent uint64) bool { return percent > 100 })
}
