package main

import (
	"errors"
	"fmt"

	"github.com/ringlet-dht/ringlet/dht"
)

type secretCmd struct {
	Client bool `help:"Print instead the client key of the secret in --secret-file."`
}

func (c *secretCmd) Run(via *access) error {
	if !c.Client {
		_, err := fmt.Printf("%s\n", dht.NewSecret())
		return err
	}
	if via.SecretFile == "" {
		return errors.New("a client key is derived from the ring's secret; name that with --secret-file")
	}
	secret, err := via.secret()
	if err != nil {
		return err
	}
	_, err = fmt.Println(dht.ClientKey(secret))
	return err
}
