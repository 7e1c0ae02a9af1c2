package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/ringlet-dht/ringlet/dht"
)

type mgetCmd struct {
	Keys []string `arg:"" name:"key" help:"Put -- before them if one starts with a dash."`
	callFlags
	reportFlags
}

func (c *mgetCmd) Run(ctx context.Context, via *access) error {
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		results := client.GetMany(ctx, c.Keys...)
		err := c.printBatch(c.Keys, results, func(item dht.Item) (itemJSON, string) {
			return newItemJSON(item), field(string(item.Value))
		})
		if err != nil {
			return err
		}
		return batchError(c.Keys, results)
	})
}

type mputCmd struct {
	Pairs []string `arg:"" name:"key-and-value" help:"Keys and values in turn. Put -- before them if one starts with a dash."`
	putFlags
	callFlags
	reportFlags
}

func (c *mputCmd) Run(ctx context.Context, via *access) error {
	if len(c.Pairs)%2 != 0 {
		return fmt.Errorf("mput takes keys and values in turn, and %.64q has no value", c.Pairs[len(c.Pairs)-1])
	}
	var keys []string
	var pairs []dht.Pair
	for pair := range slices.Chunk(c.Pairs, 2) {
		keys, pairs = append(keys, pair[0]), append(pairs, dht.Pair{Key: pair[0], Value: []byte(pair[1])})
	}
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		results := client.PutMany(ctx, pairs, c.options()...)
		err := c.printBatch(keys, results, func(item dht.Item) (itemJSON, string) {
			return itemJSON{Version: item.Version}, strconv.FormatUint(item.Version, 10)
		})
		if err != nil {
			return written(err)
		}
		return batchError(keys, results)
	})
}

// printBatch prints a line for each key whose operation succeeded and, in JSON, for the others too.
func (f reportFlags) printBatch(keys []string, results []dht.Result, describe func(dht.Item) (itemJSON, string)) error {
	type line struct {
		keyJSON
		itemJSON
		Status int    `json:"status"`
		Error  string `json:"error,omitempty"`
	}
	out := f.lines()
	for i, result := range results {
		var text string
		l := line{keyJSON: newKeyJSON(keys[i]), Status: exitStatus(result.Err)}
		if result.Err == nil {
			l.itemJSON, text = describe(result.Item)
		} else if l.Error = result.Err.Error(); !f.JSON {
			continue
		}
		if err := out.print(l, field(keys[i]), text); err != nil {
			return err
		}
	}
	return out.Flush()
}

// batchError notes each failure, and returns the one with the highest exit status.
func batchError(keys []string, results []dht.Result) error {
	var worst error
	for i, result := range results {
		if result.Err != nil {
			note(fmt.Sprintf("%.64q: %v", keys[i], result.Err))
		}
		if exitStatus(result.Err) > exitStatus(worst) {
			worst = loggedError{result.Err}
		}
	}
	return worst
}
