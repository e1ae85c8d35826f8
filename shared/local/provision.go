package local

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	fakelambda "github.com/siding-dlq/siding/shared/internal/emulate/lambda"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// provision creates the plan's resources and builds its functions.
func (s *Stack) provision(ctx context.Context, p *plan.Plan) ([]deployed, error) {
	s.sqs = fakesqs.New(fakesqs.Options{})
	s.gateway.sqs = s.sqs
	at := plan.Locations{
		Bucket: settings.ResourceName(p.Stage, "archive"), Table: p.TableName,
		Queue: s.locate, QueueURLPrefix: s.queueURLPrefix(), TopicARNPrefix: s.gateway.arn(serviceSNS, ""),
		Kafka: s.locateTopic, RabbitMQ: s.locateRabbit,
	}
	functions := map[string]*deployed{}
	for _, f := range p.Functions() {
		d, err := s.build(ctx, f)
		if err != nil {
			return nil, fmt.Errorf("function %s: %w", f.Name, err)
		}
		functions[f.Name] = &d
	}
	for _, c := range p.Consumers {
		if err := s.provisionConsumer(ctx, p, c, functions); err != nil {
			return nil, fmt.Errorf("consumer %s: %w", c.Name, err)
		}
	}
	// Only now, as an environment may name the brokers.
	var all []deployed
	for _, f := range p.Functions() {
		d := functions[f.Name]
		d.function.Environment = p.Environment(f, at, d.function.Binary.Hash)
		all = append(all, *d)
	}
	if err := s.provisionTopics(p, at); err != nil {
		return nil, err
	}
	return all, s.provisionStores(ctx, p, at)
}

// provisionConsumer creates c's queues and source, and gives each to the function that reads it.
func (s *Stack) provisionConsumer(ctx context.Context, p *plan.Plan, c plan.Consumer, functions map[string]*deployed) (err error) {
	for _, q := range p.QueuesOf(c) {
		if err := s.createQueue(ctx, q.Queue, c.DLQ); err != nil {
			return err
		}
		if q.Mapping == nil {
			continue
		}
		m := *q.Mapping
		if q.Role == plan.RoleSource || q.Role == plan.RoleLevel {
			m.MaxConcurrency = share(m.MaxConcurrency, c.SQS)
		}
		functions[q.Reader].queues = append(functions[q.Reader].queues, s.mapping(q.Queue, m))
	}
	switch own := functions[c.Function.Name]; {
	case c.Kafka != nil:
		own.broker, err = s.openTopic(ctx, *c.Kafka)
	case c.RabbitMQ != nil:
		own.broker, err = s.openRabbit(ctx, *c.RabbitMQ)
	}
	return err
}

// share scales a priority's concurrency down to what a poller runs, keeping the
// proportions between the source's levels and leaving each at least one batch.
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

func (s *Stack) build(ctx context.Context, f plan.Function) (deployed, error) {
	binary, err := s.builder.Build(ctx, f.Package)
	return deployed{function: fakelambda.Function{Name: f.Name, Binary: binary, MemoryMB: f.MemoryMB, Timeout: f.Timeout}}, err
}

// locate gives a local address even to a queue that exists in AWS.
func (s *Stack) locate(q plan.Queue) (arn, url string) {
	return fakesqs.ARN(q.Name), s.queueURLPrefix() + q.Name
}

func (s *Stack) queueURLPrefix() string { return s.Endpoint() + "/" + Account + "/" }

func (s *Stack) mapping(q plan.Queue, m plan.Mapping) poller.SQS {
	arn, url := s.locate(q)
	return poller.SQS{Client: s.sqs.Client(), QueueARN: arn, QueueURL: url, Mapping: poller.Mapping(m)}
}

func (s *Stack) createQueue(ctx context.Context, q, dlq plan.Queue) error {
	if _, err := s.sqs.Client().CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &q.Name, Attributes: q.Attributes(fakesqs.ARN(dlq.Name))}); err != nil {
		return fmt.Errorf("create queue %s: %w", q.Name, err)
	}
	return nil
}
