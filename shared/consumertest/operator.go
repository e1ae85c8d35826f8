package consumertest

import (
	"context"
	"errors"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/discard"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// operator is the name that the ledger records as having replayed or discarded a letter.
const operator = "consumertest"

// Replay sends a result's letter back to the handler, as `siding replay` does, and runs until nothing is pending. The first
// result is for the replayed message, and has a new letter if the message failed again. With strict_order, the results of the
// messages that were parked behind it follow, in order. It fails the test if the letter is already resolved or discarded.
func (c *Consumer) Replay(l *letter.Letter) []Result {
	c.t.Helper()
	latest, record := c.openLetter(l)
	item, _ := replay.ItemOf(latest, ledger.FailureOf(latest), replay.PositionOf(latest.Message.Origin), record, c.Now())
	queue := c.stack.Settings.Queues.Retry
	deps := replay.Deps{
		Table:     c.stack.Deps.Table,
		Clock:     drainingClock{c.stack.Stage},
		Consumers: map[string]replay.Consumer{latest.Consumer: {Sender: c.stack.Sender(), Ordered: queue.FIFO, Retention: queue.Retention}},
		Load:      func(context.Context, replay.Item) (message.Message, error) { return latest.Message, nil },
	}
	return c.results(c.withParked(latest), func(ctx context.Context) error {
		if _, err := replay.Run(ctx, deps, []replay.Item{item}, replay.Options{By: operator}); !errors.Is(err, replay.ErrFailedAgain) {
			return err
		}
		return nil // the Result reports the new failure
	})
}

// Discard gives up on a result's letter, as `siding discard` does. It returns results in the same order as [Consumer.Replay].
// The first has Discarded set.
func (c *Consumer) Discard(l *letter.Letter) []Result {
	c.t.Helper()
	latest, record := c.openLetter(l)
	letters := []discard.Letter{{ID: latest.ID, Key: latest.Message.Key, Failure: ledger.FailureOf(latest), Record: record}}
	return c.results(c.withParked(latest), func(ctx context.Context) error {
		_, _, err := discard.Save(ctx, c.ledger(), letters, ledger.Action{Kind: ledger.ActionDiscard, By: operator}, c.Now)
		if err == nil {
			_, err = discard.Release(ctx, c.ledger(), c.stack.Sender(), letters, c.Now)
		}
		return err
	})
}

// DiscardAsDone is like [Consumer.Discard], but also records that the letter's run took effect, as `siding discard
// --took-effect` does. The letter must have the reason "unknown". If its message is sent again, it is skipped as a duplicate.
func (c *Consumer) DiscardAsDone(l *letter.Letter) []Result {
	c.t.Helper()
	latest, _ := c.openLetter(l)
	if latest.OnceKey == "" {
		c.t.Fatalf("consumertest: letter %s is not an unknown letter from consumer.Once", l.ID)
	}
	c.must(c.ledger().FinishOnce(c.t.Context(), latest.OnceKey, c.Now()))
	return c.Discard(l)
}

// openLetter returns the latest archived letter for l's message, and its ledger record. It fails the test unless that letter is
// open.
func (c *Consumer) openLetter(l *letter.Letter) (letter.Letter, ledger.ReplayRecord) {
	c.t.Helper()
	if l == nil {
		c.t.Fatalf("consumertest: the letter is nil, so its message was not dead-lettered")
		return letter.Letter{}, ledger.ReplayRecord{}
	}
	latest, found := c.letters[l.Message.ID]
	if !found {
		c.t.Fatalf("consumertest: letter %s is not from one of this Consumer's results", l.ID)
	}
	failure := ledger.FailureOf(latest)
	records, err := c.ledger().Records(c.t.Context(), map[string]ledger.Failure{latest.ID: failure})
	c.must(err)
	if status, _ := records[latest.ID].StatusOf(failure, c.Now()); status != ledger.StatusOpen {
		c.t.Fatalf("consumertest: letter %s is already %s", l.ID, status)
	}
	return latest, records[latest.ID]
}

// withParked returns l's ID, followed by the IDs of the messages that are parked behind l.
func (c *Consumer) withParked(l letter.Letter) []string {
	c.t.Helper()
	ids := []string{l.ID}
	for _, m := range c.parked() {
		if m.Key == l.Message.Key {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// drainingClock runs the consumer whenever a replay waits for it.
type drainingClock struct{ *memstack.Stage }

func (c drainingClock) Sleep(ctx context.Context, d time.Duration) error {
	err := c.Drain(ctx)
	c.Advance(d)
	return err
}
