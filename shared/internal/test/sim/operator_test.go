package sim

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// replay acts as an operator who replays, discards or erases every open letter. Faults are injected into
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
		case !item.Underway && w.isUnwanted(l.Letter):
			w.dismiss(ctx, l)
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

// isUnwanted is the operator's judgement of a letter. Of an unknown outcome, they first find
// out whether it took effect. A body that cannot be decoded must not block its key for ever.
func (w *simulation) isUnwanted(l letter.Letter) bool {
	if strict.IsRequest(l.Message) {
		return false
	}
	trace := w.history.traceOf(l)
	return trace.Unwanted != "" || l.MessageLost != "" || (w.has(strictOrder) && trace.Act == Garble && l.Replay > 0) || w.tookEffect(l) || w.history.collides(trace, l)
}

func (w *simulation) tookEffect(l letter.Letter) bool {
	return w.has(onceWhole) && l.Reason == letter.Unknown && w.history.tookEffect(w.history.traceOf(l))
}

// dismiss releases a letter's key, and discards or erases the letter.
func (w *simulation) dismiss(ctx context.Context, l recordedLetter) {
	trace := w.history.traceOf(l.Letter)
	if w.tookEffect(l.Letter) && l.OnceKey != "" {
		if w.ledger().FinishOnce(ctx, l.OnceKey, time.Now()) != nil {
			return
		}
		trace.Settled = elapsed()
	}
	w.history.note(event{at: elapsed(), subjects: []string{trace.Name}, text: "an operator gives up on its letter", dismissed: true})
	if w.has(strictOrder) && trace.Message.Key != "" {
		request := strict.ReleaseRequest(trace.Message.Key, l.ID, time.Now())
		if w.consumer.Sender().SendEnvelopes(ctx, []handoff.Envelope{request}, time.Now())[0] != nil {
			return
		}
	}
	if w.history.saw(trace.Unwanted); trace.Unwanted == erasure {
		w.erase(ctx, l.ID)
		return
	}
	record := l.record.With(ledger.Action{Kind: ledger.ActionDiscard, By: "sim", At: time.Now(), Replay: l.record.LastReplay(ledger.FailureOf(l.Letter))})
	_ = w.ledger().SaveRecord(ctx, l.ID, &record) // the letter stays open
}

// erase takes a message's letters out of the archive, and then its history out of the ledger. The
// real command needs S3's versions and DynamoDB's scans, so this only has its effect.
func (w *simulation) erase(ctx context.Context, id string) {
	bucket := w.consumer.Bucket
	w.letters() // for the history
	for key, data := range bucket.Objects(settings.LettersPrefixOf(consumerName)) {
		lines := map[int]bool{}
		for e, err := range archive.Entries(key, data) {
			if must(err); e.Head.ID == id {
				lines[e.Line] = true
			}
		}
		if len(lines) == 0 {
			continue
		}
		rest, err := archive.Without(key, data, lines)
		if must(err); rest == nil {
			bucket.Remove(key)
		} else {
			must(bucket.Put(context.Background(), key, rest))
		}
	}
	for _, row := range w.consumer.Rows("#delivery#") {
		if strings.HasSuffix(row.Partition, "#"+id) {
			_ = w.consumer.Deps.Table.Release(ctx, row.Key, row.Serial) // the row stays
		}
	}
}

func (w *simulation) ledger() ledger.Ledger {
	return ledger.Ledger{Table: w.consumer.Deps.Table, Consumer: consumerName}
}

// hasWork reports whether an operator can still do something about a letter.
func (w *simulation) hasWork(ctx context.Context) bool {
	latest, err := w.latestLetters(ctx)
	must(err)
	return slices.ContainsFunc(latest, func(l recordedLetter) bool {
		status, _ := l.record.StatusOf(ledger.FailureOf(l.Letter), time.Now())
		return status != ledger.StatusResolved && status != ledger.StatusDiscarded && (w.has(strictOrder) || l.Reason != letter.Malformed)
	})
}

func (w *simulation) blocks(ctx context.Context) map[string]ledger.Block {
	blocks, err := w.ledger().ActiveBlocks(ctx)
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

// letters returns those that are in the archive now. It decodes each object once, and adds the letters
// of a new one to the history, which so keeps those that are erased.
func (w *simulation) letters() (all []letter.Letter) {
	w.history.mu.Lock()
	defer w.history.mu.Unlock()
	objects := w.consumer.Bucket.Objects(settings.LettersPrefixOf(consumerName))
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		object, known := w.decoded[key]
		if !bytes.Equal(object.data, objects[key]) {
			object = decodedObject{data: objects[key]}
			for l, err := range archive.Decode(key, object.data) {
				must(err)
				object.letters = append(object.letters, l)
			}
			w.decoded[key] = object
		}
		if all = append(all, object.letters...); !known {
			w.history.Letters = append(w.history.Letters, object.letters...)
		}
	}
	return all
}

type decodedObject struct {
	data    []byte
	letters []letter.Letter
}

type recordedLetter struct {
	letter.Letter
	record ledger.ReplayRecord
}

// latestLetters returns each message's latest letter, in order of ID.
func (w *simulation) latestLetters(ctx context.Context) ([]recordedLetter, error) {
	letters := w.letters()
	if len(letters) == 0 {
		return nil, nil
	}
	records, err := w.ledger().AllRecords(ctx)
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
