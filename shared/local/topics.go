package local

import (
	"encoding/json"
	"fmt"

	fakesns "github.com/siding-dlq/siding/shared/internal/emulate/sns"
	"github.com/siding-dlq/siding/shared/plan"
)

func (s *Stack) provisionTopics(p *plan.Plan, at plan.Locations) error {
	server := fakesns.New(s.sqs.Client(), s.reporter("SNS"))
	s.gateway.sns = server
	for _, t := range p.Topics {
		subscriptions := make([]fakesns.Subscription, len(t.Subscriptions))
		for i, sub := range t.Subscriptions {
			policy, _ := json.Marshal(sub.FilterPolicy()) // it holds only strings
			subscriptions[i] = fakesns.Subscription{QueueURL: at.QueueURLPrefix + sub.Queue.Name, DLQURL: at.QueueURLPrefix + sub.DLQ.Name, FilterPolicy: policy}
		}
		if err := server.AddTopic(at.TopicARNPrefix+t.ResourceName, subscriptions...); err != nil {
			return fmt.Errorf("topic %s: %w", t.Name, err)
		}
	}
	return nil
}
