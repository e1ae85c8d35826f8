package settings

import (
	"time"

	"github.com/siding-dlq/siding/shared/message"
)

// The manifest is a set of SSM parameters that describe a deployed stage, so that the CLI needs only credentials. Each consumer
// has a separate parameter, because a parameter holds only 4 KB.

// ManifestPath is the path that all of a stage's parameters are under.
func ManifestPath(stage string) string { return "/siding/" + stage }

// StageParameter names the SSM parameter that holds a Stage, as JSON.
func StageParameter(stage string) string { return ManifestPath(stage) + "/stage" }

// ConsumerParameter names the SSM parameter that holds a DeployedConsumer, as JSON.
func ConsumerParameter(stage, consumer string) string {
	return ManifestPath(stage) + "/consumers/" + consumer
}

// TopicParameter names the SSM parameter that holds a topic's Target, as JSON.
func TopicParameter(stage, topic string) string { return ManifestPath(stage) + "/topics/" + topic }

// DeployedConsumer is a consumer's entry in the manifest, which the CLI reads.
type DeployedConsumer struct {
	Name     string `json:"name"`
	Function string `json:"function"`
	Queues   Queues `json:"queues"`
	// Archived is false when the consumer's letters stay in its DLQ.
	Archived bool `json:"archived"`
	// Formerly holds the consumer's earlier names. Letters with those names are replayed to it.
	Formerly []string `json:"formerly,omitempty"`
	// Adopted is true for the DLQ of a consumer that runs outside Siding.
	// In that case Function is the archiver and there is no retry queue. Letters are replayed to Queues.Source, if it is set.
	Adopted bool `json:"adopted,omitempty"`
	// StrictOrder is a copy of Handling.StrictOrder.
	StrictOrder bool `json:"strict_order,omitempty"`
	Mask        Mask `json:"mask,omitzero"`
	// MasksFrom names the consumers that can pass their letters to this consumer through on_dead_letter. It lists only
	// consumers that have a Mask.
	MasksFrom []string `json:"masks_from,omitempty"`
	// TTL and Rate are copies of Handling.TTL and Handling.Rate.
	TTL  time.Duration `json:"ttl,omitempty"`
	Rate Rate          `json:"rate,omitzero"`
	// One of these is set if the consumer's source is not SQS.
	Kafka    *KafkaTopic    `json:"kafka,omitempty"`
	RabbitMQ *RabbitMQQueue `json:"rabbitmq,omitempty"`
	Stream   *Stream        `json:"stream,omitempty"`
	// Watched is true if the consumer gets a letter for each oversized Kafka record that the watcher finds.
	Watched bool `json:"watched,omitempty"`
	// Intake.DeadLetters is true if this consumer reads messages that the broker itself dead-lettered.
	Intake Intake `json:"intake,omitzero"`
}

// Target returns what a publisher needs in order to send to the consumer.
func (c DeployedConsumer) Target() Target {
	return Target{QueueURL: c.Queues.Source.URL, Kafka: c.Kafka, RabbitMQ: c.RabbitMQ, Stream: c.Stream, Intake: c.Intake}
}

// Source returns the kind of source that the consumer reads.
func (c DeployedConsumer) Source() message.Source { return c.Target().Source() }

// OnBroker reports whether the consumer's source is a broker, which is any source but SQS.
func (c DeployedConsumer) OnBroker() bool { return c.Target().OnBroker() }
