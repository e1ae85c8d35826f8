// Package publisher sends messages to a stage's consumers and topics, with a
// delay, a time to live or a priority if they need one.
//
//	p, err := publisher.FromEnv(ctx) // in a function with publishes_to
//	result, err := p.Send(ctx, "orders", publisher.Message{Body: body, Delay: 30 * time.Minute})
//
// A program outside the stage finds its targets with package deployed. SQS and
// SNS are built in; packages kafka, kinesis and rabbitmq each have a [Driver].
package publisher

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Result is the outcome of sending one message. It has an ID or an error.
type Result struct {
	// ID is the message ID that the handler will see. For a topic it is SNS's message ID, and each subscriber's copy gets a
	// different ID.
	ID string
	// DeadLettered is true if the queue was full and the message went to the DLQ. ID is then the letter's ID.
	DeadLettered bool
	Err          error
}

// Driver returns a Sender for a target of its kind, and nil for any other. It makes no network call.
type Driver func(aws.Config, settings.Target) Sender

// Outgoing is a message as a [Sender] gets it. Its delay, time to live and routing key are among its attributes.
type Outgoing struct {
	Body, Key, DeduplicationID string
	Attributes                 message.Attributes
}

func (o Outgoing) message() message.Message {
	return message.Message{Body: o.Body, Key: o.Key, Attributes: o.Attributes}
}

// Sender sends to one target, and may be used concurrently.
type Sender interface {
	// Check reports a message that the target would refuse.
	Check(Outgoing) error
	// Send returns a result for each message, with an ID only if the target confirmed it.
	Send(context.Context, []Outgoing) []Result
	Close()
}

// Publisher sends messages, and may be used concurrently. Keep one for the life of the process, as it
// caches queue depths and broker connections.
type Publisher struct {
	routes map[string]*route
	now    func() time.Time
}

// route holds the settings and senders of one target.
type route struct {
	name string
	settings.Target
	// senders maps each priority to its Sender, and "" to the default priority's. It is empty
	// for a broker whose driver was not given.
	senders map[string]Sender
}

// FromEnv returns the publisher of a Siding function, which reaches the targets that the stage file lists for it. It makes no
// network call.
func FromEnv(ctx context.Context, drivers ...Driver) (*Publisher, error) {
	text := os.Getenv(settings.EnvTargets)
	if text == "" {
		return nil, fmt.Errorf("%s is not set: list this consumer's targets under publishes_to in the stage file", settings.EnvTargets)
	}
	var targets settings.Targets
	if err := json.Unmarshal([]byte(text), &targets); err != nil {
		return nil, fmt.Errorf("read %s: %w", settings.EnvTargets, err)
	}
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	return New(cfg, targets, drivers...), nil
}

// New returns a publisher to the given targets. It makes no network call.
func New(cfg aws.Config, targets settings.Targets, drivers ...Driver) *Publisher {
	p := &Publisher{routes: map[string]*route{}, now: time.Now}
	clients := newClients(cfg, targets, func() time.Time { return p.now() })
	for name, target := range targets.ByName {
		r := &route{name: name, Target: target, senders: map[string]Sender{}}
		p.routes[name] = r
		switch {
		case target.QueueURL != "":
			r.senders = clients.queuesOf(name, target)
		case target.TopicARN != "":
			r.senders[""] = topic{api: clients.sns, arn: target.TopicARN}
		}
		for _, driver := range drivers {
			if sender := driver(cfg, target); sender != nil {
				r.senders[""] = sender
			}
		}
	}
	return p
}

// Target describes one of the publisher's consumers or topics. Its error is an [ErrUnknownTarget].
func (p *Publisher) Target(name string) (settings.Target, error) {
	r, known := p.routes[name]
	if !known {
		return settings.Target{}, fmt.Errorf("%w %.80q: choose from %s", ErrUnknownTarget, name, strings.Join(slices.Sorted(maps.Keys(p.routes)), ", "))
	}
	return r.Target, nil
}

// Send sends one message to a consumer or a topic. If the error is nil, the target has the
// message, or the result says that it overflowed to the DLQ. The error is also the result's Err.
func (p *Publisher) Send(ctx context.Context, to string, m Message) (Result, error) {
	results, err := p.PublishBatch(ctx, to, []Message{m})
	if err != nil {
		return Result{Err: err}, err
	}
	return results[0], results[0].Err
}

// Publish is [Publisher.Send] for a caller that wants only the ID. With
// on_overflow: dead-letter that may be a letter's ID, and only Send says so.
func (p *Publisher) Publish(ctx context.Context, to string, m Message) (id string, err error) {
	result, err := p.Send(ctx, to, m)
	return result.ID, err
}

// PublishBatch sends any number of messages, and returns a result for each. It checks them all first: if it returns an error,
// none was sent. On an ordered target, once a message fails, the later messages with its key are not sent.
func (p *Publisher) PublishBatch(ctx context.Context, to string, messages []Message) ([]Result, error) {
	if _, err := p.Target(to); err != nil {
		return nil, err
	}
	r, now := p.routes[to], p.now()
	switch {
	case r.DeadLetters:
		return nil, fmt.Errorf("%s reads a broker's own dead letters, so nothing is published to it", to)
	case r.Source() == message.DynamoDB:
		return nil, fmt.Errorf("%s reads a table's changes, so nothing is published to it: write to the table", to)
	case len(r.senders) == 0:
		return nil, fmt.Errorf("%s reads from a broker: give the publisher %s.Driver", to, r.Source())
	}

	prepared, call := make([]Outgoing, len(messages)), &call{}
	for i := range messages {
		delayed, err := r.prepare(&messages[i], now, &prepared[i])
		if err != nil {
			return nil, &InvalidError{Index: i, Err: err}
		}
		call.newChain = call.newChain || delayed || messages[i].NewChain
	}
	ctx = context.WithValue(ctx, callKey{}, call)
	if len(r.Priorities) == 0 && len(messages) > 0 {
		return r.senders[""].Send(ctx, prepared), nil
	}

	// Each priority has its own queue, so its messages are sent together.
	var priorities []string
	outgoing, positions := map[string][]Outgoing{}, map[string][]int{}
	for i, m := range messages {
		if outgoing[m.Priority] == nil {
			priorities = append(priorities, m.Priority)
		}
		outgoing[m.Priority], positions[m.Priority] = append(outgoing[m.Priority], prepared[i]), append(positions[m.Priority], i)
	}
	results := make([]Result, len(messages))
	for _, priority := range priorities {
		for i, result := range r.senders[priority].Send(ctx, outgoing[priority]) {
			results[positions[priority][i]] = result
		}
	}
	return results, nil
}

// Close ends any connections to brokers.
func (p *Publisher) Close() {
	for _, r := range p.routes {
		for _, sender := range r.senders {
			sender.Close()
		}
	}
}

// Failed returns n results with one error, for a [Sender] that could send nothing.
func Failed(n int, err error) []Result { return slices.Repeat([]Result{{Err: err}}, n) }
