package consumertest_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
)

func TestAMessageIsDeliveredTwiceUnderOneID(t *testing.T) {
	for _, settings := range []string{"sqs: {fifo: true}", "kafka: {topic: log, brokers: [broker.invalid:9092], auth: none, start: earliest}"} {
		done := map[string]bool{}
		c := consumertest.New(t, func(_ context.Context, m consumer.Message[[]byte]) error {
			if done[m.ID] {
				return consumer.Permanent(errors.New("charged twice"))
			}
			done[m.ID] = true
			return nil
		}, consumertest.WithSettings(settings))
		m := consumertest.Message{ID: "pay-1", Key: "k", Body: "x"}
		got := c.Run(m, m)
		assert.Equal(t, map[string]bool{"pay-1": true}, done)
		assert.True(t, got[0].Handled)
		require.NotNil(t, got[1].Letter)
		assert.Equal(t, []string{"pay-1", "pay-1", "pay-1"}, []string{got[0].ID, got[1].ID, got[1].Letter.ID})
		assert.False(t, got[1].Held)
	}
}

func TestResultsFollowTheOptionsOfStart(t *testing.T) {
	batches := 0
	options := []consumertest.Option{
		consumertest.WithSettings("retry: {attempts: 1, on_exhausted: discard}"),
		consumer.FlushTelemetry(func(context.Context) error { batches++; return nil }),
		consumer.WithMiddleware(func(ctx context.Context, m consumer.Message[consumer.Undecoded], next func(context.Context) error) error {
			switch m.Raw {
			case "unwanted":
				return consumer.Skip()
			case "fails afterwards":
				return errors.Join(next(ctx), errors.New("the commit failed"))
			default:
				return next(ctx)
			}
		}),
	}
	c := consumertest.New(t, func(context.Context, consumer.Message[[]byte]) error { return nil }, options...)
	for body, want := range map[string][]any{
		"wanted": {true, false, false, 1}, "unwanted": {false, true, false, 0}, "fails afterwards": {false, false, true, 1},
	} {
		got := c.Run(consumertest.Message{Body: body})[0]
		assert.Equal(t, want, []any{got.Handled, got.Skipped, got.Discarded, len(got.Runs)}, body)
	}
	assert.Equal(t, 3, batches)
}
