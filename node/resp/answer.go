package resp

import (
	"errors"
	"fmt"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

// An answer is a way to turn the result of an operation into a reply.
type answer uint8

const (
	answerValue  answer = iota // the value before the operation, or null
	answerRange                // part of the value
	answerValues               // an element of MGET's array

	answerOK   // or null, if a condition was not met
	answerDone // 1, or 0 if a condition was not met or the key is missing
	answerLength
	answerSum
	answerFloat
	answerType
	answerTTL
	answerPTTL
	answerExpireTime
	answerPExpireTime

	answerExisting // how many of the command's keys exist
	answerDeleted  // how many it deleted
	answerAllOK    // OK, when it has put them all
)

// needsValue reports whether the result brings a stored value, which may be long.
func (a answer) needsValue() bool { return a <= answerValues }

// Errors in Valkey's words.
const (
	errSyntax     refusal = "ERR syntax error"
	errNotInteger refusal = "ERR value is not an integer or out of range"
	errLongString refusal = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"
)

// failed reports whether the result is one that Valkey has no ordinary reply for.
func failed(r *dht.Result) bool {
	return r.Err != nil && !errors.Is(r.Err, dht.ErrNotFound) && !errors.Is(r.Err, dht.ErrConflict)
}

// translate gives an error of the ring the prefix that tells a client what to do.
func translate(err error) refusal {
	prefix := "ERR "
	switch reason, ok := errors.AsType[refusal](err); {
	case ok:
		return reason
	case errors.Is(err, dht.ErrUnknownOutcome):
		prefix = "UNCERTAIN "
	case errors.Is(err, dht.ErrUnavailable), errors.Is(err, dht.ErrClosed):
		prefix = "TRYAGAIN "
	case errors.Is(err, dht.ErrFull):
		prefix = "OOM command not allowed when used memory > 'maxmemory'. "
	}
	return refusal(prefix + err.Error())
}

// explain is translate for the errors that Valkey words by command.
func (a answer) explain(err error) refusal {
	switch {
	case a == answerSum && errors.Is(err, dht.ErrNotNumber):
		return errNotInteger
	case a == answerSum && errors.Is(err, dht.ErrOverflow):
		return "ERR increment or decrement would overflow"
	case a == answerFloat && (errors.Is(err, dht.ErrNotNumber) || errors.Is(err, dht.ErrInvalid)):
		return "ERR value is not a valid float"
	case a == answerFloat && errors.Is(err, dht.ErrOverflow):
		return "ERR increment would produce NaN or Infinity"
	case a == answerLength && errors.Is(err, dht.ErrTooLarge):
		return errLongString
	}
	return translate(err)
}

// answer writes the reply for the first of results. The others are the rest of its batch.
func (c *conn) answer(s *step, results []dht.Result) {
	w, r := &c.out, &results[0]
	if s.keys > 0 {
		c.count(s, results)
		return
	}
	if failed(r) {
		w.error(string(s.answer.explain(r.Err)))
		return
	}
	switch s.answer {
	case answerValue:
		w.value(r)
	case answerRange:
		w.bulk(substring(r.Value, s.from, s.to))
	case answerOK:
		if r.Err == nil {
			w.ok()
		} else {
			w.null()
		}
	case answerDone:
		if r.Err == nil {
			w.integer(1)
		} else {
			w.integer(0)
		}
	case answerLength, answerSum:
		w.integer(r.N)
	case answerFloat:
		w.bulk(r.Value)
	case answerType:
		if r.Found {
			w.status("string")
		} else {
			w.status("none")
		}
	default:
		w.integer(s.answer.lifetime(r))
	}
}

func (w *writer) value(r *dht.Result) {
	if r.Found {
		w.bulk(r.Value)
	} else {
		w.null()
	}
}

// substring returns the bytes from one offset to another, inclusive. Negative ones count from the end.
func substring(value []byte, from, to int64) []byte {
	length := int64(len(value))
	if to < 0 && from < 0 && from > to {
		return nil
	}
	if from < 0 {
		from = max(from+length, 0)
	}
	if to < 0 {
		to = max(to+length, 0)
	}
	if to = min(to, length-1); from > to {
		return nil
	}
	return value[from : to+1]
}

// lifetime is the reply of TTL and its relatives.
func (a answer) lifetime(r *dht.Result) int64 {
	switch {
	case !r.Found:
		return -2
	case r.ExpiresAt.IsZero():
		return -1
	}
	ms := r.ExpiresAt.UnixMilli()
	if a == answerTTL || a == answerPTTL {
		ms = max(ms-time.Now().UnixMilli(), 0)
	}
	if a == answerTTL || a == answerExpireTime {
		return (ms + 500) / 1000
	}
	return ms
}

// A tally gathers the results of a command with several keys, which may span batches.
type tally struct {
	seen, done int
	err        error // the worst failure so far
	began      bool  // MGET's array is started
	shown      int   // and has this many elements
}

// count is answer for one key of a command that may have several.
func (c *conn) count(s *step, results []dht.Result) {
	t, r := &c.tally, &results[0]
	if s.answer == answerValues && t.seen == 0 {
		// One error is better than an array with errors in it, where it is known in time.
		for i := range min(s.keys, len(results)) {
			if r := &results[i]; failed(r) && !bounced(r) {
				t.err = r.Err
			}
		}
		if t.began = t.err == nil; t.began {
			c.out.array(s.keys)
		}
	}
	switch {
	case r.Err == nil:
		t.done++
	case failed(r) && (t.err == nil || errors.Is(r.Err, dht.ErrUnknownOutcome)):
		t.err = r.Err
	}
	if t.began && t.err == nil {
		c.out.value(r)
		t.shown++
	}
	if t.seen++; t.seen == s.keys {
		c.endTally(s.answer, s.keys)
	}
}

// endTally completes the reply to a command with several keys.
func (c *conn) endTally(a answer, keys int) {
	w, t := &c.out, c.tally
	c.tally = tally{}
	switch {
	case t.began:
		for range keys - t.shown {
			w.error(string(translate(t.err)))
		}
	case t.err != nil && t.done > 0 && (a == answerDeleted || a == answerAllOK):
		w.error(fmt.Sprintf("UNCERTAIN only %d of %d keys are known to be written: %v", t.done, keys, t.err))
	case t.err != nil:
		w.error(string(translate(t.err)))
	case a == answerAllOK:
		w.ok()
	default:
		w.integer(int64(t.done))
	}
}
