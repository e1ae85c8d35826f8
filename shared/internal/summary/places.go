package summary

import (
	"context"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/archive"
)

// Places returns the location of every stored copy of the given messages, in the archive's order. The IDs must be complete, not
// prefixes. An empty consumer selects all consumers. A summary stores only hashes of IDs, so the caller must check the IDs of
// the letters that it finds.
func (s Store) Places(ctx context.Context, consumer string, ids []string) ([]archive.Place, []*archive.DamagedError, error) {
	consumers := []string{consumer}
	if consumer == "" {
		var err error
		if consumers, err = s.consumers(ctx); err != nil {
			return nil, nil, err
		}
	}
	places, damage := make([][]archive.Place, len(consumers)), make([][]*archive.DamagedError, len(consumers))
	err := s.catchUpEach(ctx, consumers, func(i int, u *update) {
		if u.worthSaving() {
			_ = u.saveAll(ctx) // saving is optional, as in Read
		}
		places[i], damage[i] = u.placesOf(ids), u.damage
	})
	return slices.SortedFunc(slices.Values(slices.Concat(places...)), archive.Place.Compare), slices.Concat(damage...), err
}

func (u *update) placesOf(ids []string) (places []archive.Place) {
	wanted := map[uint64]bool{}
	for _, id := range ids {
		wanted[u.old.hash(id)] = true
	}
	for e := range u.entries() {
		if wanted[e.message] {
			places = append(places, archive.Place{Object: u.objects[e.Object].Key, Line: int(e.Line)})
		}
	}
	return places
}
