package memstack

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/internal/source/javabytes"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/message"
)

// BrokerQueue is a RabbitMQ queue in memory.
type BrokerQueue struct {
	// Anonymous leaves message ids unset, as many producers do.
	Anonymous bool

	mu        sync.Mutex
	waiting   []brokerMessage
	published int
}

type brokerMessage struct {
	Properties struct {
		MessageID string                                 `json:"messageId,omitempty"`
		Headers   map[string]map[string]*javabytes.Bytes `json:"headers"`
	} `json:"basicProperties"`
	// Redelivered is never set: Lambda may retry a batch without the broker.
	Redelivered bool   `json:"redelivered"`
	Data        []byte `json:"data"`
}

// publish returns an id that the message will not keep if it is anonymous.
func (q *BrokerQueue) publish(m message.Message) (id string, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	sent := brokerMessage{Data: []byte(m.Body)}
	if q.published++; !q.Anonymous {
		sent.Properties.MessageID = strconv.Itoa(q.published)
	}
	sent.Properties.Headers = map[string]map[string]*javabytes.Bytes{}
	for _, a := range m.Attributes {
		sent.Properties.Headers[a.Name] = map[string]*javabytes.Bytes{"bytes": new(javabytes.Bytes(a.Value))}
	}
	q.waiting = append(q.waiting, sent)
	event, err := brokerEvent([]brokerMessage{sent})
	if err != nil {
		return "", err
	}
	records, err := rabbitmq.ParseEvent(event)
	if err != nil {
		return "", err
	}
	return records[0].Message.ID, nil
}

func (q *BrokerQueue) depth() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

func brokerEvent(messages []brokerMessage) ([]byte, error) {
	return json.Marshal(map[string]any{
		"eventSource":        "aws:rmq",
		"eventSourceArn":     "arn:aws:mq:us-east-1:000000000000:broker:rig:b-0",
		"rmqMessagesByQueue": map[string]any{"rig::/": messages},
	})
}

// brokerPoller acknowledges all of a batch or none.
type brokerPoller struct {
	*BrokerQueue
	batchSize int
	invoke    Function
}

func (p brokerPoller) Step(ctx context.Context) (int, error) {
	p.mu.Lock()
	batch := p.waiting[:min(p.batchSize, len(p.waiting))]
	p.mu.Unlock()
	if len(batch) == 0 {
		return 0, nil
	}
	event, err := brokerEvent(batch)
	if err != nil {
		return 0, err
	}
	if _, err := p.invoke(ctx, event); err != nil {
		return len(batch), fmt.Errorf("%w: %w", poller.ErrInvoke, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = p.waiting[len(batch):]
	return len(batch), nil
}
