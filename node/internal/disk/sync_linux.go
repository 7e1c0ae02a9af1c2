package disk

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A syncer has the kernel sync a file in the background, and waits as for a socket. A blocking call
// would make the runtime pass the processor to another thread and back for every group, which
// costs a tenth of a node's rate. Where the kernel will not, it makes the blocking call.
//
// Either way the time of modification is left out, which would cost a journal commit each time.
type syncer struct {
	mu      sync.Mutex // held for a whole sync; a second one at the same time blocks instead
	context uintptr    // of asynchronous I/O
	done    *os.File   // an eventfd, or nil
	doneFD  int

	// The kernel reads and writes these, so they must not be on a stack, which can move.
	request  aioRequest
	requests [1]*aioRequest
	result   aioResult
	noWait   unix.Timespec
}

// aioRequest and aioResult are the kernel's struct iocb and struct io_event.
type aioRequest struct {
	_              [2]uint64
	op, _          uint16
	fd             uint32
	_              [4]uint64
	flags, eventFD uint32
}

type aioResult struct {
	_      [2]uint64
	result int64
	_      int64
}

const (
	aioDataSync = 3 // IOCB_CMD_FDSYNC
	aioNotify   = 1 // IOCB_FLAG_RESFD
)

func newSyncer() *syncer {
	s := new(syncer)
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return s
	}
	if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, 1, uintptr(unsafe.Pointer(&s.context)), 0); errno != 0 {
		_ = unix.Close(fd) // it was never used
		return s
	}
	s.done, s.doneFD, s.requests[0] = os.NewFile(uintptr(fd), "eventfd"), fd, &s.request
	return s
}

func (s *syncer) sync(file *os.File) error {
	submitted, err := s.inBackground(file)
	for retry := !submitted; retry; retry = errors.Is(err, unix.EINTR) {
		err = unix.Fdatasync(int(file.Fd()))
	}
	if err != nil {
		return &fs.PathError{Op: "fdatasync", Path: file.Name(), Err: err}
	}
	return nil
}

func (s *syncer) inBackground(file *os.File) (submitted bool, err error) {
	if !s.mu.TryLock() {
		return false, nil
	}
	defer s.mu.Unlock()
	if s.done == nil {
		return false, nil
	}
	done, err := s.done.SyscallConn()
	if err != nil {
		return false, nil
	}
	s.request = aioRequest{op: aioDataSync, fd: uint32(file.Fd()), flags: aioNotify, eventFD: uint32(s.doneFD)}
	// Neither call blocks: the first only queues the work, and the second does not wait.
	if n, _, errno := unix.RawSyscall(unix.SYS_IO_SUBMIT, s.context, 1, uintptr(unsafe.Pointer(&s.requests))); errno != 0 || n != 1 {
		return false, nil
	}
	err = done.Read(func(uintptr) bool {
		n, _, errno := unix.RawSyscall6(unix.SYS_IO_GETEVENTS, s.context, 0, 1,
			uintptr(unsafe.Pointer(&s.result)), uintptr(unsafe.Pointer(&s.noWait)), 0)
		return errno == 0 && n == 1
	})
	if err != nil {
		s.done = nil // a result that comes later must not pass for another sync's
		return true, err
	}
	if s.result.result < 0 {
		return true, unix.Errno(-s.result.result)
	}
	return true, nil
}

// close does nothing while a sync is stuck, since it would be stuck too.
func (s *syncer) close() {
	if !s.mu.TryLock() {
		return
	}
	defer s.mu.Unlock()
	if s.done != nil {
		_, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, s.context, 0, 0) // fails only for a context that is not there
		_ = s.done.Close()                                           // it holds no data
		s.done = nil
	}
}
