// Package settings defines what a deployed stage tells the code that runs in it or inspects it:
// resource names, function settings, metric names and the SSM manifest. CDK and the local stack write
// these; functions and the CLI read them.
//
// A program needs only [EnvTable], and the [Targets] that it passes to a publisher. The rest is exported
// for package sidingcdk, which cannot import an internal package, and may change in any release.
package settings

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
)

// The environment variables that Siding sets on a function. Users may not set any variable whose name starts with EnvPrefix.
const (
	EnvPrefix = "SIDING_"
	// EnvSettings holds the function's settings, such as a Consumer, as JSON.
	EnvSettings = "SIDING_SETTINGS"
	// EnvRelease holds Siding's release, so that people can see it in the function's configuration.
	EnvRelease = "SIDING_RELEASE"
	// EnvBuild holds a short hash of the function's binary.
	EnvBuild = "SIDING_BUILD"
	// EnvTargets holds, as JSON, the Targets of a function that publishes.
	EnvTargets = "SIDING_TARGETS"
	// EnvTable holds the name of a consumer's own DynamoDB table.
	EnvTable = "SIDING_TABLE"
	// EnvPayloadBuckets holds a comma-separated list of the S3 buckets from which a message's payload may be fetched.
	EnvPayloadBuckets = "SIDING_PAYLOAD_BUCKETS"
	// EnvSecrets holds a JSON object that maps the name of each of a consumer's secrets to a Secret.
	EnvSecrets = "SIDING_SECRETS"
	// EnvLocalSecret is a prefix. Add a secret's name to get the variable that holds its local value. It is never set on a
	// deployed function.
	EnvLocalSecret = "SIDING_LOCAL_SECRET_"
)

// Secret says where a secret is stored. Exactly one field is set.
type Secret struct {
	// ARN identifies a secret in Secrets Manager.
	ARN string `json:"arn,omitempty"`
	// Parameter is the name of an SSM parameter.
	Parameter string `json:"parameter,omitempty"`
}

// Queue locates an SQS queue.
type Queue struct {
	ARN       string        `json:"arn"`
	URL       string        `json:"url"`
	FIFO      bool          `json:"fifo,omitempty"`
	Retention time.Duration `json:"retention"`
}

// Stage names the resources that all of a stage's consumers share.
type Stage struct {
	Name   string `json:"name"`
	Bucket string `json:"bucket"`
	Table  string `json:"table"`
	// FailureBucket is where Lambda's event source mappings write the records that they give up on. It is empty if none of the
	// stage's mappings needs it, and is always empty in a consumer's settings.
	FailureBucket string `json:"failure_bucket,omitempty"`
	// LetterDays is how long the archive keeps a letter. Zero means for ever.
	LetterDays int `json:"letter_days,omitempty"`
}

// Queues are one consumer's queues.
type Queues struct {
	Source Queue `json:"source,omitzero"`
	Retry  Queue `json:"retry"`
	DLQ    Queue `json:"dlq"`
	// Timer holds messages that wait for over 15 minutes. Not every consumer has one.
	Timer Queue `json:"timer,omitzero"`
	// Levels are the source queues of the priorities other than the default. The default priority uses Source.
	Levels map[string]Queue `json:"levels,omitempty"`
	// Pack is how many messages of one key may share an envelope on the retry queue.
	// Zero means one.
	Pack int `json:"pack,omitempty"`
	// BatchSize is the batch_size setting. It is set only if Pack is, because an event of packed envelopes can hold more than
	// batch_size messages.
	BatchSize int `json:"batch_size,omitempty"`
}

// MaxPack is the most that Queues.Pack can be.
const MaxPack = 25

// Handling is how a consumer runs its handler.
type Handling struct {
	Retry retry.Policy `json:"retry"`
	// Timeout limits one run of the handler.
	Timeout time.Duration `json:"timeout"`
	// Reserve is the time kept free at the end of an invocation to retry or dead-letter messages.
	Reserve time.Duration `json:"reserve"`
	// Concurrency is how many messages of a batch run at once.
	Concurrency int  `json:"concurrency"`
	UnwrapSNS   bool `json:"unwrap_sns,omitempty"`
	// UnwrapSNSInLetters is like UnwrapSNS, but applies only to the messages that a consumer gets as a dead-letter handler.
	UnwrapSNSInLetters bool `json:"unwrap_sns_in_letters,omitempty"`
	// StrictOrder makes a key's later messages wait while an earlier message with that key is dead-lettered.
	StrictOrder bool `json:"strict_order,omitempty"`
	// TTL is a message's time to live, counted from when it was sent or became due. After that it does not run.
	TTL  time.Duration `json:"ttl,omitempty"`
	Rate Rate          `json:"rate,omitzero"`
}

// DefaultHandling is what a consumer gets when its stage file says nothing.
func DefaultHandling() Handling {
	return Handling{Retry: retry.DefaultPolicy(), Timeout: 25 * time.Second, Reserve: 10 * time.Second, Concurrency: 10}
}

// Consumer holds the settings of a consumer function.
type Consumer struct {
	Name     string   `json:"name"`
	Stage    Stage    `json:"stage"`
	Queues   Queues   `json:"queues"`
	Handling Handling `json:"handling"`
	// PassesOnLetters is set if the consumer's letters go to a dead-letter handler.
	PassesOnLetters bool `json:"passes_on_letters,omitempty"`
	// One of these is set if the consumer's source is not SQS.
	Kafka    *Kafka    `json:"kafka,omitempty"`
	RabbitMQ *RabbitMQ `json:"rabbitmq,omitempty"`
	Stream   *Stream   `json:"stream,omitempty"`
}

// Timer holds the timer's settings. The timer finds a message's consumer from the name of the queue.
type Timer struct {
	Stage string `json:"stage"`
	// Bucket stores the messages whose envelopes are too big for SQS.
	Bucket string `json:"bucket"`
	// QueueURLPrefix plus a queue's name is the queue's URL.
	QueueURLPrefix string `json:"queue_url_prefix"`
}

// FromEnv reads a function's settings from its environment.
func FromEnv[T any]() (T, error) {
	var s T
	text := os.Getenv(EnvSettings)
	if text == "" {
		return s, fmt.Errorf("%s is not set: deploy this function with Siding's constructs, or run it with `siding local`", EnvSettings)
	}
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return s, fmt.Errorf("read %s: %w", EnvSettings, err)
	}
	return s, nil
}
