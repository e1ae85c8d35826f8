package search

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
)

func TestASelectionThatSummariesKnowReadsOnlyItsObjects(t *testing.T) {
	s := newFilled(t, shape{letters: 200, perObject: 5})
	opened, other := s.open(t), batch(17, 5)[3]
	for name, c := range map[string]struct {
		filter  ops.Filter
		letters int
	}{
		"a cause":   {ops.Filter{Cause: s.rare.CauseID}, 1},
		"a reason":  {ops.Filter{Reasons: []letter.Reason{letter.Rejected}}, 1},
		"a status":  {ops.Filter{Statuses: []ops.Status{ops.StatusDiscarded}}, 0},
		"whole ids": {ops.Filter{IDs: []string{s.rare.ID, other.ID}}, 2},
	} {
		letters, _, err := opened.Letters(t.Context(), c.filter)
		require.NoError(t, err)
		assert.Len(t, letters, c.letters, name)
		assert.Len(t, s.reads(), c.letters, name)

		plan, _, err := opened.PlanDiscard(t.Context(), c.filter)
		require.NoError(t, err)
		assert.Equal(t, c.letters, plan.Letters, name)
		assert.Len(t, s.reads(), c.letters, name)
	}

	// A later letter, which is in neither the summary nor the index, has another cause.
	again := failed(s.rare.Consumer, s.rare.ID, "another fault", s.rare.FailedAt.AddDate(0, 0, 3))
	again.Replay = 1
	s.store(t, []letter.Letter{again})
	plan, _, err := opened.PlanDiscard(t.Context(), ops.Filter{IDs: []string{s.rare.ID}})
	require.NoError(t, err)
	assert.Equal(t, []ops.CauseCount{{Consumer: again.Consumer, CauseID: again.CauseID, Cause: again.Cause, Count: 1}}, plan.Causes)
	letters, _, err := opened.Letters(t.Context(), ops.Filter{Cause: s.rare.CauseID})
	require.NoError(t, err)
	assert.Empty(t, letters)
}

func TestAPageOfLettersReadsOnlyItsObjects(t *testing.T) {
	s := newFilled(t, shape{letters: 200, perObject: 5})
	opened := s.open(t)
	list, _, err := opened.List(t.Context(), ops.Filter{})
	require.NoError(t, err)
	assert.Empty(t, s.reads())
	page, _, err := opened.View(false).Summaries(t.Context(), list[10:13])
	require.NoError(t, err)
	assert.LessOrEqual(t, len(s.reads()), 3)

	all, _, err := opened.Letters(t.Context(), ops.Filter{})
	require.NoError(t, err)
	assert.Len(t, list, len(all))
	assert.Equal(t, all[10:13], page)
}

func TestAnExportFetchesManyObjectsAtOnceAndKeepsTheirOrder(t *testing.T) {
	s := newFilled(t, shape{letters: 120, perObject: 1})
	// In the second pass, which loads the letters, a call is answered only once ten have been made.
	var calls atomic.Int64
	together := make(chan struct{})
	release := sync.OnceFunc(func() { close(together) })
	defer release()
	s.onCall.Store(new(func() {
		s.mu.Lock()
		secondPass := len(s.read) > s.letters
		s.mu.Unlock()
		if !secondPass {
			return
		}
		if calls.Add(1) == 10 {
			release()
		}
		select {
		case <-together:
		case <-time.After(time.Minute):
			t.Error("the objects are fetched one at a time")
			release()
		}
	}))
	var order []string
	_, err := s.open(t).Each(t.Context(), ops.Filter{}, func(l ops.Letter) error {
		order = append(order, l.Consumer+l.FailedAt.Format(time.DateOnly))
		return nil
	})
	require.NoError(t, err)
	assert.Len(t, order, s.letters)
	assert.True(t, slices.IsSorted(order))
}
