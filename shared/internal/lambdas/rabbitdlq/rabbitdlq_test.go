package rabbitdlq_test

import (
	"context"
	"errors"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/lambdas/rabbitdlq"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq/rabbitclient"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

func replayOf(properties string) engine.Call {
	origin := message.RabbitMQOrigin{Properties: properties, Death: message.RabbitMQDeath{Queue: "work"}}
	return engine.Call{Replay: 1, Message: &message.Message{ID: "id", Origin: message.Origin{RabbitMQ: origin}}}
}

// handle returns what was published to a broker that gives the answer.
func handle(call engine.Call, answer error) (published []amqp.Publishing, err error) {
	err = rabbitdlq.Handler(func(_ context.Context, _ string, messages ...amqp.Publishing) []error {
		published = messages
		return []error{answer}
	})(context.Background(), call)
	return published, err
}

func TestOnlyTheLastLifeIsLeftBehind(t *testing.T) {
	published, err := handle(replayOf(`{"expiration":"5","headers":{"x-death":[],"x-first-death-queue":"a","x-last-death-reason":"b",
		"x-delivery-count":3,"CC":["c"],"BCC":["d"],"x-siding-replay":"0:old","`+message.AttributeExpiresAt+`":"2020-01-01T00:00:00Z","x-deathly":1,"cc":true}}`), nil)
	require.NoError(t, err)
	assert.Equal(t, []amqp.Publishing{{Body: []byte{}, Headers: amqp.Table{"x-deathly": int32(1), "cc": true, "x-siding-replay": "1:id"}}}, published)
}

func TestTimestamps(t *testing.T) {
	for text, seconds := range map[string]int64{
		"Jan 1, 1970, 12:33:41 AM":      2021,
		"Jan 1, 1970, 12:33:41\u202fAM": 2021,
		"Feb 29, 2024, 1:00:00 PM":      1709211600,
		// What a producer gets by giving milliseconds.
		time.Unix(1_800_000_000_000, 0).UTC().Format("Jan 2, 2006, 3:04:05 PM"): 1_800_000_000_000,
	} {
		published, err := handle(replayOf(`{"timestamp":"`+text+`"}`), nil)
		require.NoError(t, err, text)
		assert.Equal(t, seconds, published[0].Timestamp.Unix(), text)
	}
}

func TestOutcomes(t *testing.T) {
	notReplay, noDeath := replayOf(""), replayOf("")
	notReplay.Replay, noDeath.Message.Origin.RabbitMQ.Death.Queue = 0, ""
	for name, c := range map[string]struct {
		call   engine.Call
		answer error
		want   letter.Outcome
	}{
		"not a replay":       {notReplay, nil, letter.OutcomeRejected},
		"no x-death":         {noDeath, nil, letter.OutcomeRejected},
		"an unknown time":    {replayOf(`{"timestamp":"noon"}`), nil, letter.OutcomeRejected},
		"an unknown type":    {replayOf(`{"priority":"high"}`), nil, letter.OutcomeRejected},
		"the broker is down": {replayOf(""), rabbitclient.ErrDown, letter.OutcomeUnavailable},
		"no queue":           {replayOf(""), rabbitclient.ErrNoQueue, letter.OutcomeRejected},
		"the queue is full":  {replayOf(""), rabbitclient.ErrNotTaken, letter.OutcomeFailed},
	} {
		published, err := handle(c.call, c.answer)
		require.Error(t, err, name)
		got := letter.OutcomeFailed
		if picked, ok := errors.AsType[*engine.OutcomeError](err); ok {
			got = picked.Outcome
		}
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, c.answer == nil, published == nil, name)
	}
}

// Whatever the properties are, they are refused or make a message that AMQP can carry.
func FuzzProperties(f *testing.F) {
	f.Add(`{"timestamp":"Jan 1, 1970, 12:33:41 AM","headers":{"a":[ null, 1e999, -0, {"bytes":[300]}, {"bytes":null}, [[]] ],"b":"x, 1, y","c":false}}`)
	f.Fuzz(func(t *testing.T, properties string) {
		if published, err := handle(replayOf(properties), nil); err == nil {
			require.NoError(t, published[0].Headers.Validate())
		}
	})
}
