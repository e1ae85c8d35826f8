// Package rabbitmq is the publisher's driver for RabbitMQ consumers. It is a separate package so that
// only a program that needs an AMQP client links one.
package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq/rabbitclient"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	maxHeaderName = 255
	// maxHeaderBytes limits a message's attributes. All headers must fit in one AMQP frame, which is 128 KiB by default, and
	// this leaves room for the broker's own. A larger frame ends the connection.
	maxHeaderBytes = 120 << 10
	headerOverhead = 6
)

// Driver is a [publisher.Driver]. It publishes persistent messages only to the consumer's queue, with publisher confirms. Calls
// for one consumer take turns.
func Driver(cfg aws.Config, t settings.Target) publisher.Sender {
	if t.RabbitMQ == nil {
		return nil
	}
	return producer{rabbitclient.New(cfg, *t.RabbitMQ), t.RabbitMQ.Queue}
}

type producer struct {
	*rabbitclient.Client
	queue string
}

func (producer) Check(m publisher.Outgoing) error {
	if m.Key != "" {
		return errors.New("it has a key, and a RabbitMQ message has none: send it as an attribute")
	}
	size := 0
	for _, a := range m.Attributes {
		size += len(a.Name) + len(a.Value) + headerOverhead
		if len(a.Name) > maxHeaderName || slices.Contains(rabbitclient.RoutingHeaders, a.Name) {
			return fmt.Errorf("the attribute %.80q needs a name of up to %d bytes that is not RabbitMQ's own CC or BCC", a.Name, maxHeaderName)
		}
	}
	if size > maxHeaderBytes {
		return fmt.Errorf("%w: its attributes are over the %d bytes that fit in an AMQP frame", publisher.ErrTooLarge, maxHeaderBytes)
	}
	return publisher.CheckBrokerSize(m)
}

func (p producer) Send(ctx context.Context, messages []publisher.Outgoing) []publisher.Result {
	outgoing, results := make([]amqp.Publishing, len(messages)), make([]publisher.Result, len(messages))
	for i, m := range messages {
		outgoing[i], results[i].ID = rabbitclient.Fresh([]byte(m.Body), m.Attributes)
	}
	for i, err := range p.Publish(ctx, p.queue, outgoing...) {
		if err != nil {
			results[i] = publisher.Result{Err: err}
		}
	}
	return results
}
