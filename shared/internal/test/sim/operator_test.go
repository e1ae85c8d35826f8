package sim

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// replay acts as an operator who replays or discards every open letter. Faults are injected into
// it too, so its errors are expected.
func (w *simulation) replay(ctx context.Context) {
	process := memstack.NewProcess()
	ctx = process.Own(ctx)
	latest, err := w.latestLetters(ctx)
	if err != nil {
		return
	}
	var items []replay.Item
	messages := map[string]message.Message{}
	for _, l := range latest {
		switch item, open := replay.ItemOf(l.Letter, ledger.FailureOf(l.Letter), replay.PositionOf(l.Message.Origin), l.record, time.Now()); {
		case !open:
		case !item.Underway && w.wantsDiscarded(l.Letter):
			w.discard(ctx, l)
		default:
			items, messages[l.ID] = append(items, item), l.Message
		}
	}
	retry := w.consumer.Settings.Queues.Retry
	_, _ = replay.Run(ctx, replay.Deps{
		Table:     w.consumer.Deps.Table,
		Clock:     killableClock{},
		Consumers: map[string]replay.Consumer{consumerName: {Sender: w.consumer.Sender(), Ordered: retry.FIFO, Retention: retry.Retention}},
		Load:      func(_ context.Context, item replay.Item) (message.Message, error) { return messages[item.ID], nil },
	}, items, replay.Options{By: "sim", Tolerate: len(items)})
}

// wantsDiscarded is the operator's judgement of a letter. Of an unknown outcome, they first find
// out whether it took effect. A body that cannot be decoded must not block its key for ever.
func (w *simulation) wantsDiscarded(l letter.Letter) bool {
	if strict.IsRequest(l.Message) {
		return false
	}
	trace := w.history.trace(nameIn(l.Message.Body))
	return trace.Unwanted || (w.Strict && trace.Act == Garble && l.Replay > 0) || (w.Once && w.history.tookEffect(trace.OnceKey) && l.Reason == letter.Unknown)
}

// discard gives up on a letter, and releases its key.
func (w *simulation) discard(ctx context.Context, l recordedLetter) {
	w.history.note(event{at: elapsed(), subjects: []string{nameIn(l.Message.Body)}, text: "an operator discards its letter", dismissed: true})
	if w.Strict && l.Message.Key != "" {
		request := strict.ReleaseRequest(l.Message.Key, l.ID, time.Now())
		if w.consumer.Sender().SendEnvelopes(ctx, []handoff.Envelope{request}, time.Now())[0] != nil {
			return
		}
	}
	record := l.record.With(ledger.Action{Kind: ledger.ActionDiscard, By: "sim", At: time.Now(), Replay: l.record.LastReplay(ledger.FailureOf(l.Letter))})
	_ = ledger.Ledger{Table: w.consumer.Deps.Table, Consumer: consumerName}.SaveRecord(ctx, l.ID, &record) // the letter stays open
}

// hasWork reports whether an operator can still do something about a letter.
func (w *simulation) hasWork(ctx context.Context) bool {
	latest, err := w.latestLetters(ctx)
	must(err)
	return slices.ContainsFunc(latest, func(l recordedLetter) bool {
		status, _ := l.record.StatusOf(ledger.FailureOf(l.Letter), time.Now())
		return status != ledger.StatusResolved && status != ledger.StatusDiscarded && (w.Strict || l.Reason != letter.Malformed)
	})
}

func (w *simulation) blocks(ctx context.Context) map[string]ledger.Block {
	blocks, err := ledger.Ledger{Table: w.consumer.Deps.Table, Consumer: consumerName}.ActiveBlocks(ctx)
	must(err)
	return blocks
}

// killableClock stops a replay whose process has been killed.
type killableClock struct{ replay.SystemClock }

func (killableClock) Sleep(ctx context.Context, d time.Duration) error {
	if !pass(ctx, d) {
		return memstack.ErrCrashed
	}
	return nil
}

func (w *simulation) letters() ([]letter.Letter, error) {
	all, err := w.consumer.Letters()
	return slices.DeleteFunc(all, func(l letter.Letter) bool { return l.Consumer != consumerName }), err
}

type recordedLetter struct {
	letter.Letter
	record ledger.ReplayRecord
}

// latestLetters returns each message's latest letter, in order of ID.
func (w *simulation) latestLetters(ctx context.Context) ([]recordedLetter, error) {
	letters, err := w.letters()
	if err != nil || len(letters) == 0 {
		return nil, err
	}
	records, err := ledger.Ledger{Table: w.consumer.Deps.Table, Consumer: consumerName}.AllRecords(ctx)
	if err != nil {
		return nil, err
	}
	ranked := func(l letter.Letter) letter.Letter {
		l.Replay = records[l.ID].Rank(ledger.FailureOf(l))
		return l
	}
	byID := map[string]recordedLetter{}
	for _, l := range letters {
		if known, ok := byID[l.ID]; !ok || ranked(l).Supersedes(ranked(known.Letter)) {
			byID[l.ID] = recordedLetter{l, records[l.ID]}
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b recordedLetter) int { return cmp.Compare(a.ID, b.ID) }), nil
}
