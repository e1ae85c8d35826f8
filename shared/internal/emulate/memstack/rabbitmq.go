package memstack

import (
	"slices"
	"strconv"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// BrokerQueue is a RabbitMQ queue in memory. It never marks a message as
// redelivered, because Lambda may retry a batch without returning it to the broker.
type BrokerQueue struct {
	// Anonymous leaves message ids unset, as many producers do.
	Anonymous bool

	mapping   poller.Mapping
	mu        sync.Mutex
	waiting   []amqp.Delivery
	published uint64
}

func openRabbitMQ(c *Consumer) broker {
	if c.plan.RabbitMQ == nil {
		return nil
	}
	c.BrokerQueue = &BrokerQueue{mapping: poller.Mapping(c.plan.RabbitMQ.Mapping)}
	return c.BrokerQueue
}

// publish adds a message and returns its ID. If the queue is Anonymous, the ID is random and
// differs from the ID that the consumer will see.
func (q *BrokerQueue) publish(m message.Message, _ time.Time) (id string, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.published++
	d := amqp.Delivery{DeliveryTag: q.published, Headers: amqp.Table{}, Body: []byte(m.Body)}
	if !q.Anonymous {
		d.MessageId = strconv.FormatUint(q.published, 10)
	}
	for _, a := range m.Attributes {
		d.Headers[a.Name] = a.Value
	}
	q.waiting = append(q.waiting, d)
	return rabbitmq.ID(d.MessageId, "", d.Body), nil
}

func (q *BrokerQueue) backlog() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

var rabbitQueue = settings.RabbitMQQueue{BrokerARN: "arn:aws:mq:us-east-1:000000000000:broker:rig:b-0", VirtualHost: "/", Queue: "rig"}

func (q *BrokerQueue) newPoller(f Function) Poller {
	return &poller.RabbitMQ{Broker: q, Queue: rabbitQueue, Mapping: q.mapping, Invoke: f}
}

// Peek implements poller.RabbitQueue.
func (q *BrokerQueue) Peek(limit int) []amqp.Delivery {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.waiting[:min(limit, len(q.waiting))])
}

// Ack removes the messages up to tag. The poller always acknowledges the oldest first.
func (q *BrokerQueue) Ack(tag uint64, _ bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 && q.waiting[0].DeliveryTag <= tag {
		q.waiting = q.waiting[1:]
	}
	return nil
}
