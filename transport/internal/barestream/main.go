// Barestream is the yardstick of scripts/scale for large values: one quic-go stream on loopback between two
// processes, and nothing else.
//
//	barestream send                    prints its address, and sends to one receiver after another
//	barestream receive ADDR DURATION   prints the MB a second that it received
package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/quic-go/quic-go"
)

const (
	protocol = "barestream"
	chunk    = 1 << 20
	// warmUp leaves slow start and the search for the MTU out of the figure.
	warmUp = 200 * time.Millisecond
)

func main() {
	err := errors.New("usage: barestream send | barestream receive ADDR DURATION")
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "send":
		err = send(context.Background())
	case len(args) == 3 && args[0] == "receive":
		err = receive(context.Background(), args[1], args[2])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "barestream:", err)
		os.Exit(1)
	}
}

func send(ctx context.Context) error {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return err
	}
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		return err
	}
	identity := tls.Certificate{Certificate: [][]byte{cert}, PrivateKey: private}
	listener, err := quic.ListenAddr("127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{identity}, NextProtos: []string{protocol}}, nil)
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	for data := make([]byte, chunk); ; {
		conn, err := listener.Accept(ctx)
		if err != nil {
			return err
		}
		stream, err := conn.OpenUniStream()
		for err == nil { // until the receiver hangs up
			_, err = stream.Write(data)
		}
	}
}

func receive(ctx context.Context, addr, durationText string) error {
	duration, err := time.ParseDuration(durationText)
	if err != nil {
		return err
	}
	// The sender's certificate is made up on the spot, and what it sends is zeros.
	conn, err := quic.DialAddr(ctx, addr, &tls.Config{InsecureSkipVerify: true, NextProtos: []string{protocol}}, nil)
	if err != nil {
		return err
	}
	stream, err := conn.AcceptUniStream(ctx)
	if err != nil {
		return err
	}
	if _, err := drain(stream, warmUp); err != nil {
		return err
	}
	rate, err := drain(stream, duration)
	if err != nil {
		return err
	}
	fmt.Printf("%.1f\n", rate/1e6)
	return conn.CloseWithError(0, "")
}

// drain reads for so long, and returns the bytes a second.
func drain(stream io.Reader, duration time.Duration) (float64, error) {
	data, received, start := make([]byte, chunk), 0, time.Now()
	for ; time.Since(start) < duration; received += chunk {
		if _, err := io.ReadFull(stream, data); err != nil {
			return 0, err
		}
	}
	return float64(received) / time.Since(start).Seconds(), nil
}
