package search

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// archive stores letters as the archiver does, with their places.
func (s *stage) archive(t *testing.T, letters ...letter.Letter) {
	key, _ := s.store(t, letters)
	var entries []ledger.IndexEntry
	for _, l := range letters {
		entries = append(entries, ledger.IndexEntry{ID: l.ID, SQSID: key})
	}
	require.NoError(t, ledger.Ledger{Table: s.table, Consumer: letters[0].Consumer}.SaveIndex(t.Context(), key, entries, time.Now(), 7))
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

func TestShowScansWhenTheIndexNamesAMissingObject(t *testing.T) {
	s, opened := fortyObjects(t)
	again := batch(17, 5)[3]
	again.Replay = 1
	// The letter was stored, and then delivered again in a batch whose object was not written.
	key, _ := s.store(t, []letter.Letter{again})
	entries := []ledger.IndexEntry{{ID: again.ID, SQSID: "again"}}
	require.NoError(t, ledger.Ledger{Table: s.table, Consumer: again.Consumer}.SaveIndex(t.Context(), key+".unwritten", entries, time.Now(), 7))
	l, damage, err := opened.Find(t.Context(), "", again.ID)
	require.NoError(t, err)
	assert.Empty(t, damage)
	assert.Equal(t, 1, l.Replay)
}

func TestShowReadsTheFirstReleasesIndex(t *testing.T) {
	s, opened := fortyObjects(t)
	old := batch(99, 1)[0]
	key, _ := s.store(t, []letter.Letter{old})
	require.NoError(t, s.table.Put(t.Context(), []ledger.Row{{
		Key:  ledger.Key{Partition: old.Consumer + "#places", Sort: old.ID + " 52c8f6f82782f628"},
		Data: fmt.Sprintf(`{"version":1,"object":%q}`, key),
	}}))
	l, _, err := opened.Find(t.Context(), "", old.ID[:8])
	require.NoError(t, err)
	assert.Equal(t, old.ID, l.ID)
	assert.Equal(t, []string{strings.TrimPrefix(key, settings.LettersPrefix)}, slices.Compact(s.reads()))
}
