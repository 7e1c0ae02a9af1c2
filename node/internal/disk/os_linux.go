package disk

import (
	"errors"
	"io/fs"
	"syscall"
)

// Sync leaves out the time of modification, which would cost a journal commit for each group.
func (f osFile) Sync() error {
	for {
		err := syscall.Fdatasync(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
		}
	}
}
