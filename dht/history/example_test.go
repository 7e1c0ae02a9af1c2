package history_test

import (
	"fmt"
	"time"

	"github.com/ringlet-dht/ringlet/dht/history"
)

func ExampleRecorder_Check() {
	r := history.NewRecorder()
	value := r.NewValue()
	r.Record(history.Op{Key: "k", Kind: history.Put, Value: value, Call: r.Now(), Return: r.Now()})
	r.Record(history.Op{Key: "k", Kind: history.Get, Outcome: history.NotFound, Call: r.Now(), Return: r.Now()})

	result := r.Check(time.Minute)
	fmt.Println(result.Verdict, result.Ops())
	// Output: not linearizable [put #1: ok get: not found]
}
