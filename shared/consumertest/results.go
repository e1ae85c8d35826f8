package consumertest

import (
	"cmp"
	"context"
	"errors"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// results calls act, if it is not nil. It then runs the consumer until nothing is pending, and returns a Result for each ID.
func (c *Consumer) results(ids []string, act func(context.Context) error) []Result {
	c.t.Helper()
	c.mu.Lock()
	c.seen = map[string]seen{}
	c.mu.Unlock()
	restore, err := setEnvironment(c.environment)
	defer restore()
	c.must(err)
	sent := c.Now()
	if act != nil {
		c.must(act(c.t.Context()))
	}
	c.must(c.stack.Drain(c.t.Context()))
	if skipped := c.stack.Skipped(); len(skipped) > 0 {
		c.t.Fatalf("consumertest: Lambda would drop a message as too big, with no letter: %v", errors.Join(skipped...))
	}
	letters, err := c.stack.Letters()
	c.must(err)
	for key := range c.stack.Bucket.Objects(settings.LettersPrefix) {
		c.stack.Bucket.Remove(key) // so that the next run does not find these letters
	}
	byID := map[string]*letter.Letter{}
	for i := range letters {
		byID[letters[i].ID], c.letters[letters[i].ID] = &letters[i], letters[i]
	}
	parked := map[string]bool{}
	for _, m := range c.parked() {
		parked[m.ID] = true
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	results := make([]Result, len(ids))
	for i, id := range ids {
		r := Result{ID: cmp.Or(c.chosenIDs[id], id), Letter: byID[id], Held: c.seen[id].held && c.stack.Settings.Handling.Retry.Brake > 0}
		switch {
		case r.Letter != nil:
			r.Letter.ID = r.ID
		case c.seen[id].handled:
			r.Handled = true
		case c.seen[id].skipped:
			r.Skipped = true
		case parked[id]:
			r.Parked = true
		default:
			r.Discarded = true
		}
		for _, at := range c.seen[id].runs {
			r.Runs = append(r.Runs, at.Sub(sent))
		}
		results[i] = r
	}
	return results
}

// parked returns the messages that wait behind letters. Messages with the same key are in order.
func (c *Consumer) parked() (messages []message.Message) {
	c.t.Helper()
	if !c.stack.Settings.Handling.StrictOrder {
		return nil
	}
	order := strict.Order{Ledger: c.ledger(), Sender: c.stack.Sender()}
	c.must(order.EachParked(c.t.Context(), func(_ ledger.Block, m message.Message) { messages = append(messages, m) }))
	return messages
}

func (c *Consumer) ledger() ledger.Ledger {
	return ledger.Ledger{Table: c.stack.Deps.Table, Consumer: c.stack.Settings.Name}
}
