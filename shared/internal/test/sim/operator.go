package sim

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// replay is an operator who replays every open letter. Faults strike this
// process as they do a function's, so its errors are to be expected.
func (w *world) replay(ctx context.Context) {
	process := memstack.NewProcess()
	ctx = process.Own(ctx)
	latest, err := w.latestLetters(ctx)
	if err != nil {
		return
	}
	var items []replay.Item
	messages := map[string]message.Message{}
	for _, l := range latest {
		if item, open := replay.ItemOf(l.Letter, ledger.FailureOf(l.Letter), replay.PositionOf(l.Message.Origin), l.story, time.Now()); open {
			items, messages[l.ID] = append(items, item), l.Message
		}
	}
	retry := w.rig.Settings.Queues.Retry
	_, _ = replay.Run(ctx, replay.Deps{
		Table:     w.rig.Deps.Table,
		Clock:     mortalClock{},
		Consumers: map[string]replay.Consumer{consumerName: {Sender: w.rig.Sender(), Ordered: retry.FIFO, Retention: retry.Retention}},
		Load:      func(_ context.Context, item replay.Item) (message.Message, error) { return messages[item.ID], nil },
	}, items, replay.Options{By: "sim", Tolerate: len(items)})
}

// mortalClock stops a replay whose process has been killed.
type mortalClock struct{ replay.SystemClock }

func (mortalClock) Sleep(ctx context.Context, d time.Duration) error {
	if !pass(ctx, d) {
		return memstack.ErrCrashed
	}
	return nil
}

func (w *world) letters() ([]letter.Letter, error) {
	all, err := w.rig.Letters()
	return slices.DeleteFunc(all, func(l letter.Letter) bool { return l.Consumer != consumerName }), err
}

type storied struct {
	letter.Letter
	story ledger.ReplayRecord
}

// latestLetters returns each message's latest letter, in order of ID.
func (w *world) latestLetters(ctx context.Context) ([]storied, error) {
	letters, err := w.letters()
	if err != nil || len(letters) == 0 {
		return nil, err
	}
	stories, err := ledger.Ledger{Table: w.rig.Deps.Table, Consumer: consumerName}.AllStories(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(letters, func(a, b letter.Letter) int { return a.FailedAt.Compare(b.FailedAt) })
	byID := map[string]storied{}
	for _, l := range letters {
		story := stories[l.ID]
		if known, ok := byID[l.ID]; !ok || story.Rank(ledger.FailureOf(l)) >= story.Rank(ledger.FailureOf(known.Letter)) {
			byID[l.ID] = storied{l, story}
		}
	}
	var latest []storied
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		latest = append(latest, byID[id])
	}
	return latest, nil
}
