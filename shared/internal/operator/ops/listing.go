package ops

import (
	"cmp"
	"context"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/archive"
)

// Listed is a letter's status and its place in the archive. It is for a caller that counts many
// letters and shows a few.
type Listed struct {
	Status   Status
	failedAt int64
	place    archive.Place
}

// List is Letters without the letters' contents, so the summaries can often answer it. Letters that
// failed at the same time are in the archive's order.
func (s *Stage) List(ctx context.Context, f Filter) ([]Listed, Damage, error) {
	search := s.search(f)
	selected, err := latest(ctx, search, func(c *storedCopy) Listed { return Listed{Status: c.head.Status, place: c.place} })
	if err != nil {
		return nil, search.damage, err
	}
	list := make([]Listed, 0, lengthOf(selected))
	for at, l := range selected {
		l.failedAt = at.UnixMicro()
		list = append(list, l)
	}
	slices.SortFunc(list, func(a, b Listed) int {
		if a.failedAt != b.failedAt {
			return cmp.Compare(b.failedAt, a.failedAt)
		}
		return a.place.Compare(b.place)
	})
	return list, search.damage, nil
}

// Summaries reads some listed letters, and masks them. It keeps their order, and leaves out any that
// have since expired or been erased.
func (v View) Summaries(ctx context.Context, list []Listed) (rows []Summary, _ Damage, _ error) {
	q, decode := archive.Query{SkipMissing: true}, headOf
	if v.MasksAny() {
		decode = (*archive.Entry).Letter // masking needs the body, to find the values to hide in the error
	}
	for _, l := range list {
		q.Places = append(q.Places, l.place)
	}
	search, byPlace := v.Stage.search(Filter{}), map[archive.Place]Summary{}
	err := search.loadParts(ctx, q, decode, func(l archive.Stored) error {
		byPlace[l.Place] = v.summaryOf(Letter{Letter: l.Letter})
		return nil
	})
	for _, l := range list {
		if row, found := byPlace[l.place]; found {
			row.Status = l.Status
			rows = append(rows, row)
		}
	}
	return rows, search.damage, err
}
