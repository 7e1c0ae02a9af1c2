package load

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An alarm sleeps on a timerfd. Go's own timers are up to a millisecond late on an idle Linux
// process, which is several times the latency to be measured.
type alarm struct {
	fd      int
	file    *os.File
	expired [8]byte
}

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return &alarm{fd: fd, file: os.NewFile(uintptr(fd), "timerfd")}, nil
}

func (a *alarm) sleep(d time.Duration) error {
	if err := unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil); err != nil {
		return err
	}
	_, err := a.file.Read(a.expired[:])
	return err
}

func (a *alarm) close() error { return a.file.Close() }
