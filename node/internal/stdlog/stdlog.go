// Package stdlog takes the lines of libraries that know only package log to a zerolog logger.
package stdlog

import (
	"log"
	"strings"

	"github.com/rs/zerolog"
)

// Warnings returns a logger of which each line becomes the field "problem" of a warning.
func Warnings(to zerolog.Logger, message string) *log.Logger {
	return log.New(writer{to, message}, "", 0)
}

type writer struct {
	to      zerolog.Logger
	message string
}

func (w writer) Write(line []byte) (int, error) {
	w.to.Warn().Str("problem", strings.TrimSpace(string(line))).Msg(w.message)
	return len(line), nil
}
