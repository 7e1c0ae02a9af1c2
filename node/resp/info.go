package resp

import (
	"bytes"
	"fmt"
	"maps"
	"net"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"time"
)

// info leaves out the keyspace unless asked for it: clients send a plain INFO on connecting, which
// must not wait for the whole ring.
func (c *conn) info(a args) error {
	usual, all := a.left == 0, false
	named := map[string]bool{}
	for a.left > 0 {
		var w word
		switch name := string(w.fold(a.next())); name {
		case "default":
			usual = true
		case "all", "everything":
			all = true
		case "server", "clients", "memory", "persistence", "stats", "replication", "cluster", "ringlet", "keyspace":
			named[name] = true
		}
	}
	c.runBatch()
	var parts []string
	for _, section := range c.server.sections() {
		if usual || all || named[strings.ToLower(section[0])] {
			parts = append(parts, "# "+strings.Join(section, "\r\n")+"\r\n")
		}
	}
	if all || named["keyspace"] {
		keys, err := c.countKeys()
		if err != nil {
			return err
		}
		part := "# Keyspace\r\n"
		if keys > 0 {
			part += field("db0", fmt.Sprintf("keys=%d", keys)) + "\r\n"
		}
		parts = append(parts, part)
	}
	c.out.verbatim(strings.Join(parts, "\r\n"))
	return nil
}

func field[T string | int | int64 | uint64](name string, value T) string {
	return fmt.Sprint(name, ":", value)
}

// sections returns each section of INFO as its title and its lines.
func (s *Server) sections() [][]string {
	_, port, _ := net.SplitHostPort(s.listener.Addr().String()) // empty where addresses have no ports
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	used, uptime := heap[0].Value.Uint64(), int64(time.Since(s.started)/time.Second)
	return [][]string{
		{
			"Server", field("redis_version", redisVersion), "server_name:ringlet", "redis_mode:standalone",
			"server_mode:standalone", field("os", runtime.GOOS), field("arch_bits", strconv.IntSize),
			field("process_id", os.Getpid()), field("tcp_port", port),
			field("uptime_in_seconds", uptime), field("uptime_in_days", uptime/(24*3600)),
		},
		{"Clients", field("connected_clients", s.connections()), field("maxclients", s.cfg.MaxConnections), "blocked_clients:0"},
		{
			"Memory", field("used_memory", used), fmt.Sprintf("used_memory_human:%.2fM", float64(used)/(1<<20)),
			field("maxmemory", s.cfg.MaxMemory), field("maxmemory_policy", s.policy()),
		},
		{"Persistence", "loading:0", field("aof_enabled", either(s.client.Durable(), 1, 0))},
		{
			"Stats", field("total_connections_received", s.accepted.Load()),
			field("total_commands_processed", s.processed.Load()), field("rejected_connections", s.rejected.Load()),
			field("keyspace_hits", s.hits.Load()), field("keyspace_misses", s.misses.Load()),
		},
		{"Replication", "role:master", "connected_slaves:0"},
		{"Cluster", "cluster_enabled:0"},
		{"Ringlet", field("ringlet_replicas", s.client.Replicas()), field("ringlet_durable", either(s.client.Durable(), 1, 0))},
	}
}

func (s *Server) policy() string { return either(s.client.Cache(), "allkeys-lru", "noeviction") }

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func (c *conn) config(a args) error {
	return c.subcommand("config", a,
		command{"get", -3, 0, (*conn).configGet},
		command{name: "set", arity: -4},
		command{name: "resetstat", arity: 2},
		command{name: "rewrite", arity: 2},
	)
}

func (c *conn) configGet(a args) error {
	s := c.server
	settings := map[string]string{
		"appendfsync":            "always",
		"appendonly":             either(s.client.Durable(), "yes", "no"),
		"cluster-enabled":        "no",
		"databases":              "1",
		"maxclients":             strconv.Itoa(s.cfg.MaxConnections),
		"maxmemory":              strconv.FormatInt(s.cfg.MaxMemory, 10),
		"maxmemory-policy":       s.policy(),
		"notify-keyspace-events": "",
		"proto-max-bulk-len":     strconv.Itoa(maxArgument),
		"save":                   "",
		"timeout":                "0",
	}
	found := map[string]bool{}
	for a.left > 0 {
		pattern, err := compileGlob(bytes.ToLower(excerpt(a.next(), maxQuoted)))
		if err != nil {
			return err
		}
		for name := range settings {
			if pattern.matches(name) {
				found[name] = true
			}
		}
	}
	c.reply().pairs(len(found))
	for _, name := range slices.Sorted(maps.Keys(found)) {
		c.out.texts(name, settings[name])
	}
	return nil
}

func (c *conn) time(args) error {
	w := c.reply()
	now := time.Now()
	w.array(2)
	w.texts(strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond()/1000))
	return nil
}
