package consumertest_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
)

func TestRunsAndRetriesWaitForTheirTurnsOnTheSimulatedClock(t *testing.T) {
	handle := func(_ context.Context, m consumer.Message[int]) error {
		if m.Body == 0 && m.Attempt == 1 {
			return errors.New("not yet")
		}
		return nil
	}
	c := consumertest.New(t, handle, consumertest.WithSettings("rate: 1/m"))
	var runs []time.Duration
	for _, got := range c.Run(consumertest.Message{Body: "0"}, consumertest.Message{Body: "1"}, consumertest.Message{Body: "2"}) {
		assert.True(t, got.Handled)
		runs = append(runs, got.Runs...)
	}
	slices.Sort(runs)
	assert.Equal(t, []time.Duration{0, time.Minute, 2 * time.Minute, 3 * time.Minute}, runs)
}

func TestAMessageThatExpiresWhileItWaitsForItsTurnDoesNotRun(t *testing.T) {
	handle := func(context.Context, consumer.Message[int]) error { return nil }
	c := consumertest.New(t, handle, consumertest.WithSettings("{rate: 1/m, ttl: 30s}"))
	got := c.Run(consumertest.Message{Body: "0"}, consumertest.Message{Body: "1"})
	assert.True(t, got[0].Handled)
	assert.Empty(t, got[1].Runs)
	if assert.NotNil(t, got[1].Letter) {
		assert.EqualValues(t, "expired", got[1].Letter.Reason)
	}
}

func TestARateMustBePlannedForItsKindOfHandler(t *testing.T) {
	forOne, forBatch := consumertest.WithSettings("rate: 20/s"), consumertest.WithSettings("{rate: 20/s, batch_handler: true}")
	f := &fatal{TB: t}
	assert.Panics(t, func() { consumertest.New(f, with(nil), forBatch) })
	assert.Contains(t, f.text, "remove batch_handler")
	assert.Panics(t, func() { consumertest.NewBatch(f, new(table).insert, forOne) })
	assert.Contains(t, f.text, "set batch_handler: true")
	assert.True(t, consumertest.NewBatch(t, new(table).insert, forBatch).Run(numbers(1)...)[0].Handled)
}
