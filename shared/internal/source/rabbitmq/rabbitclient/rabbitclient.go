// Package rabbitclient publishes to a RabbitMQ queue. It takes the broker's settings from the stage's
// manifest, and signs in as Lambda's poller does.
package rabbitclient

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/semaphore"

	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

var (
	// ErrNoEndpoint means that the stage does not have its broker's address.
	ErrNoEndpoint = errors.New("the broker's address is not known: set rabbitmq.endpoint in the stage file, or start `siding local` with --rabbitmq URL")
	// ErrDown means that the broker did not answer. It may still have received the message.
	ErrDown = errors.New("the broker is out of reach")
	// ErrNoQueue means that the virtual host has no such queue.
	ErrNoQueue = errors.New("the broker has no such queue")
	// ErrNotTaken means that the queue rejected the message.
	ErrNotTaken = errors.New("the queue did not take the message, and may be full")
)

// Client publishes to one broker. It connects on demand, reading the secret each time. It may be used
// concurrently, and runs one call at a time. Close it when done.
type Client struct {
	cfg    aws.Config
	broker settings.RabbitMQQueue
	// lock guards connection.
	lock       *semaphore.Weighted
	connection *Connection
}

// New returns a client for q's broker and virtual host. It does not connect yet.
func New(cfg aws.Config, q settings.RabbitMQQueue) *Client {
	return &Client{cfg: cfg, broker: q, lock: semaphore.NewWeighted(1)}
}

// Fresh builds a persistent message with a new random message id. It also returns the ID that a handler will see. The
// attributes become string headers.
func Fresh(body []byte, attributes message.Attributes) (p amqp.Publishing, id string) {
	p = amqp.Publishing{Body: body, DeliveryMode: amqp.Persistent, MessageId: strings.ToLower(rand.Text()), Headers: amqp.Table{}}
	for _, a := range attributes {
		if p.Headers[a.Name] = a.Value; a.Null {
			p.Headers[a.Name] = nil
		}
	}
	return p, rabbitmq.ID(p.MessageId, "", body)
}

// Publish sends messages, in order, to the given queue only. It returns one error for each message. That error is nil if the
// broker has confirmed that the message is in the queue.
func (c *Client) Publish(ctx context.Context, queue string, messages ...amqp.Publishing) []error {
	errs := make([]error, len(messages))
	confirms := make([]*amqp.DeferredConfirmation, len(messages))
	err := c.withChannel(ctx, func(ch *amqp.Channel) error {
		returned := ch.NotifyReturn(make(chan amqp.Return, len(messages)))
		if err := ch.Confirm(false); err != nil {
			return err
		}
		var failure error
		for i, m := range messages {
			if errs[i] = check(m); errs[i] == nil && failure == nil {
				confirms[i], failure = ch.PublishWithDeferredConfirm("", queue, true, false, m)
			}
		}
		for _, confirm := range confirms {
			if confirm != nil {
				confirm.Wait() // also ends when the channel does
			}
		}
		// The broker sends back a message that it cannot route, but confirms it too. A return does not say which message it was
		// for, so after any return, all the messages count as failed.
		if len(returned) > 0 {
			clear(confirms)
			return ErrNoQueue
		}
		return failure
	})
	for i, confirm := range confirms {
		if confirm == nil || !confirm.Acked() {
			errs[i] = fmt.Errorf("publish to queue %s: %w", queue, cmp.Or(errs[i], err, ErrNotTaken))
		}
	}
	return errs
}

// check refuses a message that would break the connection for the other messages, or be copied to a second queue.
func check(m amqp.Publishing) error {
	const longest = 255
	for name := range m.Headers {
		if len(name) > longest {
			return fmt.Errorf("a header's name has %d bytes, and AMQP allows %d", len(name), longest)
		}
		if slices.Contains(RoutingHeaders, name) {
			return fmt.Errorf("the header %s is RabbitMQ's own, for copies to other queues", name)
		}
	}
	return m.Headers.Validate()
}

// RoutingHeaders make the broker copy a message to the queues that they name.
var RoutingHeaders = []string{"CC", "BCC"}

// Depth returns how many messages are waiting in a queue. It excludes messages that are delivered but not yet acknowledged.
func (c *Client) Depth(ctx context.Context, queue string) (int, error) {
	var state amqp.Queue
	err := c.withChannel(ctx, func(ch *amqp.Channel) (err error) {
		state, err = ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		return err
	})
	if e, ok := errors.AsType[*amqp.Error](err); ok && e.Code == amqp.NotFound {
		err = fmt.Errorf("%w: %s", ErrNoQueue, e.Reason)
	}
	if err != nil {
		return 0, fmt.Errorf("read queue %s: %w", queue, err)
	}
	return state.Messages, nil
}

// Close ends the connection, once any call has returned.
func (c *Client) Close() {
	_ = c.lock.Acquire(context.Background(), 1) // fails only when its context ends
	defer c.lock.Release(1)
	if c.connection != nil {
		c.connection.Close()
		c.connection = nil
	}
}

// withChannel calls the use function with a new channel. Channels are not reused, because the broker closes a channel whenever
// it refuses a request. If that happens, withChannel returns the broker's reason.
func (c *Client) withChannel(ctx context.Context, use func(*amqp.Channel) error) error {
	if err := c.lock.Acquire(ctx, 1); err != nil {
		return markIfDown(err)
	}
	defer c.lock.Release(1)
	ch, err := c.channel(ctx)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, c.connection.Cut)()
	defer ch.Close()
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	if err = use(ch); !ch.IsClosed() {
		return err
	}
	if ctx.Err() != nil {
		return markIfDown(ctx.Err())
	}
	return markIfDown(cmp.Or(<-closed, amqp.ErrClosed))
}

// channel opens a channel. It reconnects if the old connection has died, which can happen while Lambda freezes the process.
func (c *Client) channel(ctx context.Context) (ch *amqp.Channel, err error) {
	open := func() {
		defer context.AfterFunc(ctx, c.connection.Cut)()
		if ch, err = c.connection.Channel(); err != nil {
			c.connection.Cut()
			c.connection, err = nil, markIfDown(cmp.Or(ctx.Err(), err))
		}
	}
	if c.connection != nil {
		if open(); err == nil {
			return ch, nil
		}
	}
	if c.connection, err = Dial(ctx, c.cfg, c.broker); err == nil {
		open()
	}
	return ch, err
}
