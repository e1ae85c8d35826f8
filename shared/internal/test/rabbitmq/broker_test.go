package rabbitmq_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/e2e"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq/rabbitclient"
	"github.com/siding-dlq/siding/shared/internal/test/rabbittest"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/settings"
)

// The consumer and the queue that run drills.
const drillConsumer, drillQueue = "drill-rabbit", "drill"

func TestWithBroker(t *testing.T) {
	t.Parallel()
	w := start(t, "testdata/broker.yaml", rabbittest.Start(t))
	w.together(t, tests{
		"conformance":       conformance,
		"unset stays unset": unsetStaysUnset,
		"equal bodies":      equalBodies,
		"send":              send,
		"large headers":     largeHeaders,
		"dead letters":      func(t *testing.T, w *world) { w.together(t, deadLetterTests) },
		"client":            func(t *testing.T, w *world) { w.together(t, clientTests) },
		"poller":            func(t *testing.T, w *world) { w.together(t, pollerTests) },
	})
	t.Run("restart", func(t *testing.T) { restart(t, w) })
}

func (w *world) client(t *testing.T) *rabbitclient.Client {
	c := rabbitclient.New(aws.Config{}, settings.RabbitMQQueue{Endpoint: w.broker.URL})
	t.Cleanup(c.Close)
	return c
}

func conformance(t *testing.T, w *world) {
	client, target := w.client(t), w.target
	target.Consumers = []string{drillConsumer}
	target.Sources = map[string]e2e.Source{drillConsumer: {
		Kind: message.RabbitMQ,
		Attributes: message.Attributes{
			{Name: "binary", Value: "\x00\xff\xe9\n"},
			{Name: "empty"},
			{Name: "null", Null: true},
			{Name: "text é", Value: "<a href=\"x\">é\t😀</a>"},
		},
		Publish: func(ctx context.Context, messages []message.Message) ([]string, error) {
			batch, ids := make([]amqp.Publishing, len(messages)), make([]string, len(messages))
			for i, m := range messages {
				batch[i], ids[i] = rabbitclient.Fresh([]byte(m.Body), m.Attributes)
			}
			return ids, errors.Join(client.Publish(ctx, drillQueue, batch...)...)
		},
		Backlog: func(ctx context.Context) (int, error) { return w.broker.Messages(ctx, drillQueue) },
	}}
	e2e.Run(t, target)
}

func unsetStaysUnset(t *testing.T, w *world) {
	id, body := drill("permanent")
	w.channel(t).publish("", drillQueue, amqp.Publishing{Body: body, Headers: amqp.Table{"big": int64(9007199254740993)}})

	m := w.letter(t, drillConsumer, id, 0).Message
	assert.Equal(t, message.Attributes{{Name: "big", Type: "JSON", Value: "9007199254740993"}}, m.Attributes)
	assert.Equal(t, fmt.Sprintf(`{"appId":null,"bodySize":%d,"clusterId":null,"contentEncoding":null,"contentType":null,"correlationId":null,`+
		`"deliveryMode":null,"expiration":null,"headers":{"big":9007199254740993},"messageId":null,"priority":null,"replyTo":null,`+
		`"timestamp":null,"type":null,"userId":null}`, len(body)), m.Origin.RabbitMQ.Properties)
}

// equalBodies uses a consumer with no crashes in its queue, since a batch that
// is retried gives a message with no id a new one.
func equalBodies(t *testing.T, w *world) {
	ch, body := w.channel(t), rand.Text()
	queue := ch.declare(dying(amqp.Table{"x-message-ttl": 0}))
	ch.publish("", queue, amqp.Publishing{Body: []byte(body)})
	ch.publish("", queue, amqp.Publishing{Body: []byte(body)})
	eventually(t, func(c *assert.CollectT) { assert.Len(c, w.letters(t, dead, body), 2) })
}

func send(t *testing.T, w *world) {
	id, body := drill("permanent")
	receipts, err := w.stage.Send(t.Context(), drillConsumer, []ops.Outgoing{{Body: string(body), Attributes: map[string]string{"tenant": "acme"}}})
	require.NoError(t, err)
	require.NoError(t, receipts[0].Err)

	l := w.letter(t, drillConsumer, id, 0)
	assert.Equal(t, receipts[0].ID, l.ID)
	assert.Equal(t, message.Attributes{{Name: "tenant", Value: "acme"}}, l.Message.Attributes)

	progress, _ := w.replay(t, l) // it fails again, which the error says too
	assert.Equal(t, 1, progress.FailedAgain)
	assert.Equal(t, l.Message, w.letter(t, drillConsumer, id, 1).Message)
}

func largeHeaders(t *testing.T, w *world) {
	_, body := drill("ok")
	sendWith := func(bytes int) ([]publisher.Result, error) {
		return w.stage.Send(t.Context(), drillConsumer, []ops.Outgoing{{Body: string(body), Attributes: map[string]string{"a": strings.Repeat("x", bytes)}}})
	}
	results, err := sendWith(119 << 10)
	require.NoError(t, err)
	require.NoError(t, results[0].Err)
	_, err = sendWith(128 << 10)
	assert.ErrorIs(t, err, publisher.ErrTooLarge)
}

// restart kills the broker while messages are being published, waiting and
// running, and replays a dead letter while it is down.
func restart(t *testing.T, w *world) {
	ch, text := w.channel(t), rand.Text()
	queue := ch.declare(dying(nil))
	ch.publish("", queue, amqp.Publishing{Body: []byte(text), DeliveryMode: amqp.Persistent})
	require.NoError(t, ch.take(queue).Reject(false))
	rejected := w.letter(t, dead, text, 0)

	client := w.client(t)
	var mu sync.Mutex
	confirmed := map[string]string{} // what each drill does, by id
	publish := func(do string) error {
		id := rand.Text()
		m, _ := rabbitclient.Fresh(fmt.Appendf(nil, `{"id":%q,"do":%q,"sleep_ms":20,"restart":true}`, id, do), nil)
		err := client.Publish(t.Context(), drillQueue, m)[0]
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			confirmed[id] = do
		}
		return err
	}
	before := len(w.handled(t, drillConsumer))
	lost := make(chan error)
	go func() {
		err := publish("permanent")
		for ; err == nil; err = publish("ok") {
			time.Sleep(2 * time.Millisecond) // only to bound the backlog
		}
		lost <- err
	}()
	eventually(t, func(c *assert.CollectT) { assert.Greater(c, len(w.handled(t, drillConsumer)), before) })
	w.broker.Kill()
	require.ErrorIs(t, <-lost, rabbitclient.ErrDown)
	require.Less(t, len(w.handled(t, drillConsumer))-before, len(confirmed), "the broker had nothing to lose")

	// The replay stops, and its letter goes to the broker by itself once that is back.
	progress, err := w.replay(t, rejected)
	require.ErrorIs(t, err, replay.ErrHeld)
	assert.Equal(t, 1, progress.Pending)
	eventually(t, func(c *assert.CollectT) {
		lines, _ := w.target.Logs(t.Context(), "")
		assert.Regexp(c, `(?m)^.*`+rejected.ID+`.*`+string(letter.OutcomeUnavailable), strings.Join(lines, ""))
	})

	w.broker.Restart(t)
	require.NoError(t, publish("ok"), "the client dials again")
	assert.Equal(t, text, string(w.channel(t).take(queue).Body))
	eventually(t, func(c *assert.CollectT) {
		handled := w.handled(t, drillConsumer)
		for id, do := range confirmed {
			require.True(c, handled[id] > 0 || do != "ok", "%s was confirmed and never ran", id)
		}
		assert.Len(c, w.letters(t, drillConsumer, `"restart":true`), 1)
		assert.Zero(c, w.held(t, drillQueue))
	})
}
