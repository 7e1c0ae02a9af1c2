package node_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ringlet-dht/ringlet/node"
)

func ExampleStart() {
	ctx := context.Background()
	first, err := node.Start(ctx, node.Config{Listen: "127.0.0.1:0", Memory: true})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := first.Client().Put(ctx, "greeting", []byte("hello")); err != nil {
		log.Fatal(err)
	}

	second, err := node.Start(ctx, node.Config{Listen: "127.0.0.1:0", Seeds: []string{first.Addr()}, Memory: true})
	if err != nil {
		log.Fatal(err)
	}
	if err := second.Client().Wait(ctx, 2); err != nil {
		log.Fatal(err)
	}
	// The first node hands its keys over as it goes.
	if err := first.Leave(ctx); err != nil {
		log.Fatal(err)
	}
	item, err := second.Client().Get(ctx, "greeting")
	fmt.Println(string(item.Value), err)
	fmt.Println(second.Close(ctx))
	// Output:
	// hello <nil>
	// <nil>
}
