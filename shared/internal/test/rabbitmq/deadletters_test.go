package rabbitmq_test

import (
	"crypto/rand"
	"maps"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// dead is the consumer of the broker's dead letters, and its queue.
const dead = "dead"

var deadLetterTests = tests{
	"rejected": death{
		reason: letter.Rejected, brokers: "rejected", attempts: 1,
		kill: func(ch channel, queue string) { require.NoError(ch.t, ch.take(queue).Reject(false)) },
	}.test,
	"expired": death{reason: letter.Expired, brokers: "expired", expiration: "1", kill: func(channel, string) {}}.test,
	"pushed out": death{
		reason: letter.Overflow, brokers: "maxlen", arguments: amqp.Table{"x-max-length": 1},
		kill: func(ch channel, queue string) {
			ch.publish("", queue, amqp.Publishing{})
			require.NoError(ch.t, ch.take(queue).Ack(false))
		},
	}.test,
	"delivery limit": death{
		reason: letter.Exhausted, brokers: "delivery_limit", attempts: 1, arguments: amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 2},
		kill: func(ch channel, queue string) {
			for range 3 {
				require.NoError(ch.t, ch.take(queue).Reject(true))
			}
		},
	}.test,
	"dies again":        diesAgain,
	"equal messages":    equalMessages,
	"after a delay":     afterADelay,
	"copies":            copiesAreNotSentAgain,
	"missing queue":     missingQueue,
	"another user's id": anotherUsersID,
	"handler":           deadLetterHandler,
}

// dying adds to a queue's arguments that its dead letters go to the queue dead.
func dying(arguments amqp.Table) amqp.Table {
	all := amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead}
	maps.Copy(all, arguments)
	return all
}

// laden has every property, and every type of header that an event can tell apart.
func laden(text string) amqp.Publishing {
	when := time.Unix(1_800_000_000, 0)
	return amqp.Publishing{
		Body: []byte("\x00\xff\xe9\r\n" + text), ContentType: "application/x-é", ContentEncoding: "identity", DeliveryMode: amqp.Persistent,
		Priority: 200, CorrelationId: "c<1>", ReplyTo: "answers", MessageId: "m 1", Timestamp: when, Type: "order", UserId: "guest", AppId: "shop",
		Headers: amqp.Table{
			"text": "é😀", "binary": "\x00\xff\xe9", "empty": "", "like a time": "Jan 1, 1970, 12:33:41 AM", "null": nil, "yes": true,
			"small": int32(-7), "big": int64(9007199254740993), "whole": 3.0, "tiny": 1e-300, "time": when,
			"byte array": []byte("\x00\xffid"), "integers": []any{int32(1), int32(128)}, "nulls": []any{nil}, "no items": []any(nil),
			"nested": amqp.Table{"list": []any{"a", int32(1), amqp.Table{"bytes": "b"}, nil}, "none": amqp.Table{}},
		},
	}
}

func publishingOf(d amqp.Delivery) amqp.Publishing {
	return amqp.Publishing{
		Body: d.Body, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Headers: d.Headers,
	}
}

// death is a way for the broker to give up on a message.
type death struct {
	arguments  amqp.Table
	expiration string
	kill       func(ch channel, queue string)
	// brokers is the broker's word for reason.
	reason   letter.Reason
	brokers  string
	attempts int
}

func (d death) test(t *testing.T, w *world) {
	ch, text := w.channel(t), rand.Text()
	queue, sibling := ch.declare(dying(d.arguments)), ch.declare(nil)
	require.NoError(t, ch.QueueBind(queue, text, "amq.direct", false, nil))
	sent := laden(text)
	sent.Expiration = d.expiration
	ch.publish("amq.direct", text, sent)
	require.NoError(t, ch.QueueBind(sibling, text, "amq.direct", false, nil))
	d.kill(ch, queue)

	l := w.letter(t, dead, text, 0)
	assert.Equal(t, d.reason, l.Reason)
	assert.Equal(t, d.attempts, l.Attempts)
	assert.Contains(t, l.Error, queue)
	assert.Equal(t, message.RabbitMQDeath{Queue: queue, Exchange: "amq.direct", RoutingKeys: []string{text}, Count: 1, Reason: d.brokers}, l.Message.Origin.RabbitMQ.Death)

	w.giveBack(t, l)
	want := laden(text)
	want.Headers[rabbitmq.ReplayHeader] = "1:" + l.ID
	assert.Equal(t, want, publishingOf(ch.take(queue)))
	assert.Zero(t, w.held(t, sibling), "the replay went through the exchange")
	assert.Equal(t, ops.StatusResolved, w.letter(t, dead, text, 0).Status)
}

func (w *world) giveBack(t *testing.T, l ops.Letter) {
	t.Helper()
	progress, err := w.replay(t, l)
	require.NoError(t, err)
	require.Equal(t, 1, progress.Succeeded)
}

// diesAgain has a message with no id die in a new way each time it is given back.
func diesAgain(t *testing.T, w *world) {
	ch, text := w.channel(t), rand.Text()
	queue := ch.declare(dying(amqp.Table{"x-max-length": 1}))
	ch.publish("", queue, amqp.Publishing{Body: []byte(text), Expiration: "1"})
	first := w.letter(t, dead, text, 0)

	w.giveBack(t, first)
	require.NoError(t, ch.take(queue).Reject(false))
	second := w.letter(t, dead, text, 1)
	assert.Equal(t, first.ID, second.ID)
	assert.Equal(t, letter.Rejected, second.Reason)
	require.Equal(t, ops.StatusOpen, second.Status)

	w.giveBack(t, second)
	ch.publish("", queue, amqp.Publishing{})
	third := w.letter(t, dead, text, 2)
	assert.Equal(t, letter.Overflow, third.Reason)
	require.Equal(t, ops.StatusOpen, third.Status)

	require.NoError(t, ch.take(queue).Ack(false))
	w.giveBack(t, third)
	assert.Equal(t, ops.StatusResolved, w.letter(t, dead, text, 2).Status)
}

func equalMessages(t *testing.T, w *world) {
	ch, text := w.channel(t), rand.Text()
	queue := ch.declare(dying(nil))
	var letters []ops.Letter
	for n := 1; n <= 2; n++ {
		ch.publish("", queue, amqp.Publishing{Body: []byte(text), MessageId: "same"})
		require.NoError(t, ch.take(queue).Reject(false))
		eventually(t, func(c *assert.CollectT) {
			letters = w.letters(t, dead, text)
			assert.Len(c, letters, n)
		})
	}
	for _, l := range letters {
		w.giveBack(t, l)
	}
	assert.Equal(t, 2, w.held(t, queue))
}

// afterADelay has a message wait out its own expiration in a queue that nothing reads.
func afterADelay(t *testing.T, w *world) {
	ch, text := w.channel(t), rand.Text()
	work := ch.declare(dying(nil))
	delay := ch.declare(dying(amqp.Table{"x-dead-letter-routing-key": work}))
	ch.publish("", delay, amqp.Publishing{Body: []byte(text), Expiration: "1"})
	require.NoError(t, ch.take(work).Reject(false))

	w.giveBack(t, w.letter(t, dead, text, 0))
	require.Zero(t, w.held(t, delay), "it would never leave, and nor would those behind it")
	assert.Equal(t, text, string(ch.take(work).Body))
}

// copiesAreNotSentAgain needs a dead-letter exchange that keeps the routing
// keys, as the broker otherwise removes CC itself.
func copiesAreNotSentAgain(t *testing.T, w *world) {
	ch, text := w.channel(t), rand.Text()
	require.NoError(t, ch.QueueBind(dead, "", "amq.fanout", false, nil))
	queue, copied := ch.declare(amqp.Table{"x-dead-letter-exchange": "amq.fanout"}), ch.declare(nil)
	ch.publish("", queue, amqp.Publishing{Body: []byte(text), Headers: amqp.Table{"CC": []any{copied}}})
	require.NoError(t, ch.take(queue).Reject(false))
	l := w.letter(t, dead, text, 0)
	_, archived := l.Message.Attributes.Get("CC")
	require.True(t, archived)

	w.giveBack(t, l)
	assert.Equal(t, 1, w.held(t, queue))
	assert.Equal(t, 1, w.held(t, copied))
}

func (w *world) failToGiveBack(t *testing.T, l ops.Letter, text, why string) ops.Letter {
	t.Helper()
	progress, _ := w.replay(t, l) // it fails again, which the error says too
	require.Equal(t, 1, progress.FailedAgain)
	again := w.letter(t, dead, text, l.Replay+1)
	assert.Equal(t, ops.StatusOpen, again.Status)
	assert.Contains(t, again.Error, why)
	assert.Equal(t, l.Message, again.Message)
	return again
}

func missingQueue(t *testing.T, w *world) {
	ch, text := w.channel(t), rand.Text()
	queue := ch.declare(dying(nil))
	ch.publish("", queue, amqp.Publishing{Body: []byte(text), Expiration: "1"})
	l := w.letter(t, dead, text, 0)
	_, err := ch.QueueDelete(queue, false, false, false)
	require.NoError(t, err)
	l = w.failToGiveBack(t, l, text, "no such queue")

	_, err = ch.QueueDeclare(queue, true, false, false, false, nil)
	require.NoError(t, err)
	w.giveBack(t, l)
	assert.Equal(t, text, string(ch.take(queue).Body))
}

func anotherUsersID(t *testing.T, w *world) {
	ch, text := w.channel(t), rand.Text()
	queue := ch.declare(dying(nil))
	connection, err := amqp.DialConfig(w.broker.URL, amqp.Config{SASL: []amqp.Authentication{w.addUser(t, "shop")}})
	require.NoError(t, err)
	defer connection.Close()
	theirs, err := connection.Channel()
	require.NoError(t, err)
	require.NoError(t, theirs.Confirm(false))
	channel{theirs, t}.publish("", queue, amqp.Publishing{Body: []byte(text), Expiration: "1", UserId: "shop"})

	w.failToGiveBack(t, w.letter(t, dead, text, 0), text, "impersonator")
	assert.Zero(t, w.held(t, queue))
}

func deadLetterHandler(t *testing.T, w *world) {
	ch := w.channel(t)
	id, body := drill("ok")
	ch.publish("", ch.declare(dying(amqp.Table{"x-max-length": 0})), amqp.Publishing{Body: body})
	eventually(t, func(c *assert.CollectT) { assert.Positive(c, w.handled(t, "notified")[id]) })
	assert.Equal(t, letter.Overflow, w.letter(t, dead, id, 0).Reason)
}
