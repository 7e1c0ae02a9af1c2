package resp

import (
	"bytes"
	"math"
)

// A protocolError is input that cannot be followed any further, so it ends the connection.
type protocolError string

func (e protocolError) Error() string { return "ERR Protocol error: " + string(e) }

const (
	errCount         protocolError = "invalid multibulk length"
	errLength        protocolError = "invalid bulk length"
	errLineEnd       protocolError = "invalid CRLF in request"
	errStrangerCount protocolError = "unauthenticated multibulk length"
	errStrangerBulk  protocolError = "unauthenticated bulk length"
)

// maxHeader is room for a mark, a 64-bit number and a line end.
const maxHeader = 23

// A parser finds where commands end. It keeps its place in one that has only partly arrived, and
// holds no memory, whatever lengths are claimed.
type parser struct {
	limit int // on a command's length

	count int // arguments of this command
	left  int // those not yet passed
	first int // offset of the first
	at    int // offset of the next
	need  int // the least length that the command is known to have
}

// parse returns the command at the start of input and its length, or a length of zero if more must
// arrive. The next call must be given the same start, or what follows a whole command. A command
// can be empty. A stranger is a client that has yet to authenticate.
//
// The error is a protocolError, errHTTP, or the refusal of a command that is too large. Then p.left
// arguments, from p.at on, remain to be skipped.
func (p *parser) parse(input []byte, stranger bool) (args, int, error) {
	if p.left == 0 {
		if len(input) == 0 {
			return args{}, 0, nil
		}
		if input[0] != '*' {
			return p.parseInline(input, stranger)
		}
		count, n, err := parseHeader(input, errCount)
		switch {
		case n == 0 || count <= 0:
			return args{}, n, err
		case count > math.MaxInt32:
			return args{}, 0, errCount
		case stranger && count > maxStrangerArguments:
			return args{}, 0, errStrangerCount
		}
		p.count, p.left, p.first, p.at = int(count), int(count), n, n
		if count > maxArguments {
			return args{}, 0, errManyArgs
		}
	}
	for ; p.left > 0; p.left-- {
		size, n, err := parseBulkHeader(input[p.at:])
		if n == 0 {
			return args{}, 0, err
		}
		p.need = p.at + n + size + 2
		switch {
		case stranger && p.need > maxStrangerCommand-maxHeader:
			return args{}, 0, errStrangerBulk
		case size > maxArgument:
			return args{}, 0, errLongArgument
		case p.need > p.limit:
			return args{}, 0, tooLarge("command", p.limit)
		case p.need > len(input):
			return args{}, 0, nil
		case input[p.need-2] != '\r' || input[p.need-1] != '\n':
			return args{}, 0, errLineEnd
		}
		p.at = p.need
	}
	command, n := args{input[p.first:p.at], p.count}, p.at
	p.restart()
	return command, n, nil
}

func (p *parser) restart() { *p = parser{limit: p.limit} }

// parseBulkHeader reads the line before an argument. Its length n is zero if it is not whole.
func parseBulkHeader(input []byte) (size, n int, err error) {
	if len(input) == 0 {
		return 0, 0, nil
	}
	if input[0] != '$' {
		return 0, 0, protocolError("expected '$', got '" + string(input[:1]) + "'")
	}
	claim, n, err := parseHeader(input, errLength)
	if claim < 0 || claim > maxClaim {
		return 0, 0, errLength
	}
	return int(claim), n, err
}

// parseHeader reads a line of a mark and a number. Its length n is zero if it is not whole.
func parseHeader(input []byte, invalid error) (number int64, n int, err error) {
	end := 1
	for ; end < len(input) && input[end] != '\r'; end++ {
		if end == maxHeader-2 {
			return 0, 0, invalid
		}
	}
	if end+2 > len(input) {
		return 0, 0, nil
	}
	if input[end+1] != '\n' {
		return 0, 0, errLineEnd
	}
	number, ok := parseInt(input[1:end])
	if !ok {
		return 0, 0, invalid
	}
	return number, end + 2, nil
}

// parseInt reads an integer in the one form that Valkey accepts: no plus, space or leading zero.
func parseInt(text []byte) (int64, bool) {
	digits, most := text, uint64(math.MaxInt64)
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		digits, most = text[1:], most+1
	}
	if len(digits) == 0 || len(digits) > 19 || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	var n uint64
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = n*10 + uint64(digit-'0')
	}
	if negative {
		return -int64(n), n <= most
	}
	return int64(n), n <= most
}

// args are the arguments of a command that have not been read yet, as bulk strings that the parser
// has checked. They lie in the connection's input, and are valid until it reads again.
type args struct {
	encoded []byte
	left    int
}

// next returns the next argument, of which there must be one.
func (a *args) next() []byte {
	size, at := 0, 1
	for ; a.encoded[at] != '\r'; at++ {
		size = size*10 + int(a.encoded[at]-'0')
	}
	start, end := at+2, at+2+size
	arg := a.encoded[start:end:end]
	a.encoded, a.left = a.encoded[end+2:], a.left-1
	return arg
}

// nextInt returns the next argument as an integer.
func (a *args) nextInt() (int64, error) {
	n, ok := parseInt(a.next())
	if !ok {
		return 0, errNotInteger
	}
	return n, nil
}

// A word holds the name of a command or an option, in lower case.
type word [24]byte

// fold returns name in lower case, or nothing if it is too long to be a word.
func (w *word) fold(name []byte) []byte {
	if len(name) > len(w) {
		return nil
	}
	for i, b := range name {
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		w[i] = b
	}
	return w[:len(name)]
}

// is reports whether arg is the given lower-case word, in any case.
func is(arg []byte, lower string) bool {
	var w word
	return string(w.fold(arg)) == lower
}

// excerpt returns what an error may quote of an argument.
func excerpt(arg []byte, most int) []byte {
	arg, _, _ = bytes.Cut(arg[:min(len(arg), most)], []byte{0})
	return arg
}
