// Command compare measures ring.Table beside groupcache's consistenthash and
// buraksezer/consistent: the time of a lookup, the balance, and what moves when a member is added.
//
//	go run -C dht/ring/compare .
package main

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"time"
)

func main() {
	rounds := flag.Int("rounds", 9, "how often each is timed, in turn; the median counts")
	sample := flag.Int("keys", 200_000, "how many keys measure what moves")
	flag.Parse()
	fmt.Printf("%s %s/%s. Every library hashes with XXH3. Balance is exact; moves are counted over %d keys.\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, *sample)
	for _, members := range []int{10, 100, 1000} {
		report(members, measure(members, max(*rounds, 1), max(*sample, 1)))
	}
}

// A result is one contender's figures at one size.
type result struct {
	contender
	lookups lookups
	times   []float64 // nanoseconds a lookup, by round
	fullest float64   // the largest share of a member, over the mean
	strayed float64   // the fraction of keys that move between old members when one is added
}

func (r *result) time() float64 { return slices.Sorted(slices.Values(r.times))[len(r.times)/2] }

func measure(members, rounds, sample int) []*result {
	names := make([]string, members+1)
	for i := range names {
		names[i] = fmt.Sprintf("10.0.%d.%d:11211", i/250, i%250+1)
	}
	var results []*result
	for _, c := range contenders(members) {
		r := &result{contender: c, lookups: c.build(names[:members])}
		r.fullest = slices.Max(slices.Collect(maps.Values(r.lookups.shares()))) * float64(members)
		grown := c.build(names)
		for i := range sample {
			k := key(i)
			before, after := r.lookups.owner(k), grown.owner(k)
			if before != after && after != names[members] {
				r.strayed += 1 / float64(sample)
			}
		}
		results = append(results, r)
	}

	// Enough keys to reach all over each library's tables.
	keys := keys{text: make([]string, 1<<18), bytes: make([][]byte, 1<<18)}
	for i := range keys.text {
		keys.text[i], keys.bytes[i] = key(i), []byte(key(i))
	}
	runtime.GC()
	for range rounds {
		for _, r := range results {
			r.lookups.all(keys) // to warm the caches
			start := time.Now()
			r.lookups.all(keys)
			r.times = append(r.times, float64(time.Since(start))/float64(len(keys.text)))
		}
	}
	return results
}

func key(i int) string { return "user:" + strconv.Itoa(10_000_000_000+i) }

// report prints each peer beside the first of our settings that is as well balanced.
func report(members int, results []*result) {
	fmt.Printf("\n| %d members | ns a lookup | fullest / mean | moved between old | as even or better | times as fast |\n", members)
	fmt.Println("|---|---|---|---|---|---|")
	for _, r := range results {
		match := "| |"
		if !r.ours {
			match = "none | |"
			if i := slices.IndexFunc(results, func(o *result) bool { return o.ours && o.fullest <= r.fullest }); i >= 0 {
				match = fmt.Sprintf("%s | %.1f |", results[i].name, r.time()/results[i].time())
			}
		}
		fmt.Printf("| %-42s | %5.1f | %.5f | %5.2f %% | %s\n", r.name, r.time(), r.fullest, 100*r.strayed, match)
	}
}
