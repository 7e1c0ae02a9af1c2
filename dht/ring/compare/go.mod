// A module of its own, which keeps the other libraries out of Ringlet's.
module github.com/ringlet-dht/ringlet/dht/ring/compare

go 1.26.0

replace github.com/ringlet-dht/ringlet => ../../..

require (
	github.com/buraksezer/consistent v1.1.0
	github.com/golang/groupcache v0.0.0-20241129210726-2c02b8208cf8
	github.com/ringlet-dht/ringlet v0.0.0
	github.com/zeebo/xxh3 v1.1.0
)

require (
	github.com/klauspost/cpuid/v2 v2.2.10 // indirect
	golang.org/x/sys v0.50.0 // indirect
)
