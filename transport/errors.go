package transport

import (
	"errors"
	"fmt"

	"github.com/quic-go/quic-go"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Outcomes of a call. Every error of Start, Wait and Call wraps exactly one of them.
var (
	// ErrNotSent means that the call certainly had no effect, so it may be repeated.
	ErrNotSent = errors.New("request not delivered")
	// ErrLost means that the call may or may not have reached the peer's Handler.
	ErrLost = errors.New("no reply to a request that may have arrived")
	// ErrPending means that the call is still live: Wait again, or Cancel it.
	ErrPending = errors.New("no reply yet")
	// ErrRejected means that the peer's Handler returned an error, whose text follows.
	ErrRejected = errors.New("request rejected")
)

// Causes, wrapped beside an outcome or returned by Open and Link.Err.
var (
	// ErrWrongSecret means that the two ends have different secrets, or that only one has one.
	ErrWrongSecret = errors.New("the secrets differ, or only one end has one; give both ends the same secret")
	// ErrOtherGroup means that the two ends belong to different groups.
	ErrOtherGroup = errors.New("the two ends belong to different rings; check the address")
	// ErrWrongPeer means that the address is now that of another node.
	ErrWrongPeer = errors.New("another node has that address now; look the node up again")
	// ErrVersion means that the two ends speak different versions of the protocol.
	ErrVersion = errors.New("the protocol versions differ; run the same release at both ends")
	// ErrClosed means that the link or its endpoint was closed on purpose, at either end.
	ErrClosed = errors.New("link closed")
	// ErrNeedsSecret means that Open was asked to listen beyond loopback without a secret.
	ErrNeedsSecret = errors.New("listening beyond loopback needs a secret; set one, or listen on 127.0.0.1")
	// ErrClientKey means that something which needs the secret was tried with a client key.
	ErrClientKey = errors.New("a client key allows only key operations and read-only calls; this needs the ring's secret")
	// ErrCrowded means that the acceptor has as many clients as it takes.
	ErrCrowded = errors.New("too many clients are connected; share one client in each program, or add nodes")
	// ErrBusy means that the peer had no memory to spare for a call. It comes with ErrNotSent, or
	// with ErrLost if it was the reply that found no room.
	ErrBusy = errors.New("the node is at a limit on bytes in flight; try again with less load")
	// ErrTooLarge means that a message does not fit a frame.
	ErrTooLarge = errors.New("message too large")
)

var (
	errShutDown  = fmt.Errorf("%w: this endpoint was shut down", ErrClosed)
	errPeerLeft  = fmt.Errorf("%w by the peer; try again, or try another node", ErrClosed)
	errIdle      = fmt.Errorf("%w after a minute without use; try again", ErrClosed)
	errNoAnswer  = errors.New("no answer; check that the node runs and that UDP reaches it")
	errReplaced  = errors.New("the link stopped answering and a new one took its place; try again")
	errRestarted = errors.New("the peer restarted or forgot the link; try again")
	errRefused   = errors.New("the peer has too many connections or is stopping; try again later")
	errBacklog   = errors.New("the peer is silent and the link's queue is full; try another node")
	errHalfFrame = errors.New("a frame was begun and then nothing more came; connect again")
	errUnread    = errors.New("replies were left unread; connect again")
	errLinkLimit = fmt.Errorf("this endpoint is at its limit of %d links; try again later", MaxLinks)
)

// Codes with which a connection is closed.
const (
	codeFailed quic.ApplicationErrorCode = iota
	codeLeft                             // the reason is a receipt
	codeWrongSecret
	codeOtherGroup
	codeWrongPeer
	codeVersion
	codeCrowded
	codeCount
)

// A refusal is a handshake's failure. It reads the same at both ends.
type refusal struct {
	code   quic.ApplicationErrorCode
	detail string
}

func (r *refusal) Error() string { return fmt.Sprintf("%v (%s)", r.Unwrap(), r.detail) }

func (r *refusal) Unwrap() error {
	switch r.code {
	case codeWrongSecret:
		return ErrWrongSecret
	case codeOtherGroup:
		return ErrOtherGroup
	case codeWrongPeer:
		return ErrWrongPeer
	case codeCrowded:
		return ErrCrowded
	default:
		return ErrVersion
	}
}

// explain turns an error of QUIC into one of this package, where there is one that says more.
func explain(err error) error {
	if closed, ok := errors.AsType[*quic.ApplicationError](err); ok && closed.Remote {
		switch closed.ErrorCode {
		case codeLeft:
			return errPeerLeft
		case codeWrongSecret, codeOtherGroup, codeWrongPeer, codeVersion, codeCrowded:
			return &refusal{closed.ErrorCode, closed.ErrorMessage}
		default:
			return fmt.Errorf("the peer broke off: %s", closed.ErrorMessage)
		}
	}
	if _, ok := errors.AsType[*quic.StatelessResetError](err); ok {
		return errRestarted
	}
	if _, ok := errors.AsType[*quic.IdleTimeoutError](err); ok {
		return errNoAnswer
	}
	if failed, ok := errors.AsType[*quic.TransportError](err); ok && failed.ErrorCode == quic.ConnectionRefused {
		return errRefused
	}
	return err
}

// hangUp closes a connection and tells the peer why.
func hangUp(conn *quic.Conn, cause error) {
	code, reason := codeFailed, cause.Error()
	if r, ok := errors.AsType[*refusal](cause); ok {
		code, reason = r.code, r.detail
	}
	_ = conn.CloseWithError(code, wire.Clip(reason, maxReason)) // always nil
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", wire.ErrMalformed, fmt.Sprintf(format, args...))
}

func tooLarge(size int) error {
	return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, wire.MaxFrame)
}
