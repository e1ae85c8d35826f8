package search

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

func (s *stage) open(t *testing.T) *ops.Stage {
	opened, err := ops.Open(t.Context(), s.Target)
	require.NoError(t, err)
	return opened
}

func (s *stage) ledgerOf(consumer string) ledger.Ledger {
	return ledger.Ledger{Table: s.summaries.Table, Consumer: consumer}
}

func (s *stage) expire(t *testing.T, key string) {
	_, err := s.bucket.API.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &s.bucket.Bucket, Key: &key})
	require.NoError(t, err)
}

// act adds an action to a message's record. A replay claims the next number.
func (s *stage) act(t *testing.T, consumer, id string, a ledger.Action, until time.Time) ledger.Claim {
	records, err := s.ledgerOf(consumer).Records(t.Context(), map[string]ledger.Failure{id: {}})
	require.NoError(t, err)
	record := records[id]
	if a.Kind == ledger.ActionReplay {
		record.Claim = ledger.Claim{Replay: record.Claim.Replay + 1, Sent: true, Until: until, Copy: a.Copy}
	}
	a.Replay = record.Claim.Replay
	require.NoError(t, s.ledgerOf(consumer).SaveRecord(t.Context(), id, new(record.With(a))))
	return record.Claim
}

func failed(consumer, id, cause string, at time.Time) letter.Letter {
	return letter.New(consumer, message.Message{ID: id, Body: "a body"}, letter.Exhausted, letter.NewFailure(cause, "", ""), at)
}

// history makes random changes to a stage.
type history struct {
	*stage
	*rand.Rand
	t       *testing.T
	start   time.Time
	objects []string
	// claims are the replays so far, by consumer. Each is under the ID that it was sent with.
	claims map[string][]ledger.Outcome
}

func oneOf[T any](h *history, choices ...T) T { return choices[h.IntN(len(choices))] }

func (h *history) step() {
	consumer, id, at := oneOf(h, "a", "b"), fmt.Sprint("m", h.IntN(6)), h.start.Add(time.Duration(h.IntN(8))*7*time.Hour)
	someLetter := func(id string, replay int) letter.Letter {
		l := failed(consumer, id, oneOf(h, "declined", "no stock", "no address"), at)
		l.Replay, l.Reason = replay, oneOf(h, letter.Exhausted, letter.Rejected, letter.Redriven, letter.Unknown)
		l.ErrorType = oneOf(h, "", "", "rabbitmq")
		return l
	}
	store := func(letters ...letter.Letter) {
		key, _ := h.store(h.t, letters)
		h.objects = append(h.objects, key)
	}
	switch n := h.IntN(12); {
	case n < 2:
		store(someLetter(id, 0), someLetter(fmt.Sprint("m", h.IntN(6)), 0))
	case n < 5:
		a := ledger.Action{Kind: ledger.ActionReplay, At: at}
		sentAs := id
		if h.IntN(3) == 0 {
			a.Copy = fmt.Sprint("copy", h.Uint64())
			sentAs = a.Copy
		}
		claim := h.act(h.t, consumer, id, a, time.Now().Add(oneOf(h, -time.Hour, time.Hour, time.Hour)))
		h.claims[consumer] = append(h.claims[consumer], ledger.Outcome{ID: sentAs, Replay: claim.Replay})
	case n < 8 && len(h.claims[consumer]) > 0:
		claims := h.claims[consumer]
		o := oneOf(h, claims[max(0, len(claims)-3):]...)
		o.Ending, o.At = oneOf(h, ledger.Handled, ledger.DeadLettered, ledger.DeadLettered, ledger.Discarded), at
		require.NoError(h.t, h.ledgerOf(consumer).SaveOutcome(h.t.Context(), o))
		if o.Ending == ledger.DeadLettered {
			store(someLetter(o.ID, o.Replay))
		}
	case n < 10:
		h.act(h.t, consumer, id, ledger.Action{Kind: oneOf(h, ledger.ActionDiscard, ledger.ActionDiscard, ledger.ActionRestore), At: at}, time.Time{})
	case n == 10 && len(h.objects) > 0:
		h.expire(h.t, oneOf(h, h.objects...))
	}
}

// pass moves AWS's clock on, so that changes pass from the log into the summaries. This process must
// then learn the new time from a response, or its next write would seem to have taken all of d.
func (h *history) pass(d time.Duration) {
	h.ahead.Add(int64(d))
	_, err := h.ledgerOf("a").Pauses(h.t.Context())
	require.NoError(h.t, err)
}

func (h *history) filter() (f ops.Filter) {
	switch h.IntN(8) {
	case 0:
		f.Consumer, f.Reasons = "a", []letter.Reason{letter.Rejected, letter.Redriven}
	case 1:
		f.Statuses = []ops.Status{oneOf(h, ops.Statuses()...)}
	case 2:
		f.Since, f.Until = h.start.Add(14*time.Hour), h.start.Add(35*time.Hour)
	case 3:
		f.Cause = failed("a", "a", "declined", h.start).CauseID
	}
	return f
}

// counts are those of one cause.
type counts struct {
	parts       map[string]int
	first, last time.Time
}

// scanned works out the groups from a list of every letter, which is always a scan.
func scanned(t *testing.T, opened *ops.Stage, f ops.Filter) map[string]counts {
	letters, _, err := opened.Letters(t.Context(), ops.Filter{})
	require.NoError(t, err)
	want := map[string]counts{}
	for _, l := range letters { // newest first
		if (f.Consumer != "" && (f.Consumer != l.Consumer || !slices.Contains(f.Reasons, l.Reason))) || (f.Statuses != nil && f.Statuses[0] != l.Status) ||
			(f.Cause != "" && f.Cause != l.CauseID) || (!f.Since.IsZero() && (l.FailedAt.Before(f.Since) || !l.FailedAt.Before(f.Until))) {
			continue
		}
		c, seen := want[l.CauseID]
		if !seen {
			c = counts{parts: map[string]int{}, last: l.FailedAt}
		}
		for _, part := range []string{"all", l.Consumer, string(l.Status), string(l.Reason)} {
			c.parts[part]++
		}
		c.first = l.FailedAt
		want[l.CauseID] = c
	}
	return want
}

func grouped(t *testing.T, opened *ops.Stage, f ops.Filter) map[string]counts {
	groups, damage, err := opened.Groups(t.Context(), f)
	require.NoError(t, err)
	require.Empty(t, damage)
	got := map[string]counts{}
	for _, g := range groups {
		parts := g.Consumers
		parts["all"] = g.Count
		for status, n := range g.Statuses {
			parts[string(status)] = n
		}
		for reason, n := range g.Reasons {
			parts[string(reason)] = n
		}
		require.Equal(t, []any{g.CauseID, g.LastSeen}, []any{g.Example.CauseID, g.Example.FailedAt})
		got[g.CauseID] = counts{parts, g.FirstSeen, g.LastSeen}
	}
	return got
}

func TestSummariesAgreeWithAScan(t *testing.T) {
	for seed := range uint64(3) {
		h := &history{stage: newStage(t), Rand: rand.New(rand.NewPCG(seed, 1)), t: t, claims: map[string][]ledger.Outcome{}}
		h.start = time.Now().UTC().Truncate(time.Hour).AddDate(0, 0, -4)
		opened := h.open(t)
		h.store(t, []letter.Letter{failed("a", "m0", "declined", h.start)})
		for round := range 25 {
			for range 6 {
				h.step()
			}
			h.pass(oneOf(h, 0, 40*time.Second, 5*time.Minute, 5*time.Minute))
			if h.IntN(2) == 0 {
				var runs sync.WaitGroup
				for range 2 {
					runs.Go(func() { assert.NoError(t, h.summaries.Maintain(t.Context(), time.Now())) })
				}
				h.step()
				runs.Wait()
			}
			f := h.filter()
			require.Equal(t, scanned(t, opened, f), grouped(t, opened, f), "seed %d, round %d, %+v", seed, round, f)
		}
	}
}
