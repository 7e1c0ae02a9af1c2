package resp

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/ringlet-dht/ringlet/dht"
)

const (
	// cursorShift drops the low bits of a point, since JavaScript's numbers hold 53. The scan then
	// goes on from a little earlier, which can only repeat a key.
	cursorShift = 64 - 53

	defaultScanCount = 10
	maxScanCount     = 100_000
	maxScanReply     = smallLoan / 2 // after which SCAN returns, whatever its COUNT
	pageKeys         = 256

	errManyScans refusal = "TRYAGAIN too many commands that span the ring are under way on this node"
)

// A keyList gathers the keys that match a pattern, encoded.
type keyList struct {
	buffer
	pattern glob
	count   int
}

func (c *conn) scan(a args) error {
	cursor, err := strconv.ParseUint(strings.TrimPrefix(string(excerpt(a.next(), maxQuoted)), "+"), 10, 64-cursorShift)
	if err != nil {
		return refusal("ERR invalid cursor")
	}
	pattern, count, wanted, err := scanOptions(a)
	if err != nil {
		return err
	}
	list, err := c.newKeyList(pattern)
	if err != nil {
		return err
	}
	defer list.release()
	from := cursor << cursorShift
	for more := wanted; more; {
		limit := int(min(max(count, 1), pageKeys))
		if from, err = list.addPage(from, limit); err != nil {
			return err
		}
		count -= int64(limit)
		// The client must get a new cursor, even if the bits that it is given have not changed yet.
		more = from != 0 && (count > 0 && len(list.bytes) < maxScanReply || from>>cursorShift == cursor)
	}
	if !wanted {
		from = 0
	}
	c.out.array(2)
	c.out.text(strconv.FormatUint(from>>cursorShift, 10))
	list.writeTo(&c.out)
	return nil
}

// scanOptions reads the options of SCAN. Keys are wanted unless they must be of another type.
func scanOptions(a args) (pattern []byte, count int64, wanted bool, err error) {
	pattern, count, wanted = []byte("*"), defaultScanCount, true
	for a.left > 0 && err == nil {
		switch option := a.next(); {
		case is(option, "novalues"):
			err = refusal("ERR NOVALUES option can only be used in HSCAN")
		case a.left == 0:
			err = errSyntax
		case is(option, "match"):
			pattern = a.next()
		case is(option, "count"):
			if count, err = a.nextInt(); err == nil && count < 1 {
				err = errSyntax
			}
		case is(option, "type"):
			name := a.next()
			wanted = is(name, "string")
			others := []string{"list", "set", "zset", "hash", "stream"}
			if !wanted && !slices.ContainsFunc(others, func(other string) bool { return is(name, other) }) {
				err = refusef("ERR unknown type name '%s'", excerpt(name, maxQuoted))
			}
		default:
			err = errSyntax
		}
	}
	return pattern, min(count, maxScanCount), wanted, err
}

func (c *conn) keys(a args) error {
	list, err := c.newKeyList(a.next())
	if err != nil {
		return err
	}
	defer list.release()
	for from, more := uint64(0), true; more; more = from != 0 {
		if from, err = list.addPage(from, pageKeys); err != nil {
			return err
		}
	}
	list.writeTo(&c.out)
	return nil
}

// newKeyList first runs what is queued, so that the list reflects it.
func (c *conn) newKeyList(pattern []byte) (keyList, error) {
	c.runBatch()
	g, err := compileGlob(pattern)
	return keyList{buffer: buffer{server: c.server}, pattern: g}, err
}

// addPage looks at about limit keys from a point on, and returns where to go on, or zero at the end.
func (l *keyList) addPage(from uint64, limit int) (next uint64, err error) {
	s := l.server
	if err := s.awaitScan(); err != nil {
		return 0, err
	}
	defer s.scans.Release(1)
	entries, next, err := s.client.ScanPage(s.ctx, dht.Query{Prefix: l.pattern.prefix, KeysOnly: true, Cursor: from}, limit)
	if err != nil {
		return 0, translate(err)
	}
	for _, entry := range entries {
		if s.ctx.Err() != nil { // long keys can be slow to match
			return 0, errQuit
		}
		if !l.pattern.matches(entry.Key) {
			continue
		}
		need := len(l.bytes) + maxHeader + len(entry.Key)
		if need > s.maxMessage {
			return 0, tooLarge("reply", s.maxMessage) + "; use SCAN"
		}
		if need > cap(l.bytes) {
			if err := l.resize(min(max(need, 2*cap(l.bytes)), s.maxMessage)); err != nil {
				return 0, err
			}
		}
		l.bytes = appendBulk(l.bytes, entry.Key)
		l.count++
	}
	return next, nil
}

func (l *keyList) writeTo(w *writer) {
	w.array(l.count)
	w.raw(l.bytes)
}

// awaitScan takes one of the turns that keep work on the whole ring from crowding out work on keys.
func (s *Server) awaitScan() error {
	if _, err := (loan{s.scans, 1}).await(s.ctx); err != nil {
		return errManyScans
	}
	return nil
}

func (c *conn) dbSize(args) error {
	n, err := c.countKeys()
	if err == nil {
		c.out.integer(n)
	}
	return err
}

func (c *conn) countKeys() (int64, error) {
	c.runBatch()
	if err := c.server.awaitScan(); err != nil {
		return 0, err
	}
	defer c.server.scans.Release(1)
	n, err := c.server.client.Count(c.server.ctx)
	if err != nil {
		return 0, translate(err)
	}
	return n, nil
}

func (c *conn) flushAll(a args) error {
	if a.left > 0 {
		if mode := a.next(); a.left > 0 || !is(mode, "sync") && !is(mode, "async") {
			return errSyntax
		}
	}
	c.runBatch()
	if err := c.server.deleteAll(); err != nil {
		return err
	}
	return c.agree(a)
}

func (s *Server) deleteAll() error {
	if err := s.awaitScan(); err != nil {
		return err
	}
	defer s.scans.Release(1)
	switch deleted, err := s.client.DeleteAll(s.ctx, ""); {
	case err == nil:
		return nil
	case deleted > 0 && !errors.Is(err, dht.ErrUnknownOutcome):
		return refusef("UNCERTAIN only %d keys were deleted: %v", deleted, err)
	default:
		return translate(err)
	}
}
