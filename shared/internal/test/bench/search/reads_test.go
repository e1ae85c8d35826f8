package search

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
)

// archive stores letters as the archiver does, with their places.
func (s *stage) archive(t *testing.T, letters ...letter.Letter) {
	key, _ := s.store(t, letters)
	var ids []string
	for _, l := range letters {
		ids = append(ids, l.ID)
	}
	require.NoError(t, ledger.Ledger{Table: s.table, Consumer: letters[0].Consumer}.SaveIndex(t.Context(), key, ids, time.Now(), 7))
}

// fortyObjects are those of four consumers on ten days.
func fortyObjects(t *testing.T) (*stage, *ops.Stage) {
	s := newStage(t)
	for n := range 40 {
		s.archive(t, batch(n, 5)...)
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
		assert.Len(t, s.reads(), c.objects)

		_, _, err = opened.Groups(t.Context(), c.filter)
		require.NoError(t, err)
		for _, key := range s.reads() {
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
	s.archive(t, again)
	for _, prefix := range []string{first.ID, first.ID[:8]} {
		id, replay, reads := find(prefix)
		assert.Equal(t, []any{first.ID, 1}, []any{id, replay})
		assert.Equal(t, 3, reads, "its two objects, and the later again for the whole letter")
	}

	// A Kafka ID is the start of many others.
	var records []letter.Letter
	for offset := range 300 {
		l := first
		l.ID = fmt.Sprint("topic-0-", offset)
		records = append(records, l)
	}
	s.archive(t, records...)
	id, _, reads := find("topic-0-1")
	assert.Equal(t, []any{"topic-0-1", 2}, []any{id, reads})
	_, _, err := opened.Find(t.Context(), "", "topic-0-")
	require.ErrorIs(t, err, ops.ErrAmbiguous)
	assert.Len(t, s.reads(), 1)

	copiedIn := batch(99, 1)
	s.store(t, copiedIn)
	id, _, _ = find(copiedIn[0].ID)
	assert.Equal(t, copiedIn[0].ID, id, "a letter that the index lacks is still found")
}
