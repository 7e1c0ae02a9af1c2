package resp

import "strings"

const errLongPattern refusal = "ERR pattern is too large: the limit is 64 KiB, and 1024 characters from the first wildcard on"

// A glob is a pattern of KEYS, SCAN or CONFIG GET.
type glob struct {
	prefix string    // what stands before the first wildcard
	rest   []element // and from there on
	// empty says whether the empty key matches, which in Valkey it does for "*" but not for "**".
	empty bool
}

// An element matches one byte of a set, or is a star.
type element struct {
	star bool
	set  [4]uint64
}

func (e *element) add(from, to byte) {
	for b := int(min(from, to)); b <= int(max(from, to)); b++ {
		e.set[b/64] |= 1 << (b % 64)
	}
}

func (e *element) has(b byte) bool { return e.set[b/64]&(1<<(b%64)) != 0 }

func compileGlob(pattern []byte) (glob, error) {
	if len(pattern) > maxInline {
		return glob{}, errLongPattern
	}
	g := glob{empty: len(pattern) == 0 || string(pattern) == "*"}
	var prefix []byte
	for len(pattern) > 0 {
		var e element
		b := pattern[0]
		switch pattern = pattern[1:]; b {
		case '*':
			e.star = true
		case '?':
			e.add(0, 255)
		case '[':
			pattern = e.addClass(pattern)
		default:
			if b == '\\' && len(pattern) > 0 {
				b, pattern = pattern[0], pattern[1:]
			}
			if len(g.rest) == 0 {
				prefix = append(prefix, b)
				continue
			}
			e.add(b, b)
		}
		if g.rest = append(g.rest, e); len(g.rest) > maxWildcards {
			return glob{}, errLongPattern
		}
	}
	g.prefix = string(prefix)
	return g, nil
}

// addClass reads what follows an opening bracket, and returns the rest. The pattern's end closes it too.
func (e *element) addClass(pattern []byte) []byte {
	negated := len(pattern) > 0 && pattern[0] == '^'
	if negated {
		pattern = pattern[1:]
	}
	for len(pattern) > 0 && pattern[0] != ']' {
		from, to, n := pattern[0], pattern[0], 1
		if from == '\\' && len(pattern) >= 2 {
			from, to, n = pattern[1], pattern[1], 2
		} else if len(pattern) >= 3 && pattern[1] == '-' {
			to, n = pattern[2], 3
		}
		e.add(from, to)
		pattern = pattern[n:]
	}
	if negated {
		for i := range e.set {
			e.set[i] = ^e.set[i]
		}
	}
	return pattern[min(1, len(pattern)):]
}

// matches takes at most the key's length times the pattern's: on a mismatch only the last star takes
// one more byte, since whatever an earlier star could take, it can too.
func (g *glob) matches(key string) bool {
	if key == "" {
		return g.empty
	}
	key, ok := strings.CutPrefix(key, g.prefix)
	if !ok {
		return false
	}
	at, star, taken := 0, -1, 0
	for k := 0; k < len(key); {
		switch {
		case at < len(g.rest) && g.rest[at].star:
			if star, taken, at = at, k, at+1; at == len(g.rest) {
				return true
			}
		case at < len(g.rest) && g.rest[at].has(key[k]):
			at, k = at+1, k+1
		case star >= 0:
			taken++
			at, k = star+1, taken
		default:
			return false
		}
	}
	for at < len(g.rest) && g.rest[at].star {
		at++
	}
	return at == len(g.rest)
}
