//go:build !linux

package disk

import "os"

// A syncer makes the plain blocking call.
type syncer struct{}

func newSyncer() *syncer { return new(syncer) }

func (*syncer) sync(file *os.File) error { return file.Sync() }

func (*syncer) close() {}
