package httpapi

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/ringlet-dht/ringlet/dht"
)

const maxTags = 256

// etag returns the entity tag of a version.
func etag(version uint64) string {
	var room [22]byte
	return string(append(strconv.AppendUint(append(room[:0], '"'), version, 10), '"'))
}

// tags are what an If-Match or If-None-Match header lists.
type tags struct {
	given, star bool
	versions    []uint64 // tags that are no version match nothing, and are left out
}

// parseTags reads the lines of one such header. Weak tags count only if weakToo is set.
func parseTags(lines []string, weakToo bool) (tags, error) {
	t := tags{given: len(lines) > 0}
	rest := strings.Trim(strings.Join(lines, ","), " \t")
	if t.star = rest == "*"; t.star {
		return t, nil
	}
	for count := 0; ; count++ {
		if rest = strings.TrimLeft(rest, " \t,"); rest == "" {
			return t, nil
		}
		quoted, weak := strings.CutPrefix(rest, "W/")
		inside, opened := strings.CutPrefix(quoted, `"`)
		tag, after, closed := strings.Cut(inside, `"`)
		if !opened || !closed || count == maxTags {
			return t, fmt.Errorf(`%w: If-Match and If-None-Match take * or up to %d ETags, quotes included, such as "42"`,
				dht.ErrInvalid, maxTags)
		}
		if version, err := strconv.ParseUint(tag, 10, 64); err == nil && strconv.FormatUint(version, 10) == tag && (weakToo || !weak) {
			t.versions = append(t.versions, version)
		}
		rest = after
	}
}

func (t tags) match(found bool, version uint64) bool {
	return found && (t.star || slices.Contains(t.versions, version))
}

// conditions are a request's If-Match and If-None-Match.
type conditions struct{ match, noneMatch tags }

func parseConditions(h http.Header) (c conditions, err error) {
	if c.match, err = parseTags(h["If-Match"], false); err == nil {
		c.noneMatch, err = parseTags(h["If-None-Match"], true)
	}
	return c, err
}

// allow reports whether a key in this state may be written.
func (c conditions) allow(found bool, version uint64) bool {
	return (!c.match.given || c.match.match(found, version)) && !c.noneMatch.match(found, version)
}

// option returns the one option that says the same for this kind of write, if there is one.
func (c conditions) option(kind dht.Kind) (option dht.Option, ok bool) {
	switch {
	case c.match.star && !c.noneMatch.given:
		return dht.IfPresent(), true
	case len(c.match.versions) == 1 && !c.noneMatch.given:
		return dht.IfVersion(c.match.versions[0]), true
	case c.noneMatch.star && !c.match.given && kind != dht.OpDelete:
		return dht.IfAbsent(), true
	}
	return option, false
}
