package message

import "time"

// Source names a kind of broker.
type Source string

// The sources.
const (
	SQS      Source = "sqs"   // standard or FIFO
	Kafka    Source = "kafka" // MSK or self-managed
	RabbitMQ Source = "rabbitmq"
	Kinesis  Source = "kinesis"
	DynamoDB Source = "dynamodb" // a table's stream
)

// Origin says where a message first came from. Retries and replays keep it.
type Origin struct {
	Source   Source           `json:"source"`
	ARN      string           `json:"arn,omitempty"`
	SentAt   time.Time        `json:"sent_at,omitzero"`
	SQS      SystemAttributes `json:"sqs,omitempty"`
	Kafka    KafkaOrigin      `json:"kafka,omitzero"`
	RabbitMQ RabbitMQOrigin   `json:"rabbitmq,omitzero"`
	Stream   StreamOrigin     `json:"stream,omitzero"`
	// CopyOf is a letter's ID, if this message is an edited copy of that letter.
	CopyOf string `json:"copy_of,omitempty"`
	// DeadLetter is set on a message that was passed to a dead-letter handler.
	DeadLetter DeadLetter `json:"dead_letter,omitzero"`
}

// DeadLetter says which consumer dead-lettered a message, and why.
type DeadLetter struct {
	Consumer string `json:"consumer"`
	// ID is the message's ID at that consumer.
	ID     string `json:"id"`
	Reason string `json:"reason"`
	Error  string `json:"error"`
	Cause  string `json:"cause"`
	// CauseID is the id by which the CLI and the console name the cause.
	CauseID  string    `json:"cause_id,omitempty"`
	Attempts int       `json:"attempts"`
	FailedAt time.Time `json:"failed_at"`
}

// KafkaOrigin is a record's place in its cluster.
type KafkaOrigin struct {
	// BootstrapServers identifies a self-managed cluster, which has no ARN.
	BootstrapServers string `json:"bootstrap_servers,omitempty"`
	Topic            string `json:"topic"`
	Partition        int32  `json:"partition"`
	Offset           int64  `json:"offset"`
	// Timestamp is the value that the producer set. It should be in milliseconds, but is not checked.
	Timestamp     int64  `json:"timestamp"`
	TimestampType string `json:"timestamp_type,omitempty"`
	// EmptyKey is set if the key is present but has no bytes. Such a record is unordered, like one
	// with no key.
	EmptyKey bool `json:"empty_key,omitempty"`
	// Extra is a JSON object of the record's other fields, such as schema metadata.
	Extra string `json:"extra,omitempty"`
}

// StreamOrigin is a record's place in a Kinesis or DynamoDB stream.
type StreamOrigin struct {
	// Shard is empty for DynamoDB, whose records do not name it.
	Shard string `json:"shard,omitempty"`
	// Sequence is the sequence number, which has too many digits for an integer.
	Sequence string `json:"sequence"`
	// Part is the message's position in a Kinesis aggregate, starting at 1. It is zero for any other record.
	Part int `json:"part,omitempty"`
}

// RabbitMQOrigin holds the details that Lambda gives for a RabbitMQ message.
type RabbitMQOrigin struct {
	Queue       string `json:"queue"`
	VirtualHost string `json:"virtual_host"`
	Redelivered bool   `json:"redelivered,omitempty"`
	// Properties is the JSON object that Lambda sent, headers and nulls included.
	Properties string `json:"properties,omitempty"`
	// Death is set if the broker has dead-lettered the message.
	Death RabbitMQDeath `json:"death,omitzero"`
}

// RabbitMQDeath is the oldest entry in a message's x-death header.
type RabbitMQDeath struct {
	Queue       string   `json:"queue"`
	Exchange    string   `json:"exchange"`
	RoutingKeys []string `json:"routing_keys,omitempty"`
	Count       int64    `json:"count"`
	// Reason is the reason that the broker gave: rejected, expired, maxlen or delivery_limit.
	Reason string `json:"reason"`
}
