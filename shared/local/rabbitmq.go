package local

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/siding-dlq/siding/shared/internal/emulate/mappings"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq/rabbitclient"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// openRabbitMQ declares the consumer's queue if it does not exist. Without a broker
// there is no mapping, and RabbitMQ events come only from direct invocations.
func (s *Stack) openRabbitMQ(ctx context.Context, c plan.Consumer) error {
	s.locations.RabbitMQ = s.locateRabbit
	if c.RabbitMQ == nil || s.options.RabbitMQ == "" {
		return nil
	}
	source := *c.RabbitMQ
	p := &poller.RabbitMQ{Queue: s.locateRabbit(source), Mapping: poller.Mapping(source.Mapping)}
	connection, err := rabbitclient.Dial(ctx, aws.Config{}, p.Queue)
	if err != nil {
		return err
	}
	defer connection.Close()
	defer context.AfterFunc(ctx, connection.Cut)()
	if err := declareIfMissing(connection, source.Queue); err != nil {
		return fmt.Errorf("declare queue %s: %w", source.Queue, err)
	}
	m := s.addMapping(c.Function.Name, mappings.Config{EventSourceArn: source.BrokerARN, Queues: []string{source.Queue}}, p.Mapping)
	p.Invoke, p.OnError, p.Switch = m.Observe(m.invoke), m.onError, &m.Switch
	m.poll = p.Run
	return nil
}

// declareIfMissing declares a queue unless it exists. It must check first, because the
// broker refuses to declare an existing queue with different arguments.
func declareIfMissing(connection *rabbitclient.Connection, queue string) error {
	ch, err := connection.Channel()
	if err != nil {
		return err
	}
	_, err = ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	if e, refused := errors.AsType[*amqp.Error](err); !refused || e.Code != amqp.NotFound {
		return err
	}
	if ch, err = connection.Channel(); err == nil { // the refusal closed the first channel
		_, err = ch.QueueDeclare(queue, true, false, false, false, nil)
	}
	return err
}

// locateRabbit returns a queue's location on the stack's broker, in that broker's virtual host.
// It drops the stage's endpoint and secret, so that no function can reach the real broker.
func (s *Stack) locateRabbit(source plan.RabbitMQSource) settings.RabbitMQQueue {
	q := settings.RabbitMQQueue{BrokerARN: source.BrokerARN, Endpoint: s.options.RabbitMQ, VirtualHost: source.VirtualHost, Queue: source.Queue}
	if uri, err := rabbitclient.ParseURL(s.options.RabbitMQ); err == nil {
		q.VirtualHost = uri.Vhost
	}
	return q
}
