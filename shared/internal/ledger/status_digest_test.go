package ledger

import (
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestADigestGivesTheSameStatusesAsWholeStories(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	someTime := func() time.Time { return time.Date(2026, 1, 1, random.IntN(10), 0, 0, 0, time.UTC) }
	var statusRows, outcomeRows []Row
	add := func(rows *[]Row, id string, document any) {
		row, err := rowWith(Key{Sort: id}, document, time.Time{})
		require.NoError(t, err)
		*rows = append(*rows, row)
	}
	const messages = 2000
	for n := range messages {
		id, s := fmt.Sprint(n), ReplayRecord{}
		for range random.IntN(4) {
			kind := []ActionKind{ActionReplay, ActionReplay, ActionDiscard, ActionRestore}[random.IntN(4)]
			if kind == ActionReplay {
				s.Claim = Claim{Replay: s.Claim.Replay + 1, Sent: random.IntN(4) > 0, Until: someTime()}
				sentAs := id
				if random.IntN(5) == 0 {
					sentAs = "copy of " + id
					s.Claim.Copy = sentAs
				}
				for _, ending := range endings {
					if random.IntN(3) == 0 {
						add(&outcomeRows, sentAs, storedOutcome{current, Outcome{ID: sentAs, Replay: s.Claim.Replay, Ending: ending, At: someTime()}})
					}
				}
			}
			s = s.With(Action{Kind: kind, At: someTime(), Replay: s.Claim.Replay})
		}
		if len(s.Log) > 0 {
			add(&statusRows, id, storedStatus{versioned: current, Claim: s.Claim, Log: s.Log})
		}
	}
	records := recordSet{}
	require.NoError(t, records.readStatuses(seqOf(statusRows, nil), nil))
	require.NoError(t, records.readOutcomes(seqOf(outcomeRows, nil), nil))
	digest, err := digestOf(seqOf(statusRows, nil), seqOf(outcomeRows, nil), func(id string) uint64 { return crc64.Checksum([]byte(id), crc64.MakeTable(crc64.ISO)) })
	require.NoError(t, err)
	require.Greater(t, len(digest.summaries), messages/4)

	for n := range messages {
		whole, found := records[fmt.Sprint(n)]
		summarized, toldBriefly := digest.ReplayRecord(fmt.Sprint(n))
		require.Equal(t, found, toldBriefly)
		for replay := range 5 {
			f, now := Failure{Replay: replay, RanAt: someTime(), Returned: replay > 0 && random.IntN(3) == 0}, someTime()
			want, _ := whole.StatusOf(f, now)
			got, _ := summarized.StatusOf(f, now)
			require.Equal(t, []any{want, whole.Rank(f)}, []any{got, summarized.Rank(f)}, "%+v of %+v", f, whole)
		}
	}
}
