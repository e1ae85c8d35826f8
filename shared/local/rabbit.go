package local

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq/rabbitclient"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// openRabbit declares a source's queue if the broker has none of that name.
// With no broker there is no feed, and only a direct invocation has RabbitMQ events.
func (s *Stack) openRabbit(ctx context.Context, source plan.RabbitMQSource) (*feed, error) {
	if s.rabbitURL == "" {
		return nil, nil
	}
	p := &poller.RabbitMQ{Queue: s.locateRabbit(source), Mapping: poller.Mapping(source.Mapping)}
	connection, err := rabbitclient.Dial(ctx, aws.Config{}, p.Queue)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	defer context.AfterFunc(ctx, connection.Cut)()
	if err := declareIfMissing(connection, source.Queue); err != nil {
		return nil, fmt.Errorf("declare queue %s: %w", source.Queue, err)
	}
	return &feed{mapping: p.Mapping, sourceARN: source.BrokerARN, queues: []string{source.Queue}, run: func(ctx context.Context, w wiring) {
		p.Invoke, p.OnError, p.Switch = w.invoke, w.onError, w.power
		p.Run(ctx)
	}}, nil
}

// declareIfMissing looks first, as the broker refuses to declare a queue that
// exists with other arguments.
func declareIfMissing(connection *rabbitclient.Connection, queue string) error {
	ch, err := connection.Channel()
	if err != nil {
		return err
	}
	_, err = ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	if e, refused := errors.AsType[*amqp.Error](err); !refused || e.Code != amqp.NotFound {
		return err
	}
	if ch, err = connection.Channel(); err == nil { // the refusal closed the first
		_, err = ch.QueueDeclare(queue, true, false, false, false, nil)
	}
	return err
}

// locateRabbit puts every queue in the virtual host of the stack's URL, and
// keeps nothing by which the stage's own broker could be reached.
func (s *Stack) locateRabbit(source plan.RabbitMQSource) settings.RabbitMQQueue {
	q := settings.RabbitMQQueue{BrokerARN: source.BrokerARN, Endpoint: s.rabbitURL, VirtualHost: source.VirtualHost, Queue: source.Queue}
	if uri, err := rabbitclient.ParseURL(s.rabbitURL); err == nil {
		q.VirtualHost = uri.Vhost
	}
	return q
}
