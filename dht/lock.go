package dht

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"
)

// MinLockLifetime is the shortest lifetime of a Lock. One of several seconds outlasts a failover.
const MinLockLifetime = 100 * time.Millisecond

// ErrLockLost is the cause of a Lock's context, and the error of its Unlock, once it is lost.
var ErrLockLost = errors.New("the lock was lost")

// A Lock is a key that one holder at a time has put. It is renewed while held, and expires if its
// holder dies.
//
// A holder that is paused may wake after another has taken the lock, and expiry follows the wall
// clock. So what the lock guards should refuse a Token lower than one that it has seen.
type Lock struct {
	client   *Client
	key      string
	holder   []byte // the key's value, which nobody else can have put
	lifetime time.Duration
	token    uint64

	ctx      context.Context
	end      context.CancelCauseFunc
	renewing chan struct{} // closed when renewal has stopped
}

// Lock waits until it has the lock on key, or ctx ends. After that ctx has no bearing on the lock.
func (c *Client) Lock(ctx context.Context, key string, lifetime time.Duration) (*Lock, error) {
	for {
		lock, err := c.TryLock(ctx, key, lifetime)
		if !errors.Is(err, ErrConflict) {
			return lock, err
		}
		for change, err := range c.Watch(ctx, key) {
			if err != nil {
				return nil, err
			}
			if !change.Present {
				break
			}
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}

// TryLock takes the lock on key, or fails with ErrConflict if the key has a value. A ring in cache
// mode refuses, since it may evict any key.
func (c *Client) TryLock(ctx context.Context, key string, lifetime time.Duration) (*Lock, error) {
	switch {
	case c.Cache():
		return nil, fmt.Errorf("%w: a ring in cache mode may evict any key, so it cannot keep a lock", ErrInvalid)
	case lifetime < MinLockLifetime:
		return nil, fmt.Errorf("%w: a lock's lifetime must be at least %v, not %v", ErrInvalid, MinLockLifetime, lifetime)
	}
	l := &Lock{client: c, key: key, holder: []byte("locked by " + rand.Text()), lifetime: lifetime, renewing: make(chan struct{})}
	asked := time.Now()
	taken := l.persist(ctx, Op{Kind: OpPut, Key: key, Value: l.holder, Options: []Option{IfAbsent(), TTL(lifetime), Previous()}})
	if bytes.Equal(taken.Value, l.holder) { // an earlier try worked after all
		taken.Err = nil
	}
	if l.token = taken.Version; taken.Err == nil && time.Since(asked) > lifetime/2 { // as after a failover
		asked = time.Now()
		if taken.Err = l.renew(ctx); taken.Err == nil && time.Since(asked) > lifetime/2 {
			_ = l.release(ctx) // or it expires
			return nil, fmt.Errorf("%w: a write takes over half of the lock's lifetime of %v; give it a longer one", ErrUnavailable, lifetime)
		}
	}
	if errors.Is(taken.Err, ErrConflict) {
		return nil, fmt.Errorf("%w: the lock is held", ErrConflict)
	} else if taken.Err != nil {
		return nil, taken.Err
	}
	l.ctx, l.end = context.WithCancelCause(context.WithoutCancel(ctx))
	go l.keep(asked)
	return l, nil
}

// Token returns the fencing token, which is higher than that of every earlier holder.
func (l *Lock) Token() uint64 { return l.token }

// Context ends when the lock is unlocked or lost, which is before its lifetime runs out.
func (l *Lock) Context() context.Context { return l.ctx }

// Unlock gives the lock up. It returns ErrLockLost if the lock was not held until now. After any
// other error the lock expires by itself.
func (l *Lock) Unlock(ctx context.Context) error {
	l.end(nil)
	<-l.renewing
	err := l.release(ctx)
	switch cause := context.Cause(l.ctx); {
	case errors.Is(cause, ErrLockLost):
		return cause
	case errors.Is(err, ErrConflict): // deleted by an earlier try, or by hand
		return nil
	}
	return err
}

// keep renews the lock until it ends. The lifetime began no earlier than when it was asked for.
func (l *Lock) keep(asked time.Time) {
	defer close(l.renewing)
	for {
		held, cancel := context.WithDeadline(l.ctx, asked.Add(l.lifetime/10*9)) // clocks differ in rate
		err := sleep(held, time.Until(asked.Add(l.lifetime/4)))
		for err == nil {
			asked = time.Now()
			if err = l.renew(held); !errors.Is(err, ErrUnavailable) {
				break
			}
			err = sleep(held, maxBackoff)
		}
		cancel()
		if err != nil {
			l.end(fmt.Errorf("%w: it could not be renewed: %w", ErrLockLost, err))
			return
		}
	}
}

func (l *Lock) renew(ctx context.Context) error {
	return l.persist(ctx, Op{Kind: OpExpire, Key: l.key, Options: []Option{IfValue(l.holder), TTL(l.lifetime)}}).Err
}

func (l *Lock) release(ctx context.Context) error {
	return l.persist(ctx, Op{Kind: OpDelete, Key: l.key, Options: []Option{IfValue(l.holder)}}).Err
}

// persist repeats a write whose outcome is unknown, which the holder's value makes safe.
func (l *Lock) persist(ctx context.Context, op Op) Result {
	const tries = 3
	result := l.client.Do(ctx, op)
	for try := 1; try < tries && errors.Is(result.Err, ErrUnknownOutcome) && ctx.Err() == nil; try++ {
		result = l.client.Do(ctx, op)
	}
	return result
}
