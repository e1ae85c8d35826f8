package poller

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq/rabbitclient"
	"github.com/siding-dlq/siding/shared/settings"
)

var errConsumerEnded = errors.New("the broker stopped delivering, as it does when the queue is deleted")

// RabbitQueue is a queue that RabbitMQ.Step can read without waiting.
type RabbitQueue interface {
	// Peek returns the oldest unacknowledged messages, up to limit.
	Peek(limit int) []amqp.Delivery
	// Ack acknowledges a message and, if multiple is set, all those before it.
	Ack(tag uint64, multiple bool) error
}

// RabbitMQ feeds one queue to one function, a batch at a time. If the function responds at all, the whole
// batch is acknowledged. If it fails, nothing is acknowledged, and the poller retries without limit.
//
// AWS does not say whether a failed batch goes back to the broker, so Run alternates:
// first it sends the same event again, and then it has the broker redeliver.
type RabbitMQ struct {
	// Queue names the queue. Run dials its Endpoint, which includes the user and password.
	Queue settings.RabbitMQQueue
	// Broker is what Step reads.
	Broker  RabbitQueue
	Mapping Mapping
	// Invoke, OnError and Switch are as for SQS.
	Invoke  Function
	OnError func(error)
	Switch  *Switch

	// backoff is the wait after a failed invocation. It grows with each failure, and a success resets it.
	backoff time.Duration
}

// received is an unacknowledged message, with the JSON that stands for it in an event.
type received struct {
	tag  uint64
	json json.RawMessage
}

// Step delivers one batch from Broker, without waiting. It returns the size of the batch, even with an error.
func (p *RabbitMQ) Step(ctx context.Context) (delivered int, err error) {
	var waiting []received
	for _, d := range p.Broker.Peek(p.batchSize()) {
		waiting = append(waiting, received{d.DeliveryTag, rabbitJSON(d)})
	}
	if len(waiting) == 0 {
		return 0, nil
	}
	return p.deliver(ctx, waiting, p.Broker.Ack)
}

// Run polls until ctx ends. It returns after the current invocation has ended. While paused,
// it closes its connection, which returns every unacknowledged message to the broker.
func (p *RabbitMQ) Run(ctx context.Context) {
	var down bool
	p.Switch.repeat(ctx, func(polling context.Context) {
		connection, err := rabbitclient.Dial(polling, aws.Config{}, p.Queue)
		if err == nil {
			var consumed bool
			consumed, err = p.consume(ctx, polling, connection)
			down = down && !consumed
			connection.Close()
		}
		if err != nil && !down { // once for each outage
			report(polling, p.OnError, fmt.Errorf("poll queue %s: %w", p.Queue.Queue, err))
		}
		down = polling.Err() == nil
		sleep(polling, pauseAfterError)
	})
}

// consume delivers batches until the polling context ends or the connection closes.
func (p *RabbitMQ) consume(ctx, polling context.Context, connection *rabbitclient.Connection) (began bool, err error) {
	disarm := context.AfterFunc(polling, connection.Cut)
	defer disarm()
	ch, err := connection.Channel()
	if err != nil {
		return false, err
	}
	if err := ch.Qos(p.batchSize(), 0, false); err != nil {
		return false, err
	}
	deliveries, err := ch.Consume(p.Queue.Queue, "", false, false, false, false, nil)
	if err != nil {
		return false, err
	}
	disarm() // from here on, a pause must leave the connection open to acknowledge the batch
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	var waiting []received
	for err == nil {
		if waiting, err = p.gather(polling, deliveries, waiting); err == nil {
			waiting, err = p.deliverOrRequeue(ctx, polling, ch, waiting)
		}
	}
	if ch.IsClosed() {
		err = cmp.Or(<-closed, amqp.ErrClosed)
	}
	return true, err
}

func (p *RabbitMQ) batchSize() int { return cmp.Or(p.Mapping.BatchSize, defaultBrokerBatch) }

// gather waits for a first message and then for the batch to fill.
func (p *RabbitMQ) gather(ctx context.Context, deliveries <-chan amqp.Delivery, waiting []received) ([]received, error) {
	var deadline <-chan time.Time
	size := 0
	for _, r := range waiting {
		size += len(r.json)
	}
	for len(waiting) < p.batchSize() && size < MaxEventBytes && ctx.Err() == nil {
		if deadline == nil && len(waiting) > 0 {
			deadline = time.After(cmp.Or(p.Mapping.Window, defaultBrokerWindow))
		}
		select {
		case d, open := <-deliveries:
			if !open {
				return nil, errConsumerEnded
			}
			r := received{d.DeliveryTag, rabbitJSON(d)}
			waiting, size = append(waiting, r), size+len(r.json)
		case <-deadline:
			return waiting, nil
		case <-ctx.Done():
		}
	}
	return waiting, ctx.Err()
}

// deliver invokes the function once, on as many messages as fit in an event, and
// acknowledges them if it succeeds. It returns how many messages it took.
func (p *RabbitMQ) deliver(ctx context.Context, waiting []received, ack func(tag uint64, multiple bool) error) (n int, err error) {
	var batch []json.RawMessage
	size := len(p.event([]json.RawMessage{})) - len(",")
	for _, r := range waiting {
		if size += len(",") + len(r.json); size > MaxEventBytes {
			break
		}
		batch = append(batch, r.json)
	}
	if n = len(batch); n == 0 {
		return 1, cmp.Or(ack(waiting[0].tag, false), fmt.Errorf("queue %s: %w", p.Queue.Queue, ErrTooLarge))
	}
	if _, err := p.Invoke(ctx, p.event(batch)); err != nil {
		return n, fmt.Errorf("%w: %w", ErrInvoke, err)
	}
	p.backoff = 0
	return n, ack(waiting[n-1].tag, true)
}

// deliverOrRequeue tries a batch up to twice, and returns the waiting messages that did not
// fit in the batch. If both invocations fail, it requeues every waiting message on the broker.
func (p *RabbitMQ) deliverOrRequeue(ctx, polling context.Context, ch *amqp.Channel, waiting []received) ([]received, error) {
	for range 2 {
		n, err := p.deliver(ctx, waiting, ch.Ack)
		if !errors.Is(err, ErrInvoke) && !errors.Is(err, ErrTooLarge) {
			return waiting[n:], err
		}
		if report(ctx, p.OnError, err); errors.Is(err, ErrTooLarge) {
			return waiting[n:], nil
		}
		p.backoff = nextBackoff(p.backoff)
		if sleep(polling, p.backoff); polling.Err() != nil || ch.IsClosed() {
			break
		}
	}
	return nil, ch.Nack(waiting[len(waiting)-1].tag, true, true)
}
