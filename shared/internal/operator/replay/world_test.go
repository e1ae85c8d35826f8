package replay_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

const consumer = "pay"

var (
	dawn    = time.Date(2026, 3, 1, 6, 0, 0, 0, time.UTC)
	errDown = errors.New("down")
)

// world is a stage of one consumer, in memory. Time passes, and the consumer
// runs, only while a replay sleeps.
type world struct {
	ledger.Table // for the calls that a replay never makes

	t       *testing.T
	ordered bool
	now     time.Time
	// letters are the latest of each message.
	letters []letter.Letter
	// verdict ends a replay. An empty ending leaves it unanswered.
	verdict func(handoff.Envelope) ledger.Ending
	// before sees each call to the table or the queue, and may fail it.
	before func(call string) error
	// reply is the error of each send that reaches the queue.
	reply error
	// erased and maskCause are optional.
	erased    func(context.Context, []replay.Item) ([]bool, error)
	maskCause func(replay.Item, string) string
	inquire   func(context.Context, string, time.Time) (map[string]int, error)

	mu           sync.Mutex
	rows         map[ledger.Key]ledger.Row
	sent, queued []handoff.Envelope
}

// newWorld has n letters, which take turns among the causes and among five keys.
func newWorld(t *testing.T, n, causes int) *world {
	w := &world{t: t, now: dawn, rows: map[ledger.Key]ledger.Row{}, verdict: always(ledger.Handled), before: func(string) error { return nil }}
	for i := range n {
		m := message.Message{ID: fmt.Sprintf("%05d", i), Key: fmt.Sprint("key-", i%5), Body: "body"}
		m.Origin.SentAt = dawn.Add(-time.Hour + time.Duration(i)*time.Millisecond)
		l := letter.Letter{Consumer: consumer, ID: m.ID, Message: m, CauseID: fmt.Sprint(i % causes), FailedAt: m.Origin.SentAt}
		w.letters = append(w.letters, l)
	}
	return w
}

func always(ending ledger.Ending) func(handoff.Envelope) ledger.Ending {
	return func(handoff.Envelope) ledger.Ending { return ending }
}

func (w *world) book() ledger.Ledger { return ledger.Ledger{Table: w, Consumer: consumer} }

func (w *world) records() map[string]ledger.ReplayRecord {
	records, err := w.book().AllRecords(w.t.Context())
	require.NoError(w.t, err)
	return records
}

func (w *world) selection() (items []replay.Item) {
	records := w.records()
	for _, l := range w.letters {
		if item, wanted := replay.ItemOf(l, ledger.FailureOf(l), replay.PositionOf(l.Message.Origin), records[l.ID], w.now); wanted {
			items = append(items, item)
		}
	}
	return items
}

func (w *world) statuses() map[ledger.Status]int {
	counts, records := map[ledger.Status]int{}, w.records()
	for _, l := range w.letters {
		status, _ := records[l.ID].StatusOf(ledger.FailureOf(l), w.now)
		counts[status]++
	}
	return counts
}

func (w *world) replay(o replay.Options) (replay.Progress, error) {
	return w.run(w.t.Context(), w.selection(), o)
}

func (w *world) run(ctx context.Context, items []replay.Item, o replay.Options) (replay.Progress, error) {
	messages := map[string]message.Message{}
	for _, l := range w.letters {
		messages[l.ID] = l.Message
	}
	final, err := replay.Run(ctx, replay.Deps{
		Table: w, Clock: w, ArchivedReplays: w.inquire, Erased: w.erased, MaskCause: w.maskCause,
		Consumers: map[string]replay.Consumer{consumer: {Sender: w, Ordered: w.ordered, Retention: 24 * time.Hour}},
		Load:      func(_ context.Context, item replay.Item) (message.Message, error) { return messages[item.ID], nil },
	}, items, o)
	require.Equal(w.t, final.Selected, final.Sent+final.Unconfirmed+final.Skipped+final.Unsent)
	require.Equal(w.t, final.Sent, final.Succeeded+final.FailedAgain+final.Pending+final.ErasedAfterSend)
	return final, err
}

func (w *world) sentIDs() (ids []string) {
	for _, e := range w.sent {
		ids = append(ids, e.Message.ID)
	}
	return ids
}

func (w *world) Now() time.Time { return w.now }

func (w *world) Sleep(ctx context.Context, d time.Duration) error {
	w.now = w.now.Add(d)
	require.Less(w.t, w.now.Sub(dawn), 12*time.Hour, "the replay never ends")
	w.queued = slices.DeleteFunc(w.queued, func(e handoff.Envelope) bool {
		o := ledger.Outcome{ID: e.Message.ID, Replay: e.Replay, Ending: w.verdict(e), At: w.now, Cause: "still broken"}
		if o.Ending != "" {
			require.NoError(w.t, w.book().SaveOutcome(ctx, o))
		}
		return o.Ending != ""
	})
	return ctx.Err()
}

func (w *world) SendEnvelopes(_ context.Context, envelopes []handoff.Envelope, _ time.Time) []error {
	errs := make([]error, len(envelopes))
	for i, e := range envelopes {
		if errs[i] = w.before("send"); errs[i] == nil {
			w.sent, w.queued = append(w.sent, e), append(w.queued, e)
			errs[i] = w.reply
		}
	}
	return errs
}

func (w *world) Get(_ context.Context, keys []ledger.Key) (map[ledger.Key]ledger.Row, error) {
	found := map[ledger.Key]ledger.Row{}
	for _, key := range keys {
		if row, ok := w.rows[key]; ok {
			found[key] = row
		}
	}
	return found, w.before("get")
}

func (w *world) List(_ context.Context, partition string, _ int) (rows []ledger.Row, err error) {
	for _, row := range w.rows {
		if row.Partition == partition {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b ledger.Row) int { return cmp.Compare(a.Sort, b.Sort) })
	return rows, nil
}

func (w *world) Put(_ context.Context, rows []ledger.Row) error {
	for _, row := range rows {
		w.rows[row.Key] = row
	}
	return nil
}

func (w *world) Advance(_ context.Context, row ledger.Row) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.before("advance"); err != nil {
		return err
	}
	if w.rows[row.Key].Serial >= row.Serial {
		return ledger.ErrConflict
	}
	w.rows[row.Key] = row
	return nil
}
