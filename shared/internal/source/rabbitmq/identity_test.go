package rabbitmq_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestLongIDsAreShortenedAndStayDistinct(t *testing.T) {
	long := strings.Repeat("😀", 512)
	id := rabbitmq.ID(long+"a", "", nil)
	assert.Less(t, len(id), 300)
	assert.Equal(t, id, rabbitmq.ID(long+"a", "", nil))
	assert.NotEqual(t, id, rabbitmq.ID(long+"b", "", nil))
}

func TestEqualDeadLettersAreSeparateUnlessTheirBatchIsRetried(t *testing.T) {
	const twin = `{"basicProperties":{"messageId":"m"},"data":"QQ=="}`
	now := time.Now()
	s := rabbitmq.Kind{}.New(settings.Consumer{RabbitMQ: &settings.RabbitMQ{DeadLetters: true}}, source.Deps{Now: func() time.Time { return now }})
	deliver := func(succeeds bool, messages ...string) (ids []string) {
		batch, err := s.Parse(eventWith(messages...))
		require.NoError(t, err)
		for _, d := range batch.Open(t.Context(), nil) {
			if ids = append(ids, d.Message.ID); succeeds {
				d.State = engine.Finished
			}
		}
		_, err = batch.Answer()
		require.Equal(t, succeeds, err == nil)
		return ids
	}

	first := deliver(false, twin, twin)
	assert.NotEqual(t, first[0], first[1], "two messages in one batch")
	assert.Equal(t, first, deliver(false, twin, twin), "Lambda retried the batch")
	assert.Equal(t, first[:1], deliver(true, twin), "the broker redelivered it in two parts")
	assert.Equal(t, first[1:], deliver(true, twin))
	later := deliver(false, twin)
	assert.NotContains(t, first, later[0], "a third message")
	now = now.Add(time.Hour)
	assert.NotEqual(t, later, deliver(true, twin), "another process may have acknowledged the third")

	back := `{"basicProperties":{"messageId":"m","headers":{"x-siding-replay":"` + rabbitmq.ReplayMark(first[1], 1) + `"}},"data":"QQ=="}`
	assert.Equal(t, first[1:], deliver(true, back), "a replay that died again")
}
