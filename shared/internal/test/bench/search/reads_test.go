package search

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
)

// fortyObjects are those of four consumers on ten days.
func fortyObjects(t *testing.T) (*stage, *ops.Stage) {
	s := newStage(t)
	for n := range 40 {
		s.store(t, batch(n, 5))
	}
	opened, err := ops.Open(t.Context(), s.Target)
	require.NoError(t, err)
	return s, opened
}

func TestConsumerAndSinceReadOnlyTheirPartitions(t *testing.T) {
	s, opened := fortyObjects(t)
	ninthDay := firstDay.AddDate(0, 0, 8)
	for _, c := range []struct {
		filter  ops.Filter
		objects int
		keys    string
	}{
		{ops.Filter{}, 40, `.`},
		{ops.Filter{Consumer: "consumer-1"}, 10, `^consumer=consumer-1/`},
		{ops.Filter{Since: ninthDay}, 8, `/date=2026-03-(09|10)/`},
		{ops.Filter{Consumer: "consumer-1", Since: ninthDay}, 2, `^consumer=consumer-1/date=2026-03-(09|10)/`},
	} {
		letters, _, err := opened.Letters(t.Context(), c.filter)
		require.NoError(t, err)
		assert.Len(t, letters, 5*c.objects)
		reads := s.reads()
		assert.Len(t, reads, c.objects)
		for _, key := range reads {
			assert.Regexp(t, c.keys, key)
		}
	}
}

func TestShowReadsOnlyItsLettersObjects(t *testing.T) {
	s, opened := fortyObjects(t)
	find := func(prefix string) (id string, replay, reads int) {
		l, _, err := opened.Find(t.Context(), "", prefix)
		require.NoError(t, err)
		return l.ID, l.Replay, len(s.reads())
	}
	first := batch(17, 5)[3]
	again := first
	again.Replay, again.FailedAt = 1, first.FailedAt.AddDate(0, 0, 2)
	s.store(t, []letter.Letter{again})
	// A Kafka ID is the start of many others.
	records := slices.Repeat([]letter.Letter{first}, 300)
	for offset := range records {
		records[offset].ID = fmt.Sprint("topic-0-", offset)
	}
	s.store(t, records)
	require.NoError(t, s.summaries.Maintain(t.Context(), time.Now()))
	s.reads()

	id, replay, reads := find(first.ID)
	assert.Equal(t, []any{first.ID, 1}, []any{id, replay})
	assert.Equal(t, 3, reads, "its two objects, and the later again for the whole letter")
	id, _, reads = find("topic-0-1")
	assert.Equal(t, []any{"topic-0-1", 2}, []any{id, reads})

	id, replay, _ = find(first.ID[:8])
	assert.Equal(t, []any{first.ID, 1}, []any{id, replay})
	_, _, err := opened.Find(t.Context(), "", "topic-0-")
	require.ErrorIs(t, err, ops.ErrAmbiguous)

	newer := batch(99, 1)
	s.store(t, newer)
	id, _, _ = find(newer[0].ID)
	assert.Equal(t, newer[0].ID, id, "a letter that is newer than the summary is found")
}
