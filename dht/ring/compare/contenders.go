package main

import (
	"fmt"
	"log"
	"maps"
	"runtime"
	"slices"

	"github.com/buraksezer/consistent"
	"github.com/golang/groupcache/consistenthash"
	"github.com/zeebo/xxh3"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// A contender is a library with some settings.
type contender struct {
	name  string
	ours  bool
	build func(members []string) lookups
}

// keys has the same keys in both forms, so that no library pays for a conversion.
type keys struct {
	text  []string
	bytes [][]byte
}

type lookups struct {
	owner  func(key string) string
	shares func() map[string]float64 // of all hash values, by member
	all    func(keys)                // the timed loop, which calls the library directly
}

// contenders has each peer from its fastest settings to its most even.
func contenders(members int) []contender {
	all := []contender{
		table("Table"),
		table("Table, 2^20 slots", ring.Slots(1<<20)),
		table("Table, Even", ring.Even()),
		groupcache(50), // as groupcache itself has it
		groupcache(1000),
	}
	for _, partitions := range []int{consistent.DefaultPartitionCount, 7919, 65537} {
		if partitions > members {
			all = append(all, partitioned(partitions, consistent.DefaultLoad), partitioned(partitions, 1))
		}
	}
	return all
}

func table(name string, options ...ring.TableOption) contender {
	return contender{name, true, func(members []string) lookups {
		t, err := ring.NewTable(ring.Members(members...), options...)
		if err != nil {
			log.Fatal(err)
		}
		return lookups{t.Owner, t.Shares, func(k keys) {
			sum := 0
			for _, key := range k.text {
				sum += len(t.Owner(key))
			}
			runtime.KeepAlive(sum)
		}}
	}}
}

func groupcache(replicas int) contender {
	return contender{fmt.Sprintf("groupcache, %d replicas", replicas), false, func(members []string) lookups {
		m := consistenthash.New(replicas, func(b []byte) uint32 { return uint32(xxh3.Hash(b)) })
		m.Add(members...)
		return lookups{m.Get, func() map[string]float64 { return groupcacheShares(replicas, members) }, func(k keys) {
			sum := 0
			for _, key := range k.text {
				sum += len(m.Get(key))
			}
			runtime.KeepAlive(sum)
		}}
	}}
}

// groupcacheShares learns the points of a ring by watching what it hashes.
func groupcacheShares(replicas int, members []string) map[string]float64 {
	hashed := 0
	owners := map[uint32]string{}
	m := consistenthash.New(replicas, func(b []byte) uint32 {
		point := uint32(xxh3.Hash(b))
		owners[point] = members[hashed/replicas]
		hashed++
		return point
	})
	m.Add(members...)
	points, shares := slices.Sorted(maps.Keys(owners)), map[string]float64{}
	for i, point := range points {
		shares[owners[point]] += float64(point-points[(i+len(points)-1)%len(points)]) / (1 << 32)
	}
	return shares
}

type member string

func (m member) String() string { return string(m) }

type hasher struct{}

func (hasher) Sum64(b []byte) uint64 { return xxh3.Hash(b) }

func partitioned(partitions int, load float64) contender {
	return contender{fmt.Sprintf("buraksezer, %d partitions, load %v", partitions, load), false, func(names []string) lookups {
		var members []consistent.Member
		for _, name := range names {
			members = append(members, member(name))
		}
		c := consistent.New(members, consistent.Config{Hasher: hasher{}, PartitionCount: partitions, Load: load})
		owner := func(key string) string { return c.LocateKey([]byte(key)).String() }
		shares := func() map[string]float64 {
			loads := c.LoadDistribution()
			for name := range loads {
				loads[name] /= float64(partitions)
			}
			return loads
		}
		return lookups{owner, shares, func(k keys) {
			for _, key := range k.bytes {
				runtime.KeepAlive(c.LocateKey(key))
			}
		}}
	}}
}
