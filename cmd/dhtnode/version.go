package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// The linker sets these for scripts/release. Other builds go by what Go records.
var releaseVersion, releaseCommit string

type versionCmd struct{ reportFlags }

type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	Protocol int    `json:"protocol"`
	Disk     int    `json:"disk_format"`
	Go       string `json:"go"`
}

func (c *versionCmd) Run() error {
	b := build{Version: "unknown", Commit: "unknown", Protocol: wire.Version, Disk: node.DiskFormat, Go: runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = info.Main.Version
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	b.Version, b.Commit = cmp.Or(releaseVersion, b.Version), cmp.Or(releaseCommit, b.Commit)
	return c.report(b, func(p *page) {
		p.row("version", b.Version)
		p.row("commit", b.Commit)
		p.row("protocol", b.Protocol)
		p.row("disk format", b.Disk)
		p.row("go", b.Go)
	})
}
