package resp

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
)

const (
	errLongInline protocolError = "too big inline request"
	errQuotes     protocolError = "unbalanced quotes in request"
)

// errHTTP ends a connection with no reply. A web page can make a browser send a request to this
// port, and the lines of its body would be taken for commands.
var errHTTP = errors.New("an HTTP request")

// parseInline is parse for a command that is a line of words, as people type them.
func (p *parser) parseInline(input []byte, stranger bool) (args, int, error) {
	limit := maxInline
	if stranger {
		limit = maxStrangerCommand
	}
	input = input[:min(len(input), limit)]
	rest := bytes.IndexByte(input[p.at:], '\n')
	if rest < 0 {
		if p.at = len(input); p.at == limit {
			return args{}, 0, errLongInline
		}
		return args{}, 0, nil
	}
	n := p.at + rest + 1
	p.restart()
	line := bytes.TrimSuffix(input[:n-1], []byte("\r"))
	if isRequestLine(line) {
		return args{}, 0, errHTTP
	}
	command, err := splitWords(bytes.TrimPrefix(line, []byte("\uFEFF"))) // editors start files with one
	if err != nil {
		return args{}, 0, err
	}
	return command, n, nil
}

// isRequestLine reports whether line has the form "METHOD /path HTTP/1.1".
func isRequestLine(line []byte) bool {
	_, rest, _ := bytes.Cut(line, []byte(" "))
	path, version, _ := bytes.Cut(rest, []byte(" "))
	return bytes.HasPrefix(path, []byte("/")) && (string(version) == "HTTP/1.1" || string(version) == "HTTP/1.0")
}

// splitWords encodes the words of a line as the arguments of a command.
func splitWords(line []byte) (command args, err error) {
	var text []byte
	for {
		if line = bytes.TrimLeft(line, " \t\r\v\f"); len(line) == 0 {
			return command, nil
		}
		for text = text[:0]; len(line) > 0 && line[0] != ' ' && line[0] != '\t' && line[0] != '\r'; {
			if line[0] != '"' && line[0] != '\'' {
				text, line = append(text, line[0]), line[1:]
			} else if text, line, err = unquote(text, line); err != nil {
				return args{}, err
			}
		}
		command.encoded = appendBulk(command.encoded, text)
		command.left++
	}
}

// unquote appends to text what stands in the quotes with which line starts, and returns the rest.
func unquote(text, line []byte) (_, rest []byte, _ error) {
	quote := line[0]
	for line = line[1:]; len(line) > 0; {
		b, n := line[0], 1
		switch {
		case b == quote:
			return text, line[1:], nil
		case b != '\\' || len(line) == 1:
		case quote == '"':
			b, n = unescape(line)
		case line[1] == '\'':
			b, n = '\'', 2
		}
		text, line = append(text, b), line[n:]
	}
	return nil, nil, errQuotes
}

// unescape returns the byte that a backslash and what follows stand for, and their length.
func unescape(escape []byte) (b byte, n int) {
	if len(escape) >= 4 && escape[1] == 'x' {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], escape[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if i := strings.IndexByte("nrtba", escape[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return escape[1], 2
}
