package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

func hour(n int) time.Time { return time.Date(2026, 3, 1, n, 0, 0, 0, time.UTC) }

// replayed is a story whose first replay was sent at 2, and ended at 3 if at all.
func replayed(copyID string, endings ...ledger.Ending) ledger.ReplayRecord {
	s := ledger.ReplayRecord{Claim: ledger.Claim{Replay: 1, Sent: true, Until: hour(20), Copy: copyID}}
	for _, ending := range endings {
		o := ledger.Outcome{ID: "a", Replay: 1, Ending: ending, At: hour(3)}
		if copyID != "" {
			o.ID = copyID
		}
		s.Outcomes = append(s.Outcomes, o)
	}
	return s.With(ledger.Action{Kind: ledger.ActionReplay, At: hour(2), Replay: 1})
}

func claimed(sent bool, until time.Time) ledger.ReplayRecord {
	s := replayed("")
	s.Claim.Sent, s.Claim.Until = sent, until
	return s
}

func TestStatus(t *testing.T) {
	first, again, anew := ledger.Failure{RanAt: hour(1)}, ledger.Failure{Replay: 1, RanAt: hour(3)}, ledger.Failure{RanAt: hour(9)}
	returned := ledger.FailureOf(letter.Letter{Replay: 1, Failure: letter.Failure{ErrorType: "rabbitmq"}, FailedAt: hour(4)})
	discard := ledger.Action{Kind: ledger.ActionDiscard, At: hour(5), Note: "refunded", Replay: 1}
	restore := ledger.Action{Kind: ledger.ActionRestore, At: hour(6)}
	failed, handled := replayed("", ledger.DeadLettered), replayed("", ledger.Handled)

	for name, c := range map[string]struct {
		story   ledger.ReplayRecord
		failure ledger.Failure
		want    ledger.Status
		detail  string
	}{
		"untouched":                   {ledger.ReplayRecord{}, first, ledger.StatusOpen, ""},
		"leased":                      {claimed(false, hour(11)), first, ledger.StatusReplaying, "about to be sent"},
		"a lease that ran out":        {claimed(false, hour(10)), first, ledger.StatusOpen, "cut short"},
		"sent":                        {replayed(""), first, ledger.StatusReplaying, ""},
		"sent, and past retention":    {claimed(true, hour(10)), first, ledger.StatusOpen, "never ended"},
		"sent, and restored":          {replayed("").With(restore), first, ledger.StatusOpen, ""},
		"sent, and redriven":          {replayed(""), again, ledger.StatusOpen, ""},
		"handled":                     {handled, first, ledger.StatusResolved, ""},
		"handled one time of two":     {replayed("", ledger.DeadLettered, ledger.Handled), again, ledger.StatusResolved, ""},
		"handled, and failed anew":    {handled, anew, ledger.StatusOpen, "failed anew"},
		"died in its broker again":    {handled, returned, ledger.StatusOpen, ""},
		"failed, and not archived":    {failed, first, ledger.StatusOpen, "on its way"},
		"failed, and archived":        {failed, again, ledger.StatusOpen, ""},
		"dropped by on_exhausted":     {replayed("", ledger.Discarded), first, ledger.StatusOpen, "on_exhausted"},
		"discarded":                   {ledger.ReplayRecord{}.With(discard), first, ledger.StatusDiscarded, "refunded"},
		"discarded before its letter": {failed.With(discard), again, ledger.StatusDiscarded, "refunded"},
		"discarded, and failed anew":  {ledger.ReplayRecord{}.With(discard), anew, ledger.StatusOpen, "failed anew"},
		"restored":                    {ledger.ReplayRecord{}.With(discard).With(restore), first, ledger.StatusOpen, ""},
		"its copy was handled":        {replayed("b", ledger.Handled), first, ledger.StatusResolved, "copy b"},
		"its copy failed":             {replayed("b", ledger.DeadLettered), first, ledger.StatusDiscarded, "in its place"},
	} {
		status, detail := c.story.StatusOf(c.failure, hour(10))
		assert.Equal(t, c.want, status, name)
		assert.Contains(t, detail, c.detail, name)
		assert.Equal(t, c.detail == "", detail == "", name)
	}

	assert.Greater(t, failed.Rank(again), failed.Rank(anew), "a late duplicate does not hide a replay's failure")
	assert.Greater(t, failed.With(discard).Rank(anew), failed.With(discard).Rank(again))
}

func TestALateCopyOfAnOldFailureStaysResolved(t *testing.T) {
	for name, late := range map[string]letter.Letter{
		"with its runs": {FailedAt: hour(9), History: []letter.Run{{StartedAt: hour(1)}}},
		"redriven":      {FailedAt: hour(9), Reason: letter.Redriven},
	} {
		status, _ := replayed("", ledger.Handled).StatusOf(ledger.FailureOf(late), hour(10))
		assert.Equal(t, ledger.StatusResolved, status, name)
	}
}

func TestTheLogKeepsTheLatestTwenty(t *testing.T) {
	var s ledger.ReplayRecord
	for n := range 50 {
		s = s.With(ledger.Action{Replay: n})
	}
	assert.Len(t, s.Log, 20)
	assert.Equal(t, []int{30, 49}, []int{s.Log[0].Replay, s.Log[19].Replay})
}
