package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-isatty"

	"github.com/ringlet-dht/ringlet/cmd/internal/bytesize"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// report prints a result as JSON, or as describe puts it.
func (f reportFlags) report(result any, describe func(*page)) error {
	if f.JSON {
		return printJSON(result)
	}
	var p page
	describe(&p)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	if _, err := p.text.WriteTo(table); err != nil {
		return err
	}
	return table.Flush()
}

// A page is text for people. Rows that follow each other are aligned as a table.
type page struct{ text bytes.Buffer }

func (p *page) line(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

func (p *page) row(cells ...any) {
	for i, cell := range cells {
		if i > 0 {
			p.text.WriteByte('\t')
		}
		p.text.WriteString(printable(fmt.Sprint(cell), ""))
	}
	p.text.WriteByte('\n')
}

// table starts a table, after an empty line.
func (p *page) table(headings ...any) {
	p.row()
	p.row(headings...)
}

func printJSON(result any) error { return writeJSON(os.Stdout, result) }

func writeJSON(w io.Writer, result any) error {
	var raw, safe bytes.Buffer
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(result); err != nil {
		return err
	}
	for _, r := range raw.String() {
		if r != '\n' && steersTerminal(r) { // JSON allows some of them bare
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}

// note tells the user something that is not a result.
func note(message string) { fmt.Fprintln(os.Stderr, "dhtnode:", printable(message, "\n")) }

func isTerminal(file *os.File) bool { return isatty.IsTerminal(file.Fd()) }

func steersTerminal(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// printable escapes what a terminal would obey or garble, except for the characters in keep.
func printable(text, keep string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, n := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && n == 1 || steersTerminal(r) && !strings.ContainsRune(keep, r) {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(text[:n]), `"`))
		} else {
			b.WriteString(text[:n])
		}
		text = text[n:]
	}
	return b.String()
}

// percent never shows a share that is there as zero.
func percent(share float64) string {
	if share > 0 && share < 0.0005 {
		return "<0.1%"
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}

func size(bytes int64) string { return bytesize.Size(bytes).String() }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func list(items []string) string {
	if len(items) == 0 {
		return "-"
	}
	return strings.Join(items, " ")
}

// addressList names each of the peers once, in order of address.
func addressList(peers []wire.Peer) string {
	var addrs []string
	for _, peer := range peers {
		addrs = append(addrs, peer.Addr)
	}
	slices.Sort(addrs)
	return list(slices.Compact(addrs))
}
