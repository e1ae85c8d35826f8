package rabbitmq_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/settings"
)

var pollerTests = tests{"event": eventIsAsAWSShowsIt, "all or none": allOrNone, "pause": pause, "size": eventSize}

// mapping is a poller of a new queue, whose function is the test.
type mapping struct {
	channel
	queue   string
	power   poller.Switch
	events  chan []byte
	answers chan error
	errs    chan error
}

// poll makes batches of exactly size messages, as their window outlasts the test.
func (w *world) poll(t *testing.T, size int) *mapping {
	m := &mapping{channel: w.channel(t), events: make(chan []byte, 1), answers: make(chan error, 1), errs: make(chan error, 100)}
	m.queue = m.declare(nil)
	p := &poller.RabbitMQ{
		Queue:   settings.RabbitMQQueue{Endpoint: w.broker.URL, Queue: m.queue, VirtualHost: "/", BrokerARN: "arn"},
		Mapping: poller.Mapping{BatchSize: size, Window: time.Hour},
		Switch:  &m.power,
		OnError: func(err error) { m.errs <- err },
		Invoke: func(ctx context.Context, event []byte) ([]byte, error) {
			m.events <- event
			select {
			case err := <-m.answers:
				return []byte(`{"batchItemFailures":[{"itemIdentifier":"ignored"}]}`), err
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		},
	}
	var running sync.WaitGroup
	running.Go(func() { p.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return m
}

func (m *mapping) send(bodies ...string) {
	for _, body := range bodies {
		m.publish("", m.queue, amqp.Publishing{Body: []byte(body)})
	}
}

func (m *mapping) event() []byte {
	select {
	case event := <-m.events:
		return event
	case <-time.After(patience):
		require.FailNow(m.t, "the function was not invoked")
		return nil
	}
}

// batch reads the next event with aws-lambda-go's types.
func (m *mapping) batch() []events.RabbitMQMessage {
	var event events.RabbitMQEvent
	require.NoError(m.t, json.Unmarshal(m.event(), &event))
	return event.MessagesByQueue[m.queue+"::/"]
}

func eventIsAsAWSShowsIt(t *testing.T, w *world) {
	type event struct {
		EventSource        string
		RmqMessagesByQueue map[string][]map[string]any
	}
	var want, got event
	require.NoError(t, json.Unmarshal(testtool.LambdaSample(t, "rabbitmq-event.json"), &want))
	const body = `{"timeout":0,"data":"CZrmf0Gw8Ov4bqLQxD4E"}`
	m := w.poll(t, 1)
	m.publish("", m.queue, amqp.Publishing{
		Body: []byte(body), ContentType: "text/plain", DeliveryMode: 1, Priority: 34, Expiration: "60000", Timestamp: time.Unix(2021, 0), UserId: "guest",
		Headers: amqp.Table{"header1": "value1", "header2": "value2", "numberInHeader": 10},
	})
	require.NoError(t, json.Unmarshal(m.event(), &got))

	// The sample's user is not the broker's, and its size is not its body's.
	properties := want.RmqMessagesByQueue["test::/"][0]["basicProperties"].(map[string]any)
	properties["userId"], properties["bodySize"] = "guest", float64(len(body))
	assert.Equal(t, want.EventSource, got.EventSource)
	assert.Equal(t, want.RmqMessagesByQueue["test::/"], got.RmqMessagesByQueue[m.queue+"::/"])
}

func allOrNone(t *testing.T, w *world) {
	m := w.poll(t, 2)
	m.send("a", "b", "c")
	first := m.batch()
	require.Len(t, first, 2)
	assert.False(t, first[0].Redelivered)

	m.answers <- errors.New("it crashed")
	assert.Equal(t, first, m.batch(), "the first retry does not go through the broker")
	m.answers <- errors.New("it crashed")
	first[0].Redelivered, first[1].Redelivered = true, true
	assert.Equal(t, first, m.batch())
	assert.Equal(t, 3, w.held(t, m.queue))

	m.answers <- nil
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, 1, w.held(t, m.queue)) })
}

func pause(t *testing.T, w *world) {
	m := w.poll(t, 1)
	m.send("running", "waiting")
	m.batch()
	m.power.Set(false)
	assert.Equal(t, "Disabling", m.power.State())
	m.answers <- nil
	eventually(t, func(c *assert.CollectT) {
		require.Equal(c, "Disabled", m.power.State())
		state, err := m.QueueDeclarePassive(m.queue, true, false, false, false, nil)
		require.NoError(c, err)
		assert.Equal(c, amqp.Queue{Name: m.queue, Messages: 1}, state)
	})
	assert.Empty(t, m.events)

	m.power.Set(true)
	assert.Equal(t, "d2FpdGluZw==", m.batch()[0].Data)
	assert.Empty(t, m.errs)
}

func eventSize(t *testing.T, w *world) {
	m := w.poll(t, 10)
	half, tooLarge := string(make([]byte, 3<<20)), string(make([]byte, 5<<20))
	m.send(half, tooLarge, "small", half, half)
	for _, want := range []int{1, 2} {
		assert.Len(t, m.batch(), want)
		m.answers <- nil
	}
	assert.ErrorIs(t, <-m.errs, poller.ErrTooLarge)
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, 1, w.held(t, m.queue)) })
}
