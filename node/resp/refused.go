package resp

import "strings"

const (
	whyAdmin        = "a ring is inspected and managed with dhtnode"
	whyTransactions = "Ringlet has no transactions, since each key lives on its own nodes"

	errInMulti refusal = "ERR not executed: MULTI was refused, and so is every command up to EXEC or DISCARD"
	errCluster refusal = "ERR This instance has cluster support disabled"
)

func unsupported(name, why string) refusal {
	return refusal("ERR " + strings.ToUpper(name) + " is not supported: " + why)
}

func always(reply refusal) handler { return func(*conn, args) error { return reply } }

// refusedCommands returns the commands of Valkey that a ring cannot carry out.
func refusedCommands() []command {
	commands := []command{
		{"multi", 1, refused | control, (*conn).multi},
		{"exec", 1, refused | control, (*conn).exec},
		{"discard", 1, refused | control, (*conn).discard},
		// Clients learn from these words that they have a standalone server.
		{"cluster", -2, refused, always(errCluster)},
		{"clusterscan", -2, refused, always(errCluster)},
		{"asking", 1, refused, always(errCluster)},
	}
	for why, names := range map[string]string{
		whyTransactions + "; SET with IFEQ is a compare-and-swap": "watch",

		"it needs several keys at once, and Ringlet is atomic per key": `
			copy lcs msetex msetnx rename renamenx sort sort_ro`,
		"Ringlet has no scripts; see SET with IFEQ or NX, and DELIFEQ": `
			eval eval_ro evalsha evalsha_ro fcall fcall_ro function script`,
		"Ringlet has no hashes, only strings": `
			hdel hexists hexpire hexpireat hexpiretime hget hgetall hgetdel hgetex hincrby hincrbyfloat hkeys
			hlen hmget hmset hpersist hpexpire hpexpireat hpexpiretime hpttl hrandfield hscan hset hsetex
			hsetnx hstrlen httl hvals`,
		"Ringlet has no lists, only strings": `
			blmove blmpop blpop brpop brpoplpush lindex linsert llen lmove lmpop lpop lpos lpush lpushx lrange
			lrem lset ltrim rpop rpoplpush rpush rpushx`,
		"Ringlet has no sets, only strings": `
			sadd scard sdiff sdiffstore sinter sintercard sinterstore sismember smembers smismember smove spop
			srandmember srem sscan sunion sunionstore`,
		"Ringlet has no sorted sets, only strings": `
			bzmpop bzpopmax bzpopmin zadd zcard zcount zdiff zdiffstore zincrby zinter zintercard zinterstore
			zlexcount zmpop zmscore zpopmax zpopmin zrandmember zrange zrangebylex zrangebyscore zrangestore
			zrank zrem zremrangebylex zremrangebyrank zremrangebyscore zrevrange zrevrangebylex
			zrevrangebyscore zrevrank zscan zscore zunion zunionstore geoadd geodist geohash geopos georadius
			georadius_ro georadiusbymember georadiusbymember_ro geosearch geosearchstore`,
		"Ringlet has no streams, only strings": `
			xack xadd xautoclaim xclaim xdel xgroup xinfo xlen xpending xrange xread xreadgroup xrevrange
			xsetid xtrim`,
		"Ringlet has no bitmaps or HyperLogLogs, only strings": `
			bitcount bitfield bitfield_ro bitop bitpos getbit setbit pfadd pfcount pfdebug pfmerge pfselftest`,
		"Ringlet has no channels; a key can be watched from Go, HTTP or dhtnode": `
			psubscribe publish pubsub punsubscribe spublish ssubscribe subscribe sunsubscribe unsubscribe`,
		"a ring has one database":                        "move swapdb",
		"a write is on every copy before it is answered": "wait waitaof",
		"use SCAN": "randomkey",
		whyAdmin: `
			acl bgrewriteaof bgsave commandlog debug dump failover lastsave latency lolwut memory migrate module
			monitor object psync replconf replicaof restore restore-asking role save shutdown slaveof slowlog sync`,
	} {
		for name := range strings.FieldsSeq(names) {
			commands = append(commands, command{name, -1, refused, always(unsupported(name, why))})
		}
	}
	return commands
}

// multi is refused, and so is what follows: clients send a whole transaction before they read a reply,
// and its commands must not take effect one by one.
func (c *conn) multi(args) error {
	c.session.skipped = errInMulti
	return unsupported("multi", whyTransactions)
}

func (c *conn) exec(args) error {
	if c.session.skipped == "" {
		return refusal("ERR EXEC without MULTI")
	}
	c.session.skipped = ""
	return refusal("EXECABORT Transaction discarded because of previous errors. MULTI is not supported by Ringlet.")
}

func (c *conn) discard(a args) error {
	if c.session.skipped == "" {
		return refusal("ERR DISCARD without MULTI")
	}
	c.session.skipped = ""
	return c.agree(a)
}
