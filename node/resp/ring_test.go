package resp_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
	"github.com/ringlet-dht/ringlet/node/resp"
)

func TestF25KeysOnSeveralNodesAreAllHandled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ring := nodetest.Start(t, 4, fewArcs())
		p := pipeDoor(t, ring.Node(0).Client(), resp.Config{}).connect()
		keys := numbered("k", 1500) // more than one batch holds
		if !slices.ContainsFunc(keys, func(key string) bool { return ring.Holders(key)[0] != ring.Holders(keys[0])[0] }) {
			t.Fatal("the keys are on one node")
		}
		p.fill(keys)
		asked := append(slices.Clone(keys), "missing", keys[0])
		run := func(name string) string { return encode(append([]string{name}, asked...)...) }
		p.send(run("MGET") + run("EXISTS") + "DBSIZE\r\n" + run("DEL") + run("EXISTS"))
		if got := p.read().texts(); !slices.Equal(got, append(keys, "-1", keys[0])) {
			t.Errorf("MGET gives %v", got)
		}
		p.expect(":1501\r", ":1500\r", ":1500\r", ":0\r")
	})
}

func TestF26ScanCoversTheRingThroughJoinsAndFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ring := nodetest.Start(t, 4, fewArcs())
		// A cursor means the same to every node.
		peers := []*peer{
			pipeDoor(t, ring.Node(0).Client(), resp.Config{}).connect(),
			pipeDoor(t, ring.Node(1).Client(), resp.Config{}).connect(),
		}
		keys := numbered("user:", 300)
		peers[0].fill(append(numbered("other:", 100), keys...))
		var found []string
		calls := 0
		for cursor := uint64(0); calls == 0 || cursor != 0; calls++ {
			switch calls {
			case 3:
				ring.Add(1)
			case 8:
				ring.Kill(2)
			}
			page := peers[calls%2].do("SCAN", fmt.Sprint(cursor), "MATCH", "user:*", "COUNT", "20")
			if len(page.parts) != 2 {
				t.Fatal(page.raw)
			}
			next, err := strconv.ParseUint(page.parts[0].text, 10, 53) // JavaScript holds no more
			if err != nil || next != 0 && next <= cursor {
				t.Fatalf("the cursor goes from %d to %d: %v", cursor, next, err)
			}
			cursor, found = next, append(found, page.parts[1].texts()...)
		}
		slices.Sort(keys)
		slices.Sort(found)
		if found = slices.Compact(found); calls <= 8 || !slices.Equal(found, keys) {
			t.Errorf("%d calls found %d of %d keys", calls, len(found), len(keys))
		}
	})
}

func TestScanOfOneKeyAtATimeEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pipeDoor(t, nodetest.Start(t, 1).Node(0).Client(), resp.Config{}).connect()
		p.fill(numbered("k", 50))
		seen := map[string]bool{}
		for cursor, calls := "0", 0; calls == 0 || cursor != "0"; calls++ {
			page := p.do("SCAN", cursor, "COUNT", "1")
			for _, key := range page.parts[1].texts() {
				seen[key] = true
			}
			if cursor = page.parts[0].text; calls > 200 {
				t.Fatal("the scan does not end")
			}
		}
		if len(seen) != 50 {
			t.Errorf("found %d keys", len(seen))
		}
		p.want("SCAN 9007199254740992", "-ERR invalid cursor")
	})
}

func TestKeysExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pipeDoor(t, nodetest.Start(t, 1).Node(0).Client(), resp.Config{}).connect()
		p.want("SET k v PX 2600", "+OK")
		p.want("SET far v EXAT 999999999999", "+OK")
		p.want("PEXPIRETIME far", ":253402300799999\r")
		time.Sleep(time.Second)
		p.want("TTL k", ":2\r")
		time.Sleep(2 * time.Second)
		p.want("GET k", "$-1")
		p.want("TTL k", ":-2\r")
	})
}

func TestErrorsSayWhetherAnythingWasWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ring := nodetest.Start(t, 3, fewArcs(), nodetest.Configure(func(_ int, cfg *node.Config) { cfg.Replicas = 1 }))
		p := pipeDoor(t, ring.Node(0).Client(), resp.Config{}).connect()
		keyOn := func(node int) string {
			keys := numbered("k", 1000)
			return keys[slices.IndexFunc(keys, func(key string) bool { return ring.Holders(key)[0] == node })]
		}
		here, lost := keyOn(0), keyOn(2)
		p.fill([]string{here, lost})

		ring.Pause(2)
		p.want("SET "+lost+" v", "-UNCERTAIN outcome unknown")
		ring.Kill(2)
		time.Sleep(10 * time.Second) // for the verdict
		for _, command := range []string{"GET L", "SET L v", "INCR L", "DEL L", "MSET L v", "MGET H L", "EXISTS H L", "DBSIZE", "KEYS *"} {
			p.want(strings.NewReplacer(" L", " "+lost, " H", " "+here).Replace(command), "-TRYAGAIN ")
		}
		p.want("MSET "+here+" v "+lost+" v", "-UNCERTAIN only 1 of 2 keys")
		p.want("DEL "+lost+" "+here, "-UNCERTAIN only 1 of 2 keys")
		p.want("DEL "+lost+" "+here, "-TRYAGAIN ") // now that there is nothing else to delete
		p.want("INFO", "$")                        // clients ask on connecting

		// A failure after the reply has begun, or before the last batch, leaves the connection in step.
		many := slices.Repeat([]string{here}, 1500)
		if got := p.do(slices.Concat([]string{"MGET"}, many, []string{lost}, many)...); len(got.parts) != 3001 ||
			got.parts[1499].raw != "$-1\r\n" || !strings.HasPrefix(got.parts[1500].raw, "-TRYAGAIN ") {
			t.Errorf("MGET gives %d elements", len(got.parts))
		}
		p.send(mset(slices.Concat([]string{lost}, many, many)) + "GET " + here + "\r\n")
		p.expect("-UNCERTAIN only 1024 of 3001 keys", bulk(here))
		// So does one whose last key shares a batch with the next command.
		p.send(mset(append([]string{lost}, many[:1024]...)) + "DEL " + here + "\r\nPING\r\n")
		p.expect("-UNCERTAIN only 1024 of 1025 keys", ":1\r", "+PONG")
	})
}

func TestAFullRingSaysOOM(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ring := nodetest.Start(t, 1, nodetest.Configure(func(_ int, cfg *node.Config) { cfg.MaxMemory = 4 << 20 }))
		p := pipeDoor(t, ring.Node(0).Client(), resp.Config{}).connect()
		var last reply
		for _, key := range numbered("k", 60) {
			last = p.do("SET", key, strings.Repeat("v", 100_000))
		}
		if !strings.HasPrefix(last.raw, "-OOM command not allowed") {
			t.Errorf("the last write gives %q", last.raw)
		}
		p.want("STRLEN k0", ":100000\r")
		p.want("DEL k0", ":1\r")
	})
}

func TestWhatARingCannotDoIsRefusedByName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pipeDoor(t, nodetest.Start(t, 1).Node(0).Client(), resp.Config{}).connect()
		for _, name := range []string{"HSET", "LPUSH", "EVAL", "MSETNX", "RENAME", "WATCH", "SUBSCRIBE", "CONFIG SET", "CLIENT KILL"} {
			p.want(strings.ToLower(name)+" a b", "-ERR "+name+" is not supported: ")
		}
		for end, reply := range map[string]string{"EXEC": "-EXECABORT ", "DISCARD": "+OK", "RESET": "+RESET"} {
			p.send("SET k before\r\nMULTI\r\nSET k inside\r\nMULTI\r\nFLUSHALL\r\n" + end + "\r\nGET k\r\n")
			p.expect("+OK", "-ERR MULTI is not supported", "-ERR not executed", "-ERR MULTI is", "-ERR not executed", reply, bulk("before"))
		}
		p.want("CLIENT TRACKING ON", "-ERR client-side caching is not supported")
		p.want("CLIENT TRACKING ON OPTIN BCAST", "-ERR client-side caching is not supported")
	})
}

func TestHTTPExecutesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := pipeDoor(t, nodetest.Start(t, 1).Node(0).Client(), resp.Config{})
		for _, request := range []string{
			"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n", "GET / HTTP/1.1\r\n", "SET /k HTTP/1.0\r\n",
			"post\r\n", "SET k v\r\nHost: localhost\r\n",
		} {
			p := d.connect()
			p.send(request + "SET k v\r\n")
			p.expectEnd()
		}
		d.connect().want("DBSIZE", ":0\r")
	})
}

// Values too long for a batch's bound are read again later, which must not show.
func TestLongValuesKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := nodetest.Start(t, 1).Node(0).Client()
		d := pipeDoor(t, client, resp.Config{})
		long := strings.Repeat("\x00", 99_999) + "x"
		for range 2 {
			d.connect().want("SETRANGE a 99999 x", ":100000\r")
			p := d.connect() // which has not learnt how long values are
			p.send("GET a\r\nSTRLEN a\r\nMGET b a a\r\nSET a short\r\nSETRANGE b 99999 x\r\nGETSET b new\r\nGET b\r\nGETDEL a\r\nDEL b\r\n")
			p.expect(bulk(long), ":100000\r", "*3\r\n$-1\r\n"+bulk(long)+bulk(long), "+OK", ":100000\r", bulk(long), bulk("new"), bulk("short"), ":1\r")
		}

		// Another client keeps changing the length, and a version in front, between a pipeline's reads.
		version := 0
		client.Observe(func(kind dht.Kind, _ time.Duration, _ error) {
			if kind == dht.OpGet {
				version++
				if _, err := client.Put(t.Context(), "k", fmt.Appendf(nil, "%04d%*s", version, version%3*20_000, "")); err != nil {
					t.Error(err)
				}
			}
		})
		p := d.connect()
		p.want("SET k 0000", "+OK")
		p.send(strings.Repeat("GET k\r\n", 50))
		for i, last := 0, ""; i < 50; i++ {
			got := p.read()
			if got.raw[0] != '$' || got.text[:4] < last {
				t.Fatalf("read %.30q after %s", got.raw, last)
			}
			last = got.text[:4]
		}
	})
}
