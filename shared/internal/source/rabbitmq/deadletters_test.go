package rabbitmq_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestDeadLettersAreAcknowledgedOnlyOnceAllAreInTheDLQ(t *testing.T) {
	dlq := rabbitmq.Kind{}.New(settings.Consumer{RabbitMQ: &settings.RabbitMQ{DeadLetters: true}}, source.Deps{Now: time.Now})
	batch, err := dlq.Parse([]byte(`{"eventSource":"aws:rmq","rmqMessagesByQueue":{"dead::/":[
		{"data":"QQ=="},
		{"data":"QQ==","basicProperties":{"headers":{"x-death":[{"queue":"100%d","reason":"a new one"}]}}}]}}`))
	require.NoError(t, err)
	deliveries := batch.Open(t.Context(), &counts{})
	require.Len(t, deliveries, 2)
	for i, text := range []string{"no x-death header", "from queue 100%d"} {
		assert.Equal(t, letter.Redriven, deliveries[i].Rejection.Reason)
		assert.Contains(t, deliveries[i].Rejection.Failure.Error, text)
	}

	settle(t, batch, deliveries[0], retry.DeadLetter)
	settle(t, batch, deliveries[1], retry.Wait)
	_, err = batch.Answer()
	require.ErrorContains(t, err, deliveries[1].Message.ID)
	settle(t, batch, deliveries[1], retry.DeadLetter)
	_, err = batch.Answer()
	assert.NoError(t, err)
}
