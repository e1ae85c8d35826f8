package ops

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/message"
)

func TestSorterSortsAcrossRuns(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, runValues, 3*runValues + blockValues + 1} {
		s, want := sorter[int]{compare: func(a, b *int) int { return cmp.Compare(*a, *b) }}, []int(nil)
		for range size {
			want = append(want, random.IntN(size))
			s.add(want[len(want)-1])
		}
		slices.Sort(want)
		sorted, err := s.sorted()
		require.NoError(t, err)
		for _, limit := range []int{size, size / 2, size} {
			var got []int
			for value := range sorted {
				if len(got) == limit {
					break
				}
				got = append(got, *value)
			}
			require.True(t, slices.Equal(want[:limit], got), "the first %d of %d", limit, size)
		}
	}
}

func TestAPlanOfManyBlocksKeepsEachLetter(t *testing.T) {
	t.Parallel()
	const n = 2*blockValues + 7
	s := folderOf(t, n, func(i int) message.Message {
		return message.Message{Key: fmt.Sprint("键\xff", i), Origin: message.Origin{SentAt: time.Unix(int64(i), 1).UTC()}}
	})
	want := map[archive.Place]storedCopy{}
	search := s.search(Filter{})
	search.forAction, search.fullRecords = true, true
	copies, err := latest(t.Context(), search, func(c *storedCopy) storedCopy { return *c })
	require.NoError(t, err)
	for _, c := range copies {
		if c.head.Error, c.matches = "", false; c.place.Line > blockValues && c.place.Line%2 == 0 {
			want[c.place] = c
		}
	}

	all, _, err := s.selectForAction(t.Context(), Filter{})
	require.NoError(t, err)
	require.Equal(t, n, all.len())
	got := map[archive.Place]storedCopy{}
	for c := range all.filter(func(c *storedCopy) bool { return c.place.Line > blockValues && c.place.Line%2 == 0 }).all {
		got[c.place] = *c
	}
	require.Equal(t, want, got)
}
