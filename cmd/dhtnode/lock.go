package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

type lockCmd struct {
	Key     string   `arg:"" help:"The lock's key, which must have no other use."`
	Command []string `arg:"" help:"The program and its arguments, after --."`
	TTL     duration `default:"10s" placeholder:"D" help:"How long the lock outlasts a holder that dies (${default}). It is renewed meanwhile."`
	Wait    duration `xor:"wait" placeholder:"D" help:"Give up if the lock is still held after this long (never)."`
	NoWait  bool     `xor:"wait" help:"Give up at once if the lock is held."`
	streamFlags
}

// A commandStatus is the exit status of a command that failed, which becomes dhtnode's own.
type commandStatus int

func (s commandStatus) Error() string { return fmt.Sprintf("the command exited with %d", int(s)) }

func (c *lockCmd) Run(ctx context.Context, via *access) error {
	if _, err := exec.LookPath(c.Command[0]); err != nil {
		return err
	}
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		lock, err := c.acquire(ctx, client)
		if err != nil {
			return err
		}
		err = c.runCommand(lock)
		// A lock that is lost only now was held for as long as the command ran.
		if unlockErr := lock.Unlock(ctx); unlockErr != nil && !errors.Is(unlockErr, dht.ErrLockLost) {
			note(fmt.Sprintf("the lock stays until its lifetime ends: %v", unlockErr))
		}
		return err
	})
}

func (c *lockCmd) acquire(ctx context.Context, client *dht.Client) (*dht.Lock, error) {
	lock, err := client.TryLock(ctx, c.Key, time.Duration(c.TTL))
	if c.NoWait || !errors.Is(err, dht.ErrConflict) {
		return lock, err
	}
	note("waiting for the lock")
	if c.Wait != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(c.Wait))
		defer cancel()
	}
	if lock, err = client.Lock(ctx, c.Key, time.Duration(c.TTL)); err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("%w: the lock was not to be had within %v", dht.ErrConflict, time.Duration(c.Wait))
	}
	return lock, err
}

// runCommand returns when the command has ended: by itself, or because the lock was lost.
func (c *lockCmd) runCommand(lock *dht.Lock) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	// Linux ends the command if the thread that started it does.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	// Outside this process's group, a command could not read the terminal.
	cmd := newChild(c.Command, !isTerminal(os.Stdin))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "DHT_LOCK_TOKEN="+strconv.FormatUint(lock.Token(), 10))
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case received := <-signals:
			if cmd.ownGroup || received != os.Interrupt { // the terminal has sent it Ctrl-C too
				cmd.signal(received)
			}
		case err := <-ended:
			if exit, failed := errors.AsType[*exec.ExitError](err); failed {
				return loggedError{statusOf(exit)}
			}
			return err
		case <-lock.Context().Done():
			// A lock that cannot be renewed is given up with a tenth of its lifetime left.
			cmd.stop(ended, time.Duration(c.TTL)/20)
			why := "it could not be renewed in time"
			if errors.Is(context.Cause(lock.Context()), dht.ErrConflict) {
				why = "its key has expired or was changed"
			}
			return fmt.Errorf("%w: the command was stopped, since %w: %s", dht.ErrUnknownOutcome, dht.ErrLockLost, why)
		}
	}
}

// A child is a command, with the processes that it starts if it has its own group.
type child struct {
	*exec.Cmd
	ownGroup bool
}

// stop asks the command to end, and kills what is left of it once it has, or after grace.
func (c child) stop(ended <-chan error, grace time.Duration) {
	c.signal(syscall.SIGTERM)
	select {
	case <-ended:
		c.signal(os.Kill)
	case <-time.After(grace):
		c.signal(os.Kill)
		<-ended
	}
}

// statusOf follows the shells, for which a signal is 128 plus its number.
func statusOf(exit *exec.ExitError) commandStatus {
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return commandStatus(128 + int(status.Signal()))
	}
	return commandStatus(exit.ExitCode())
}
