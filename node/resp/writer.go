package resp

import (
	"strconv"
	"strings"
)

// firstReplies is the size of buffer with which each round's replies start.
const firstReplies = 4 << 10

// A writer encodes replies, and sends them when its buffer is full or it is flushed.
type writer struct {
	buffer
	conn  *conn
	resp3 bool
	err   error // of the first write that failed; later ones are dropped
}

// reserve makes room for n bytes, and reports whether it could.
func (w *writer) reserve(n int) bool {
	if n <= w.room() {
		return true
	}
	if size := max(len(w.bytes)+n, firstReplies); size <= busyBuffer && w.tryResize(size) {
		return true
	}
	w.flush()
	return n <= w.room()
}

func (w *writer) flush() {
	w.send(w.bytes)
	w.bytes = w.bytes[:0]
}

func (w *writer) send(p []byte) {
	if w.err == nil {
		w.err = w.conn.send(p)
	}
}

// raw writes bytes that are encoded already. Long ones are not copied.
func (w *writer) raw(p []byte) {
	if w.reserve(len(p)) {
		w.bytes = append(w.bytes, p...)
	} else {
		w.send(p)
	}
}

// literal is raw for a string.
func (w *writer) literal(s string) {
	if w.reserve(len(s)) {
		w.bytes = append(w.bytes, s...)
	} else {
		w.send([]byte(s))
	}
}

func (w *writer) header(mark byte, n int64) {
	w.reserve(maxHeader) // which any buffer has room for, once flushed
	w.bytes = appendHeader(w.bytes, mark, n)
}

func appendHeader(to []byte, mark byte, n int64) []byte {
	return append(strconv.AppendInt(append(to, mark), n, 10), '\r', '\n')
}

func appendBulk[T string | []byte](to []byte, value T) []byte {
	return append(append(appendHeader(to, '$', int64(len(value))), value...), '\r', '\n')
}

func (w *writer) ok()             { w.literal("+OK\r\n") }
func (w *writer) integer(n int64) { w.header(':', n) }
func (w *writer) array(n int)     { w.header('*', int64(n)) }

// status writes text that the door has chosen, never a client.
func (w *writer) status(text string) {
	w.literal("+")
	w.literal(text)
	w.literal("\r\n")
}

// error writes text on one line, whatever a client has put into it.
func (w *writer) error(text string) {
	w.literal("-" + strings.ReplaceAll(strings.ReplaceAll(text, "\r", " "), "\n", " ") + "\r\n")
}

func (w *writer) bulk(value []byte) {
	w.header('$', int64(len(value)))
	w.raw(value)
	w.literal("\r\n")
}

func (w *writer) text(value string) {
	w.header('$', int64(len(value)))
	w.literal(value)
	w.literal("\r\n")
}

// verbatim writes text that is meant to be shown as it is.
func (w *writer) verbatim(text string) {
	if !w.resp3 {
		w.text(text)
		return
	}
	w.header('=', int64(len("txt:")+len(text)))
	w.literal("txt:" + text + "\r\n")
}

func (w *writer) null() {
	if w.resp3 {
		w.literal("_\r\n")
	} else {
		w.literal("$-1\r\n")
	}
}

// pairs starts a map.
func (w *writer) pairs(n int) {
	if w.resp3 {
		w.header('%', int64(n))
	} else {
		w.array(2 * n)
	}
}

func (w *writer) set(n int) {
	if w.resp3 {
		w.header('~', int64(n))
	} else {
		w.array(n)
	}
}
