package rabbitmq_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestDeadLettersAreAcknowledgedOnlyOnceAllAreInTheDLQ(t *testing.T) {
	dlq := rabbitmq.Source{RabbitMQ: settings.RabbitMQ{DeadLetters: true}, Deps: source.Deps{Now: time.Now}}
	batch, err := dlq.Parse([]byte(`{"eventSource":"aws:rmq","rmqMessagesByQueue":{"dead::/":[
		{"data":"QQ=="},
		{"data":"QQ==","basicProperties":{"headers":{"x-death":[{"queue":"100%d","reason":"a new one"}]}}}]}}`))
	require.NoError(t, err)
	items := batch.Open(t.Context(), nil)
	require.Len(t, items, 2)
	for i, text := range []string{"no x-death header", "from queue 100%d"} {
		assert.Equal(t, letter.Redriven, items[i].Sentence.Reason)
		assert.Contains(t, items[i].Sentence.Failure.Error, text)
	}

	items[0].Fate, items[1].Fate = engine.Finished, engine.Waiting
	_, err = batch.Answer()
	require.ErrorContains(t, err, items[1].Message.ID)
	items[1].Fate = engine.Finished
	_, err = batch.Answer()
	assert.NoError(t, err)
}
