package notify_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

func TestHeldMessagesAreReportedOnceAndNeverForOne(t *testing.T) {
	p, err := plan.Parse("prod", "prod.yaml", []byte("consumers: {orders: {handler: ./c, sqs: {fifo: true}}}"))
	require.NoError(t, err)
	c, err := memstack.New(p, p.Consumers[0], adapt.Handler(consumer.Handler[[]byte](func(context.Context, consumer.Message[[]byte]) error {
		return errors.New("dial tcp: connection refused for quill")
	})), io.Discard)
	require.NoError(t, err)
	f := fixture{c, &topic{}, t}
	c.Deps.Topics = f.topic
	began := c.Now()
	hold := func(messages int) {
		for i := range messages {
			_, err := c.Publish(message.Message{Body: "x", Key: fmt.Sprint(i % 5)})
			require.NoError(t, err)
		}
		require.NoError(t, c.RunFor(t.Context(), 3*time.Minute))
		require.NoError(t, f.notifier().Held(t.Context(), "orders", c.Settings.Queues.Source.URL))
	}

	hold(1)
	assert.Empty(t, f.got)
	hold(19)
	hold(0)
	require.Len(t, f.got, 1)
	assert.Equal(t, "Messages are held in orders (prod)", f.got[0].Subject)
	for _, text := range []string{
		"about 20 messages", "Since: " + began.UTC().Format(time.DateTime), "Letters from: " + began.UTC().Add(time.Hour).Format(time.DateTime),
		"wait behind them", "RetryAfter", "siding resume orders --stage prod",
	} {
		assert.Contains(t, f.got[0].Email, text)
	}
	assert.NotContains(t, f.got[0].Email, "quill")
}
