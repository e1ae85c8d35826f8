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

const (
	defaultRabbitBatch  = 100
	defaultRabbitWindow = 500 * time.Millisecond
)

var errConsumerEnded = errors.New("the broker stopped delivering, as it does when the queue is deleted")

// RabbitMQ feeds one queue to one function, a batch at a time. Any response
// acknowledges the whole batch, and an error none of it. It retries without limit.
//
// AWS does not say whether a failed batch goes back to the broker, so the two
// ways take turns: first the same event again, and then a redelivery.
type RabbitMQ struct {
	// Queue's Endpoint has the user and the password.
	Queue settings.RabbitMQQueue
	// Mapping's BatchSize defaults to 100 and its Window to 500 ms.
	Mapping Mapping
	// Invoke, OnError and Switch are as for SQS.
	Invoke  func(ctx context.Context, payload []byte) ([]byte, error)
	OnError func(error)
	Switch  *Switch

	// backoff is the wait after the latest of a run of failed invocations.
	backoff time.Duration
}

// received is a message that the broker is waiting to hear about.
type received struct {
	tag  uint64
	json json.RawMessage
}

// Run polls until ctx ends, and returns once its invocation has. While it is
// paused it has no connection, so the broker has every message.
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

// consume delivers batches until polling or the connection ends.
func (p *RabbitMQ) consume(ctx, polling context.Context, connection *rabbitclient.Connection) (began bool, err error) {
	keep := context.AfterFunc(polling, connection.Cut)
	defer keep()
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
	keep() // from here on, a pause lets the batch be acknowledged
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	var waiting []received
	for err == nil {
		if waiting, err = p.gather(polling, deliveries, waiting); err == nil {
			waiting, err = p.deliver(ctx, polling, ch, waiting)
		}
	}
	if ch.IsClosed() {
		err = cmp.Or(<-closed, amqp.ErrClosed)
	}
	return true, err
}

func (p *RabbitMQ) batchSize() int { return cmp.Or(p.Mapping.BatchSize, defaultRabbitBatch) }

// gather waits for a first message and then for the batch to fill.
func (p *RabbitMQ) gather(ctx context.Context, deliveries <-chan amqp.Delivery, waiting []received) ([]received, error) {
	var closes <-chan time.Time
	size := 0
	for _, r := range waiting {
		size += len(r.json)
	}
	for len(waiting) < p.batchSize() && size < MaxEventBytes && ctx.Err() == nil {
		if closes == nil && len(waiting) > 0 {
			closes = time.After(cmp.Or(p.Mapping.Window, defaultRabbitWindow))
		}
		select {
		case d, open := <-deliveries:
			if !open {
				return nil, errConsumerEnded
			}
			r := received{d.DeliveryTag, rabbitJSON(d)}
			waiting, size = append(waiting, r), size+len(r.json)
		case <-closes:
			return waiting, nil
		case <-ctx.Done():
		}
	}
	return waiting, ctx.Err()
}

// deliver settles as many messages as fit in an event, and returns the rest.
func (p *RabbitMQ) deliver(ctx, polling context.Context, ch *amqp.Channel, waiting []received) ([]received, error) {
	var batch []json.RawMessage
	size := len(p.event([]json.RawMessage{})) - len(",")
	for _, r := range waiting {
		if size += len(",") + len(r.json); size > MaxEventBytes {
			break
		}
		batch = append(batch, r.json)
	}
	if len(batch) == 0 {
		report(ctx, p.OnError, fmt.Errorf("queue %s: %w", p.Queue.Queue, ErrTooLarge))
		return waiting[1:], ch.Ack(waiting[0].tag, false)
	}
	event := p.event(batch)
	for range 2 {
		_, err := p.Invoke(ctx, event)
		if err == nil {
			p.backoff = 0
			return waiting[len(batch):], ch.Ack(waiting[len(batch)-1].tag, true)
		}
		report(ctx, p.OnError, fmt.Errorf("%w: %w", ErrInvoke, err))
		p.backoff = min(max(2*p.backoff, firstBackoff), longestBackoff)
		if sleep(polling, p.backoff); polling.Err() != nil || ch.IsClosed() {
			break
		}
	}
	return nil, ch.Nack(waiting[len(waiting)-1].tag, true, true)
}
