package store_test

import (
	"fmt"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/dht/store"
)

// Hand an arc that wraps past zero from one table to another.
func Example() {
	giver, taker := store.New(), store.New()
	// Points normally come from ring.Hash.
	giver.Put(store.Entry{Point: 10, Key: []byte("apple"), Value: []byte("red")})
	giver.Put(store.Entry{Point: 20, Key: []byte("lime"), Value: []byte("green")})
	giver.Put(store.Entry{Point: 30, Key: []byte("plum"), Value: []byte("purple")})

	arc := ring.Arc{From: 25, To: 10}
	giver.Walk(arc, func(e store.Entry) bool {
		fmt.Printf("%s is %s\n", e.Key, e.Value)
		taker.Put(e)
		return true
	})
	if giver.Digest(arc) == taker.Digest(arc) {
		giver.DeleteFunc(arc, func(store.Entry) bool { return true })
	}
	fmt.Println(giver.Len(), "kept,", taker.Len(), "moved")
	// Output:
	// plum is purple
	// apple is red
	// 1 kept, 2 moved
}
