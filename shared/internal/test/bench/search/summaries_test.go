package search

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/lambdas/archiver"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

const summaryKey = "summaries/v1/consumer=a/summary"

// many makes letters of consumer a that failed a day ago.
func many(n int, cause string) (letters []letter.Letter) {
	at := time.Now().AddDate(0, 0, -1)
	for i := range n {
		letters = append(letters, failed("a", fmt.Sprint(cause, i), cause, at))
	}
	return letters
}

func onlyGroup(t *testing.T, opened *ops.Stage) ops.Group {
	groups, _, err := opened.Groups(t.Context(), ops.Filter{})
	require.NoError(t, err)
	require.Len(t, groups, 1)
	return groups[0]
}

func TestAQuestionReadsOnlyWhatChangedSinceTheSchedule(t *testing.T) {
	s, opened := fortyObjects(t)
	deps := awsdeps.Deps{Objects: s.summaries.Archive.Bucket(), Table: s.summaries.Table, Now: time.Now, Output: t.Output()}
	_, err := archiver.New(settings.Archiver{}, deps).Invoke(t.Context(), []byte(`{"summarize":true}`))
	require.NoError(t, err)
	late := batch(1, 6)[5]
	s.store(t, []letter.Letter{late})
	s.act(t, "consumer-0", batch(0, 1)[0].ID, ledger.Action{Kind: ledger.ActionDiscard, At: time.Now()}, time.Time{})
	s.reads()
	s.queries.Store(0)

	groups, _, err := opened.Groups(t.Context(), ops.Filter{Statuses: []ops.Status{ops.StatusDiscarded}})
	require.NoError(t, err)
	require.Len(t, groups, 1)
	assert.Equal(t, 1, groups[0].Count)
	assert.Len(t, s.reads(), 2, "the new object and the example's")
	_, _, err = opened.View(false).Status(t.Context())
	require.NoError(t, err)
	assert.Len(t, s.reads(), 1)
	assert.Zero(t, s.queries.Load())
}

func TestAReaderSavesItsWorkIfItMay(t *testing.T) {
	s := newStage(t)
	letters := many(5000, "declined")
	s.store(t, letters[:2500])
	s.store(t, letters[2500:])
	opened := s.open(t)
	reads := func() int {
		require.Equal(t, 5000, onlyGroup(t, opened).Count)
		return len(s.reads()) - 1 // the example's
	}
	s.readOnly.Store(true)
	narrowed, _, err := opened.Groups(t.Context(), ops.Filter{Cause: letters[0].CauseID, Errors: []string{"no such text"}})
	require.NoError(t, err)
	assert.Empty(t, narrowed, "an error's text is not in a summary")
	s.reads()

	assert.Equal(t, []int{2, 2}, []int{reads(), reads()})
	s.readOnly.Store(false)
	assert.Equal(t, []int{2, 0}, []int{reads(), reads()})

	data, err := s.bucket.Get(t.Context(), summaryKey)
	require.NoError(t, err)
	assert.Less(t, len(data), 32*len(letters))
	data[100]++
	require.NoError(t, s.bucket.Put(t.Context(), summaryKey, data))
	assert.Equal(t, []int{2, 0}, []int{reads(), reads()}, "a damaged summary is built again")
	require.NoError(t, s.summaries.Reset(t.Context(), "a"))
	assert.Equal(t, []int{2, 0}, []int{reads(), reads()})
}

func TestASearchOfContentWithinACauseReadsOnlyThatCausesObjects(t *testing.T) {
	s := newFilled(t, shape{letters: 200, perObject: 5})
	opened := s.open(t)
	require.NotEmpty(t, s.rare.Message.Body)
	for text, want := range map[string]int{s.rare.Message.Body: 1, "no such text": 0} {
		letters, _, err := opened.Letters(t.Context(), ops.Filter{Cause: s.rare.CauseID, Contains: text})
		require.NoError(t, err)
		assert.Len(t, letters, want)
		assert.Len(t, s.reads(), 1)
	}
}

func TestADamagedOrRewrittenObjectIsReadAgain(t *testing.T) {
	s := newStage(t)
	letters := many(3, "declined")
	key, whole := s.store(t, letters)
	opened := s.open(t)
	require.NoError(t, s.summaries.Maintain(t.Context(), time.Now()))
	require.NoError(t, s.bucket.Put(t.Context(), key, []byte("not gzip")))
	require.NoError(t, s.summaries.Maintain(t.Context(), time.Now()))
	groups, damage, err := opened.Groups(t.Context(), ops.Filter{})
	require.NoError(t, err)
	assert.Equal(t, []int{0, 1}, []int{len(groups), len(damage)})

	require.NoError(t, s.bucket.Put(t.Context(), key, whole))
	assert.Equal(t, 3, onlyGroup(t, opened).Count)
	require.NoError(t, s.bucket.Put(t.Context(), "letters/consumer=b/copied.jsonl.gz", whole))
	assert.Equal(t, 3, onlyGroup(t, opened).Count, "a misfiled copy is still the same letter")
}

func TestListingInRangesMissesNothing(t *testing.T) {
	s := newStage(t)
	var known, stored []string
	for n := range 3000 {
		key := fmt.Sprintf("letters/consumer=a/%04d", n)
		if n%7 > 0 {
			known = append(known, key)
		}
		if n < 30 || n > 2970 || (n > 1090 && n < 1130) || (n > 2200 && n < 2230) {
			stored = append(stored, key)
			require.NoError(t, s.bucket.Put(t.Context(), key, nil))
		}
	}
	listed, err := s.summaries.Archive.List(t.Context(), "a", known)
	require.NoError(t, err)
	assert.True(t, slices.EqualFunc(listed, stored, func(l archive.Listed, key string) bool { return l.Key == key }))
}

func TestRowsAreDeletedOnlyOnceTheirLettersHaveGone(t *testing.T) {
	s, now := newStage(t), time.Now()
	long := now.AddDate(0, 0, -100)
	keys := map[string]string{}
	for id, at := range map[string]time.Time{"kept": long, "edited": long, "gone": long, "recent": now} {
		keys[id], _ = s.store(t, []letter.Letter{failed("a", id, "cause of "+id, long)})
		a, outcome := ledger.Action{Kind: ledger.ActionReplay, At: at}, ledger.Outcome{ID: id, Replay: 1, Ending: ledger.Handled, At: long}
		if id == "edited" {
			a.Copy, outcome.ID = "copy", "copy"
		}
		s.act(t, "a", id, a, at)
		require.NoError(t, s.ledgerOf("a").SaveOutcome(t.Context(), outcome))
	}
	withRows := func(days int) []string {
		require.NoError(t, s.summaries.Maintain(t.Context(), now.AddDate(0, 0, days)))
		records, err := s.ledgerOf("a").AllRecords(t.Context())
		require.NoError(t, err)
		return slices.Sorted(maps.Keys(records))
	}
	all := []string{"copy", "edited", "gone", "kept", "recent"}
	assert.Equal(t, all, withRows(0))
	s.expire(t, keys["recent"])
	require.NoError(t, s.bucket.Put(t.Context(), keys["gone"], []byte("not gzip")))
	assert.Equal(t, all, withRows(2), "a damaged object may hold any letter")
	s.expire(t, keys["gone"])
	assert.Equal(t, []string{"copy", "edited", "kept", "recent"}, withRows(4))
	assert.Equal(t, []string{"copy", "edited", "kept"}, withRows(40))

	views, err := s.summaries.Read(t.Context(), now)
	require.NoError(t, err)
	assert.Len(t, views[0].Facets, 2, "a cause leaves the summary with its last letter")
	s.expire(t, keys["kept"])
	s.expire(t, keys["edited"])
	withRows(42)
	assert.Empty(t, withRows(44))
}

func TestATrendIgnoresTheFilterAndSaysWhenACauseHasStopped(t *testing.T) {
	s, now := newStage(t), time.Now()
	for trend, minutesAgo := range map[ops.Trend][]int{
		ops.TrendNew: {1, 2}, ops.TrendRising: {1, 2, 3, 90}, ops.TrendSteady: {15, 45, 75, 105}, ops.TrendStopped: {40, 41, 42, 43, 200},
	} {
		for i, age := range minutesAgo {
			s.store(t, []letter.Letter{failed([]string{"a", "b"}[i%2], fmt.Sprint(trend, i), string(trend), now.Add(-time.Duration(age)*time.Minute))})
		}
	}
	for _, f := range []ops.Filter{{}, {Since: now.Add(-time.Hour)}, {Consumer: "a"}, {Contains: "body", Since: now.Add(-time.Hour)}} {
		groups, _, err := s.open(t).Groups(t.Context(), f)
		require.NoError(t, err)
		require.Len(t, groups, 4)
		for _, g := range groups {
			assert.Equal(t, g.Cause, string(g.Trend), "%+v", f)
		}
	}
}

func TestAStoppedDiscardCountsWhatItWrote(t *testing.T) {
	s := newStage(t)
	s.store(t, many(400, "declined"))
	opened := s.open(t)
	plan, _, err := opened.PlanDiscard(t.Context(), ops.Filter{})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var reported []int
	plan.Progress = func(c ops.Changes) {
		if reported = append(reported, c.Changed); len(reported) == 1 {
			var calls atomic.Int64
			s.onCall.Store(new(func() {
				if calls.Add(1) == 40 {
					stop()
				}
			}))
		}
	}
	changes, err := plan.Apply(ctx, "a test")
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, []int{100, changes.Changed}, reported)
	assert.Greater(t, changes.Changed, 100)
	assert.Equal(t, changes.Changed, onlyGroup(t, opened).Statuses[ops.StatusDiscarded])
	fence, err := s.table.List(t.Context(), "a#status", 0)
	require.NoError(t, err)
	assert.Len(t, fence, 1)
}
