// Package rabbitclient publishes to a RabbitMQ queue, from what the stage's
// manifest says of its broker, and signs in as Lambda's poller does.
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

	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

var (
	// ErrNoEndpoint is the error of a stage that does not say where its broker is.
	ErrNoEndpoint = errors.New("the broker's address is not known: set rabbitmq.endpoint in the stage file, or start `siding local` with --rabbitmq URL")
	// ErrDown marks a broker that did not answer. It may have the message all the same.
	ErrDown = errors.New("the broker is out of reach")
	// ErrNoQueue marks a queue that the virtual host does not have.
	ErrNoQueue = errors.New("the broker has no such queue")
	// ErrNotTaken marks a message that a queue turned away.
	ErrNotTaken = errors.New("the queue did not take the message, and may be full")
)

// Client dials when it has to, reading the secret anew each time. It may be
// used concurrently, and its calls take turns. Close it when done.
type Client struct {
	cfg    aws.Config
	broker settings.RabbitMQQueue
	// turn guards connection.
	turn       chan struct{}
	connection *Connection
}

// New returns a client of q's broker and virtual host. It makes no call.
func New(cfg aws.Config, q settings.RabbitMQQueue) *Client {
	return &Client{cfg: cfg, broker: q, turn: make(chan struct{}, 1)}
}

// Fresh returns a persistent message with an id of its own, and the ID that a
// handler will see. Its attributes become string headers.
func Fresh(body []byte, attributes message.Attributes) (p amqp.Publishing, id string) {
	p = amqp.Publishing{Body: body, DeliveryMode: amqp.Persistent, MessageId: strings.ToLower(rand.Text()), Headers: amqp.Table{}}
	for _, a := range attributes {
		if p.Headers[a.Name] = a.Value; a.Null {
			p.Headers[a.Name] = nil
		}
	}
	return p, rabbitmq.ID(p.MessageId, "", body)
}

// Publish sends messages, in order, to one queue and no other. It returns an
// error for each, nil where the broker has confirmed that the queue has it.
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
		// A returned message is confirmed too, afterwards. A return does not say
		// which message it is, so none of them counts.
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

// check refuses what would break the connection for the other messages, or
// reach a second queue.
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

// Depth returns how many messages wait in a queue, leaving out those that a
// consumer holds.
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
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	if c.connection != nil {
		c.connection.Close()
		c.connection = nil
	}
}

// withChannel gives use a channel of its own, since any refusal closes one. If
// the channel does close, that is the error.
func (c *Client) withChannel(ctx context.Context, use func(*amqp.Channel) error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return classified(ctx.Err())
	}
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
		return classified(ctx.Err())
	}
	return classified(cmp.Or(<-closed, amqp.ErrClosed))
}

// channel tries the old connection first. That may have died unnoticed, as it
// does while Lambda has the process frozen.
func (c *Client) channel(ctx context.Context) (ch *amqp.Channel, err error) {
	open := func() {
		defer context.AfterFunc(ctx, c.connection.Cut)()
		if ch, err = c.connection.Channel(); err != nil {
			c.connection.Cut()
			c.connection, err = nil, classified(cmp.Or(ctx.Err(), err))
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
