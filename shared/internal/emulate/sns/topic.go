package sns

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/google/uuid"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/settings"
)

const deduplicationWindow = 5 * time.Minute

// Subscription subscribes a queue to a topic, with raw message delivery.
type Subscription struct {
	QueueURL string
	// DLQURL receives the messages that the queue refuses.
	DLQURL string
	// FilterPolicy is JSON. Without one, or with null, every message is delivered.
	FilterPolicy []byte
}

type subscriber struct {
	Subscription
	filter filter
}

type topic struct {
	arn         string
	subscribers []subscriber
	// inbox, if set, is called with what an email subscriber would receive.
	inbox    func(text string)
	sequence int64
	// recent holds a FIFO topic's receipts, by deduplication id.
	recent map[string]receipt
}

// AddTopic makes a topic, which is FIFO if its ARN ends in .fifo.
func (s *Server) AddTopic(arn string, subscriptions ...Subscription) error {
	t := &topic{arn: arn, recent: map[string]receipt{}}
	for _, sub := range subscriptions {
		f, err := parseFilter(sub.FilterPolicy)
		switch {
		case err != nil:
			return fmt.Errorf("subscribe %s: %w", sub.QueueURL, err)
		case settings.IsFIFO(sub.QueueURL) && !settings.IsFIFO(arn):
			return fmt.Errorf("subscribe %s: a FIFO queue takes only a FIFO topic", sub.QueueURL)
		case settings.IsFIFO(sub.QueueURL) != settings.IsFIFO(sub.DLQURL):
			return fmt.Errorf("subscribe %s: its DLQ must be of the same type", sub.QueueURL)
		}
		t.subscribers = append(t.subscribers, subscriber{sub, f})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.topics[arn] = t
	return nil
}

// AddInbox subscribes a function to a topic as if it were an email address. It makes the
// topic if there is none.
func (s *Server) AddInbox(arn string, inbox func(text string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.topics[arn] == nil {
		s.topics[arn] = &topic{arn: arn, recent: map[string]receipt{}}
	}
	s.topics[arn].inbox = inbox
}

func (s *Server) publish(t *topic, e entry) (receipt, *apiError) {
	if failure := e.check(settings.IsFIFO(t.arn)); failure != nil {
		return receipt{}, failure
	}
	sent := receipt{MessageID: uuid.NewString()}
	if settings.IsFIFO(t.arn) {
		id := *e.deduplicationID
		if first, repeated := t.recent[id]; repeated {
			return first, nil
		}
		t.sequence++
		sent.SequenceNumber = fmt.Sprintf("10%018d", t.sequence)
		t.recent[id] = sent
		time.AfterFunc(deduplicationWindow, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(t.recent, id)
		})
	}
	if t.inbox != nil {
		t.inbox(e.bodyFor("email"))
	}
	for _, sub := range t.subscribers {
		if !sub.filter.matches(e.attributes) {
			continue
		}
		if refusal := s.deliver(sub.QueueURL, e); refusal != nil {
			if err := s.deliver(sub.DLQURL, e); err != nil {
				s.onDrop(fmt.Errorf("message %s was dropped on its way to %s: %w", sent.MessageID, sub.QueueURL, errors.Join(refusal, err)))
			}
		}
	}
	return sent, nil
}

// deliver does not take the caller's context: a message that SNS has accepted
// reaches every subscriber, even if its publisher has gone.
func (s *Server) deliver(queueURL string, e entry) error {
	in := &sqs.SendMessageInput{QueueUrl: &queueURL, MessageBody: new(e.bodyFor("sqs")), MessageAttributes: map[string]types.MessageAttributeValue{}, MessageGroupId: e.groupID}
	for name, a := range e.attributes {
		in.MessageAttributes[name] = fakesqs.AttributeValue(a.dataType, a.value)
	}
	if settings.IsFIFO(queueURL) {
		in.MessageDeduplicationId = e.deduplicationID
	}
	_, err := s.queues.SendMessage(context.Background(), in)
	return err
}
