package local

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	fakelambda "github.com/siding-dlq/siding/shared/internal/emulate/lambda"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	fakesns "github.com/siding-dlq/siding/shared/internal/emulate/sns"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// brokers has a function for each kind of source other than SQS. If the consumer reads that
// kind of source, the function creates the source and calls addMapping.
var brokers = []func(*Stack, context.Context, plan.Consumer) error{(*Stack).openKafka, (*Stack).openRabbitMQ, (*Stack).openStream}

// provision creates the plan's resources and builds its functions.
func (s *Stack) provision(ctx context.Context, p *plan.Plan) ([]fakelambda.Function, error) {
	s.sqs = fakesqs.New(fakesqs.Options{Limits: s.options.SQSLimits})
	s.gateway.sqs = s.sqs
	s.locations = plan.Locations{
		Bucket: settings.ResourceName(p.Stage, "archive"), FailureBucket: settings.ResourceName(p.Stage, "failures"), Table: p.TableName,
		Queue: s.locate, QueueURLPrefix: s.Endpoint() + "/" + Account + "/", TopicARNPrefix: s.gateway.arn(serviceSNS, ""),
	}
	for _, c := range p.Consumers {
		if err := s.provisionConsumer(ctx, p, c); err != nil {
			return nil, fmt.Errorf("consumer %s: %w", c.Name, err)
		}
	}
	if err := s.openWatcher(ctx, p.Watcher); err != nil {
		return nil, fmt.Errorf("the watcher: %w", err)
	}
	if err := s.provisionAdopted(ctx, p); err != nil {
		return nil, err
	}
	for _, name := range p.External().Queues {
		attributes := map[string]string{}
		if settings.IsFIFO(name) {
			// The real queue may deduplicate by content, so a sender cannot be required to give an id.
			attributes = map[string]string{"FifoQueue": "true", "ContentBasedDeduplication": "true"}
		}
		if err := s.sqs.CreateQueue(ctx, name, attributes); err != nil {
			return nil, fmt.Errorf("queue %s: %w", name, err)
		}
	}
	// Set up the functions after the consumers, because a function's environment variables may hold the brokers' addresses.
	binaries, err := s.buildAll(ctx, p.Functions())
	if err != nil {
		return nil, err
	}
	var functions []fakelambda.Function
	for _, f := range p.Functions() {
		binary := *binaries[s.targetOf(f)]
		functions = append(functions, fakelambda.Function{
			Name: f.Name, Binary: binary, MemoryMB: f.MemoryMB, Timeout: f.Timeout, Environment: p.LocalEnvironment(f, s.locations, binary.Hash),
		})
	}
	if err := s.provisionTopics(p); err != nil {
		return nil, err
	}
	return functions, s.provisionStores(ctx, p)
}

// provisionConsumer creates c's queues and source, and gives each to the function that reads it.
func (s *Stack) provisionConsumer(ctx context.Context, p *plan.Plan, c plan.Consumer) error {
	for _, q := range p.QueuesOf(c) {
		if err := s.sqs.CreateQueue(ctx, q.Name, q.Attributes(fakesqs.ARN(c.DLQ.Name))); err != nil {
			return err
		}
		if q.Mapping == nil {
			continue
		}
		m := *q.Mapping
		if q.Role == plan.RoleSource || q.Role == plan.RoleLevel {
			m.MaxConcurrency = share(m.MaxConcurrency, c.SQS)
		}
		arn, url := s.locate(q.Queue)
		s.addQueueMapping(q.Reader, poller.SQS{Client: s.sqs.Client(), QueueARN: arn, QueueURL: url, Mapping: poller.Mapping(m)})
	}
	for _, open := range brokers {
		if err := open(s, ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// provisionTopics creates the SNS topics that the stage has or names, and their subscriptions.
func (s *Stack) provisionTopics(p *plan.Plan) error {
	server := fakesns.New(s.sqs.Client(), s.reporter("SNS"))
	s.gateway.sns = server
	for _, t := range slices.Concat(p.Topics, p.External().Topics) {
		subscriptions := make([]fakesns.Subscription, len(t.Subscriptions))
		for i, sub := range t.Subscriptions {
			policy, _ := json.Marshal(sub.FilterPolicy()) // it holds only JSON values
			subscriptions[i] = fakesns.Subscription{QueueURL: s.locations.QueueURLPrefix + sub.Queue.Name, DLQURL: s.locations.QueueURLPrefix + sub.DLQ.Name, FilterPolicy: policy}
		}
		// Register an existing topic under its real ARN too, because that is the ARN that a handler uses.
		for _, arn := range []string{s.locations.TopicARNPrefix + t.ResourceName, t.ARN} {
			if arn == "" {
				continue
			}
			if err := server.AddTopic(arn, subscriptions...); err != nil {
				return fmt.Errorf("topic %s: %w", t.ResourceName, err)
			}
		}
	}
	server.AddInbox(p.AlarmTopic.ARN(s.locations), func(text string) {
		if out := s.options.Notifications; out != nil {
			_, _ = fmt.Fprintf(out, "Notification: %s\n", text)
		}
	})
	return nil
}

// share scales a priority level's concurrency down to fit a local poller's limit. It keeps
// the proportions between the source's levels, and gives each level at least one batch.
func share(concurrency int, source *plan.SQSSource) int {
	largest := source.Mapping.MaxConcurrency
	for _, level := range source.Levels {
		largest = max(largest, level.Mapping.MaxConcurrency)
	}
	if largest == 0 {
		return 0
	}
	most := poller.Mapping{MaxConcurrency: largest}.Concurrency()
	return max(1, (concurrency*most+largest/2)/largest)
}

// locate returns a queue's local address, even if the stage names one that exists in AWS.
func (s *Stack) locate(q plan.Queue) (arn, url string) {
	return fakesqs.ARN(q.Name), s.locations.QueueURLPrefix + q.Name
}
