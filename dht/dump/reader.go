package dump

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"time"
)

// MaxLineSize is the longest line that a Reader takes, in bytes. The longest key and value fit,
// even with every byte escaped.
const MaxLineSize = 100 << 20

var errLongLine = fmt.Errorf("longer than the limit of %d MiB", MaxLineSize>>20)

// A Record is one line of a dump.
type Record struct {
	Key, Value []byte
	// ExpiresAt is zero if the value never expires.
	ExpiresAt time.Time
	// Line counts from 1, blank lines included.
	Line int
}

// A LineError says which line could not be read or restored, and why.
type LineError struct {
	Line int
	Err  error
}

// Error implements error.
func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// Unwrap returns the cause.
func (e *LineError) Unwrap() error { return e.Err }

// A Reader reads a dump. It accepts CRLF, blank lines, UTF-8 byte-order marks, a last line with no
// end, and null for a field that is absent. It refuses whatever it would have to guess at: a field
// that is unknown, repeated or contradicts another, and text that stands for no exact bytes.
type Reader struct {
	in   *bufio.Reader
	text []byte
	line int
	err  error
}

// NewReader returns a Reader of r.
func NewReader(r io.Reader) *Reader { return &Reader{in: bufio.NewReaderSize(r, 64<<10)} }

// Read returns the next record, which is the caller's to keep, or io.EOF at the end. Any other
// error is a *LineError. After an error, it returns that error again.
func (r *Reader) Read() (Record, error) {
	for r.err == nil {
		r.line++
		if r.err = r.readLine(); r.err != nil && r.err != io.EOF {
			r.err = &LineError{r.line, r.err}
			break
		}
		text := bytes.Trim(bytes.TrimPrefix(r.text, []byte("\ufeff")), space)
		if len(text) == 0 {
			continue
		}
		record, err := parse(text)
		if err != nil {
			r.err = &LineError{r.line, err}
			break
		}
		record.Line = r.line
		return record, nil
	}
	return Record{}, r.err
}

func (r *Reader) readLine() error {
	r.text = r.text[:0]
	for {
		part, err := r.in.ReadSlice('\n')
		if len(r.text)+len(part) > MaxLineSize {
			return errLongLine
		}
		r.text = append(r.text, part...)
		if err != bufio.ErrBufferFull {
			return err
		}
	}
}

// Check reads a whole dump, and returns how many records it has, or its first bad line.
func Check(r io.Reader) (records int, err error) {
	for reader := NewReader(r); ; records++ {
		if _, err := reader.Read(); err == io.EOF {
			return records, nil
		} else if err != nil {
			return records, err
		}
	}
}
