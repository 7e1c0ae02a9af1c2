package resp

import (
	"sort"

	"golang.org/x/sync/semaphore"
)

// Lent returns how much of the budget is in use, provided that nobody is borrowing or waiting.
func (s *Server) Lent() int64 {
	lent := s.cfg.MaxBuffered
	for _, share := range []*semaphore.Weighted{s.budget.small, s.budget.large} {
		lent -= int64(sort.Search(int(s.cfg.MaxBuffered), func(n int) bool {
			ok := share.TryAcquire(int64(n + 1))
			if ok {
				share.Release(int64(n + 1))
			}
			return !ok
		}))
	}
	return lent
}

// Connections returns how many connections are open.
func (s *Server) Connections() int { return s.connections() }

// Knows reports whether the server carries out a command or refuses it by name.
func (s *Server) Knows(name string) bool { return s.commands[name] != nil }
