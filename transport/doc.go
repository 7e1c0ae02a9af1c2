// Package transport carries calls and one-way messages between nodes, as msgpack over QUIC. It
// knows nothing of rings.
//
// An [Endpoint] owns one UDP socket, on which it both listens and dials. A [Link] is one QUIC
// connection. It has a long-lived stream for each kind of traffic, so that none waits behind
// another, and each stream has one writer that sends whatever is queued and one reader that
// handles frames inline. A call costs no goroutine or timer, and a reused [Call] no allocation.
//
// Invariants:
//   - No frame reaches a [Handler] before both ends have proved that they know the secret, or
//     the dialler a client key, with which it can show no ID.
//   - A call fails with [ErrNotSent] only if it never reached the peer's Handler and never will.
//   - Messages of one lane on one link arrive in the order sent, at most once.
//   - Readers never write to the network, and replies are always read. So two endpoints that
//     call each other cannot deadlock.
//   - Memory for a frame follows the bytes received, not the length claimed, and is bounded
//     over all links together.
//   - An idle link has no timer of ours and sends nothing.
//
// Locks are taken in the order Endpoint.mu, Link.mu, queue.mu, and none of them is held while a
// Handler runs.
package transport
