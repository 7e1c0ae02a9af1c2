package transport

import (
	"io"
	"testing"

	"github.com/quic-go/quic-go"
)

// BenchmarkBareStream is the ceiling for large values: one quic-go stream on loopback, and nothing else.
func BenchmarkBareStream(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	serverTLS, err := listenerTLS()
	must(err)
	listener, err := quic.ListenAddr("127.0.0.1:0", serverTLS, quicConfig())
	must(err)
	defer func() { must(listener.Close()) }()
	sender, err := quic.DialAddr(b.Context(), listener.Addr().String(), diallerTLS(false, func() {}), quicConfig())
	must(err)
	defer func() { must(sender.CloseWithError(0, "")) }()
	receiver, err := listener.Accept(b.Context())
	must(err)
	out, err := sender.OpenUniStream()
	must(err)

	sent, received := make([]byte, 1<<20), make([]byte, 1<<20)
	go func() {
		for err := error(nil); err == nil; { // until the connection closes
			_, err = out.Write(sent)
		}
	}()
	in, err := receiver.AcceptUniStream(b.Context())
	must(err)
	b.SetBytes(int64(len(received)))
	for b.Loop() {
		_, err := io.ReadFull(in, received)
		must(err)
	}
}
