package summary

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/settings"
)

// Places returns where every copy of the messages with these whole IDs is stored, in the archive's
// order. An empty consumer selects all. A summary has only hashes, so the caller must check the IDs.
func (s Store) Places(ctx context.Context, consumer string, ids []string) ([]archive.Place, []*archive.DamagedError, error) {
	consumers := []string{consumer}
	if consumer == "" {
		all, strays, err := s.Archive.Folders(ctx, settings.LettersPrefix)
		if err != nil {
			return nil, nil, err
		}
		if consumers = all; strays {
			return nil, nil, ErrMisfiled
		}
	}
	places, damage := make([][]archive.Place, len(consumers)), make([][]*archive.DamagedError, len(consumers))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelConsumers)
	for i, consumer := range consumers {
		reads.Go(func() error {
			u := s.open(ctx, consumer)
			if err := u.catchUp(ctx); err != nil {
				return err
			}
			if u.worthSaving() {
				_ = u.saveAll(ctx) // as in Read
			}
			places[i], damage[i] = u.placesOf(ids), u.damage
			return nil
		})
	}
	err := reads.Wait()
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
