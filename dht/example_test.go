package dht_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
)

func ExampleDial() {
	ctx := context.Background()
	// A ring to dial. Usually its nodes are dhtnode processes.
	n, err := node.Start(ctx, node.Config{Listen: "127.0.0.1:0", Memory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer n.Kill()

	c, err := dht.Dial(ctx, dht.Config{Seeds: []string{n.Addr()}})
	if err != nil {
		log.Fatal(err)
	}
	version, err := c.Put(ctx, "leader", []byte("ada"), dht.IfAbsent())
	if err != nil {
		log.Fatal(err)
	}
	_, err = c.Put(ctx, "leader", []byte("bob"), dht.IfAbsent())
	fmt.Println("bob is refused:", errors.Is(err, dht.ErrConflict))

	item, err := c.Get(ctx, "leader")
	fmt.Println(string(item.Value), item.Version == version, err)
	fmt.Println(c.Close())
	// Output:
	// bob is refused: true
	// ada true <nil>
	// <nil>
}
