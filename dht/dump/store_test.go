package dump

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/ringlet-dht/ringlet/dht"
)

// scripted is a key whose puts end as told, and whose reads find the values given, "" for none.
type scripted struct {
	outcomes   []error
	values     []string
	conditions []dht.Option
}

func (s *scripted) Put(_ context.Context, _ string, _ []byte, opts ...dht.Option) (uint64, error) {
	s.conditions = append(s.conditions, opts[1:]...)
	err := s.outcomes[0]
	s.outcomes = s.outcomes[1:]
	return 0, err
}

func (s *scripted) Get(context.Context, string) (dht.Item, error) {
	if len(s.values) == 0 {
		return dht.Item{}, dht.ErrUnavailable
	}
	value := s.values[0]
	if s.values = s.values[1:]; value == "" {
		return dht.Item{}, dht.ErrNotFound
	}
	return dht.Item{Value: []byte(value), Version: 7}, nil
}

func TestOnlyConditionalPutsAreRepeated(t *testing.T) {
	unknown, conflict := dht.ErrUnknownOutcome, dht.ErrConflict
	absent, seen := dht.IfAbsent(), dht.IfVersion(7)
	for name, c := range map[string]struct {
		key        scripted
		conditions []dht.Option
		err        error
	}{
		"it had happened": {scripted{outcomes: []error{unknown}, values: []string{"new"}}, []dht.Option{absent}, nil},
		"it had not":      {scripted{outcomes: []error{unknown, nil}, values: []string{""}}, []dht.Option{absent, absent}, nil},
		"over a value":    {scripted{outcomes: []error{conflict, unknown, nil}, values: []string{"old", "old"}}, []dht.Option{absent, seen, seen}, nil},
		"still in doubt":  {scripted{outcomes: []error{unknown}}, []dht.Option{absent}, unknown},
		"a busy key": {
			scripted{outcomes: append(slices.Repeat([]error{conflict}, 5), unknown), values: slices.Repeat([]string{"old"}, 5)},
			[]dht.Option{absent, seen, seen, seen, seen}, unknown,
		},
	} {
		err := store(t.Context(), &c.key, &Record{Value: []byte("new")})
		if !errors.Is(err, c.err) || !slices.Equal(c.key.conditions, c.conditions) || len(c.key.outcomes) > 0 {
			t.Errorf("%s: %v, with %+v", name, err, c.key)
		}
	}
}
