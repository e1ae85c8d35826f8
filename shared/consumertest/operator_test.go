package consumertest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
)

func TestAReplayRunsTheParkedMessagesInOrder(t *testing.T) {
	onEachOrderedSource(t, func(t *testing.T, b *bank, c *consumertest.Consumer) {
		b.broken = map[string]error{"a1": errDeclined, "b1": errDeclined}
		got := c.Run(payments("a1", "a2", "b1", "b2", "c1")...)
		assert.Equal(t, "a1 letter, a2 parked, b1 letter, b2 parked, c1 handled", fates(got))
		assert.Equal(t, "a3 parked, a2 parked", fates(c.Run(payments("a3", "a2")...)))

		got = c.Replay(got[0].Letter)
		assert.Equal(t, "a1 letter, a2 parked, a3 parked, a2 parked", fates(got), "it is not fixed yet")
		assert.Equal(t, 1, got[0].Letter.Replay)

		clear(b.broken)
		assert.Equal(t, "a1 handled, a2 handled, a3 handled, a2 skipped", fates(c.Replay(got[0].Letter)))
		assert.Equal(t, "a4 handled, b3 parked", fates(c.Run(payments("a4", "b3")...)))
		assert.Equal(t, []string{"c1", "a1", "a2", "a3", "a4"}, b.charged)
	})
}

func TestADiscardRunsTheParkedMessagesUpToTheNextLetter(t *testing.T) {
	onEachOrderedSource(t, func(t *testing.T, b *bank, c *consumertest.Consumer) {
		b.broken = map[string]error{"a1": errDeclined, "a3": errors.New("exhausted"), "a4": errDeclined}
		got := c.Discard(c.Run(payments("a1", "a2", "a3", "a4", "a5")...)[0].Letter)
		assert.Equal(t, "a1 discarded, a2 handled, a3 discarded, a4 letter, a5 parked", fates(got))
		assert.Equal(t, "a4 discarded, a5 handled", fates(c.Discard(got[3].Letter)))
		assert.Equal(t, []string{"a2", "a5"}, b.charged)
	})
}

func TestALongLineOfParkedMessagesRunsInOrder(t *testing.T) {
	onEachOrderedSource(t, func(t *testing.T, b *bank, c *consumertest.Consumer) {
		var bodies []string
		for i := range 250 {
			bodies = append(bodies, fmt.Sprint("a", i))
		}
		b.broken = map[string]error{"a0": errDeclined}
		got := c.Run(payments(bodies...)...)
		clear(b.broken)
		got = c.Replay(got[0].Letter)
		assert.Equal(t, strings.Join(bodies, " handled, ")+" handled", fates(got))
		assert.Equal(t, bodies, b.charged)
	})
}

func TestAReplayOutlastsLongBackoffs(t *testing.T) {
	failures := []error{errDeclined, consumer.RetryAfter(3*time.Hour, errors.New("later")), nil}
	c := consumertest.New(t, func(context.Context, consumer.Message[[]byte]) (err error) {
		err, failures = failures[0], failures[1:]
		return err
	})
	got := c.Replay(c.Run(payments("a1")...)[0].Letter)
	assert.Equal(t, "a1 handled", fates(got))
	assert.GreaterOrEqual(t, slices.Max(got[0].Runs), 3*time.Hour)
}

func TestAReplayRunsAPaymentWhoseOutcomeWasUnknown(t *testing.T) {
	runs := 0
	c := consumertest.New(t, consumer.Once(func(context.Context, consumer.Message[[]byte]) error {
		if runs++; runs == 1 {
			panic("oh no")
		}
		return nil
	}, consumer.OnceOptions[[]byte]{}))
	l := c.Run(payments("a1")...)[0].Letter
	assert.EqualValues(t, "unknown", l.Reason)
	assert.Equal(t, "a1 handled", fates(c.Replay(l)))
}

// panickingT turns a failed test into a panic.
type panickingT struct{ testing.TB }

func (panickingT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func TestOnlyAnOpenLetterCanBeReplayedOrDiscarded(t *testing.T) {
	b := &bank{broken: map[string]error{"a1": errDeclined, "b1": errDeclined}}
	c := consumertest.New(panickingT{t}, b.charge)
	got := c.Run(payments("a1", "b1", "c1")...)
	clear(b.broken)
	c.Replay(got[0].Letter)
	c.Discard(got[1].Letter)

	assert.PanicsWithValue(t, "consumertest: letter a1 is already resolved", func() { c.Discard(got[0].Letter) })
	assert.PanicsWithValue(t, "consumertest: letter b1 is already discarded", func() { c.Replay(got[1].Letter) })
	assert.PanicsWithValue(t, "consumertest: the letter is nil, so its message was not dead-lettered", func() { c.Replay(got[2].Letter) })
	assert.PanicsWithValue(t, "consumertest: letter a1 is not from one of this Consumer's results", func() {
		consumertest.New(panickingT{t}, b.charge).Replay(got[0].Letter)
	})
	assert.Equal(t, []string{"c1", "a1"}, b.charged)
}
