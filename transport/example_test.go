package transport_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

type greeting struct{ text string }

func (*greeting) Kind() wire.Kind      { return wire.ClientKinds }
func (g *greeting) Code(c *wire.Codec) { c.String(&g.text, 100) }

type greeter struct{}

func (greeter) Handle(l *transport.Link, f transport.Frame) error {
	var name greeting
	if err := new(wire.Codec).Decode(f.Body, &name); err != nil {
		return err
	}
	l.Reply(f.Call, &greeting{"hello, " + name.text})
	return nil
}

func (greeter) Begin(*transport.Link, []transport.Frame) {}
func (greeter) End(*transport.Link)                      {}

func Example() {
	server, err := transport.Open(transport.Config{Listen: "127.0.0.1:0", ID: 1, Handler: greeter{}})
	if err != nil {
		log.Fatal(err)
	}
	client, err := transport.Open(transport.Config{})
	if err != nil {
		log.Fatal(err)
	}

	var reply greeting
	err = client.Link(server.Self()).Call(context.Background(), &greeting{"ring"}, &reply)
	fmt.Println(reply.text, errors.Join(err, client.Close(), server.Close()))
	// Output: hello, ring <nil>
}
