package settings

import (
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/message"
)

// Targets are the consumers and topics that a function may publish to, by name.
type Targets struct {
	Stage string `json:"stage"`
	// Bucket stores an overflow letter that is too big for SQS.
	Bucket string            `json:"bucket"`
	ByName map[string]Target `json:"by_name"`
}

// Target holds what a publisher needs in order to send to a consumer or a topic.
// It is kept small, as all of a function's targets must fit in its 4 KB environment.
type Target struct {
	// Exactly one of these five is set. A consumer's other queues are not listed, because their URLs differ from QueueURL only
	// in the queue's name.
	QueueURL string         `json:"queue_url,omitempty"`
	TopicARN string         `json:"topic_arn,omitempty"`
	Kafka    *KafkaTopic    `json:"kafka,omitempty"`
	RabbitMQ *RabbitMQQueue `json:"rabbitmq,omitempty"`
	Stream   *Stream        `json:"stream,omitempty"`
	Intake
}

// Source returns the kind of source that messages for t arrive on. It is SQS
// for a topic, which delivers only to SQS queues.
func (t Target) Source() message.Source {
	switch {
	case t.Kafka != nil:
		return message.Kafka
	case t.RabbitMQ != nil:
		return message.RabbitMQ
	case t.Stream != nil:
		return t.Stream.Source
	default:
		return message.SQS
	}
}

// OnBroker reports whether t's source is a broker, which is any source but SQS.
func (t Target) OnBroker() bool { return t.Source() != message.SQS }

// Intake holds the limits and options that apply when publishing to a consumer or a topic.
type Intake struct {
	// MaxDelay is the longest delay that a message may have. It is zero for an ordered target.
	MaxDelay time.Duration `json:"max_delay,omitempty"`
	// Priorities lists the priorities, with the default first. The default priority uses the source queue.
	Priorities []string `json:"priorities,omitempty"`
	// MaxLength is how many messages may wait in each source queue. Zero means no limit.
	MaxLength  int        `json:"max_length,omitempty"`
	OnOverflow OnOverflow `json:"on_overflow,omitempty"`
	// RoutingKeys is set for a topic. It combines the patterns of all the topic's subscribers.
	RoutingKeys RoutingKeys `json:"routing_keys,omitempty"`
	// DeadLetters is true if the source holds messages that the broker itself dead-lettered. Nothing may be published to such a
	// source.
	DeadLetters bool `json:"dead_letters,omitempty"`
}

// OnOverflow is what a publisher does with a message for a full queue.
type OnOverflow string

// The choices for on_overflow.
const (
	OnOverflowRefuse     OnOverflow = "refuse"
	OnOverflowDeadLetter OnOverflow = "dead-letter"
)

// RoutingKeys are patterns that select messages. Each is a whole key, or has # at one end to match any
// further words, as in order.# and #.failed. An empty list matches every message.
type RoutingKeys []string

// RoutingRule is a pattern in the form that SNS can test.
// A key matches if it equals Exact, starts with Prefix or ends with Suffix. An empty Prefix or Suffix is ignored.
type RoutingRule struct{ Exact, Prefix, Suffix string }

// Rules returns a rule for each pattern.
func (ks RoutingKeys) Rules() []RoutingRule {
	rules := make([]RoutingRule, len(ks))
	for i, pattern := range ks {
		if words, open := strings.CutSuffix(pattern, ".#"); open {
			rules[i] = RoutingRule{Exact: words, Prefix: words + "."}
		} else if words, open := strings.CutPrefix(pattern, "#."); open {
			rules[i] = RoutingRule{Exact: words, Suffix: "." + words}
		} else {
			rules[i] = RoutingRule{Exact: pattern}
		}
	}
	return rules
}

// Match reports whether any pattern matches key, which may be empty.
func (ks RoutingKeys) Match(key string) bool {
	return len(ks) == 0 || slices.ContainsFunc(ks.Rules(), func(r RoutingRule) bool {
		return key == r.Exact || (r.Prefix != "" && strings.HasPrefix(key, r.Prefix)) || (r.Suffix != "" && strings.HasSuffix(key, r.Suffix))
	})
}

// Publish holds the publish function's settings, other than its Targets.
type Publish struct {
	// Default is the target to use if a request does not name a target. It may be empty.
	Default string `json:"default,omitempty"`
}
