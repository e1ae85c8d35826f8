// Package plan reads and validates a stage file, and derives every setting that the file leaves out.
// The result is a Plan, from which CDK and the local stack both create their resources without
// deriving anything more. Each kind of source has its own source_NAME.go.
//
// A program needs only [Load] or [Parse], their [Error], and [Plan.CheckChanges]. The rest is exported
// for package sidingcdk, which cannot import an internal package, and may change in any release.
package plan

import (
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// The main packages of Siding's own functions.
const (
	ArchiverPackage   = "github.com/siding-dlq/siding/functions/archiver"
	TimerPackage      = "github.com/siding-dlq/siding/functions/timer"
	PublishPackage    = "github.com/siding-dlq/siding/functions/publish"
	RabbitDLQPackage  = "github.com/siding-dlq/siding/functions/rabbitdlq"
	WatcherPackage    = "github.com/siding-dlq/siding/functions/watcher"
	TopicMakerPackage = "github.com/siding-dlq/siding/infra/topicmaker"
	ConfigurerPackage = "github.com/siding-dlq/siding/infra/configurer"
)

// Plan describes every resource of one stage, validated and with defaults filled in.
type Plan struct {
	Stage string
	// Account and Region are empty when the stage deploys wherever the
	// credentials point.
	Account string
	Region  string
	// KMSKeyARN is empty when the services' own keys encrypt the data.
	KMSKeyARN string
	// Retain keeps the bucket, the table and every queue when the stack or a
	// consumer is deleted or replaced.
	Retain           bool
	AlarmEmail       string
	AlarmTopic       AlarmTopic
	LogRetentionDays int
	// PermissionsBoundary is the ARN or the name of the managed policy that limits every role, if any.
	PermissionsBoundary string
	// Tags are for every resource that takes them.
	Tags      map[string]string
	TableName string
	Archive   Archive
	Archiver  Function
	// Timer is nil unless a consumer has a timer queue.
	Timer *Function
	// Publish is nil unless the stage file asks for the publish function.
	Publish *Publish
	// Watcher is nil unless a Kafka consumer has WatchOversize.
	Watcher *Watcher
	// Cluster is nil unless a consumer asks for an MSK Serverless cluster.
	Cluster *Cluster
	// Endpoints and BrokerRules are what the stage adds to existing networks.
	Endpoints   []Endpoints
	BrokerRules []BrokerRule
	// StepsTaken is the code with which the user confirms the steps for an unsafe edit. See CheckChanges.
	StepsTaken string
	// Consumers and Topics are sorted by name, and no name is in both.
	Consumers []Consumer
	Topics    []Topic
	// Adopted are the entries under consumers that have sqs.dead_letters, sorted by name.
	Adopted []AdoptedDLQ
	// ExistingTopics are the topics that consumers subscribe to by ARN.
	ExistingTopics []Topic
}

// Archive is the bucket's versioning and lifecycle.
type Archive struct {
	Versioned bool
	// Transitions and ExpireDays apply to letters. Zero days means never.
	Transitions []Transition
	ExpireDays  int
	// SpillExpireDays is how long spills are kept, which is longer than any message can stay queued.
	SpillExpireDays int
}

// Transition moves letters to a cheaper storage class that can be read without a restore.
type Transition struct {
	AfterDays int
	// Class is S3's name for it, such as STANDARD_IA.
	Class string
}

// Function is a Lambda function.
type Function struct {
	Name string
	// Package is the argument to `go build`, which runs in the project's root.
	Package  string
	MemoryMB int
	Timeout  time.Duration
	// Environment holds the user's variables. Plan.Environment adds Siding's.
	Environment map[string]string
	VPC         *VPC
	// InCluster puts the function in the VPC of the cluster that the stage creates. VPC is then nil.
	InCluster bool
	// MayLoop turns Lambda's loop detection off.
	MayLoop bool
	// Tracing turns on X-Ray's active tracing.
	Tracing bool
	// Layers are the ARNs of layer versions, in the order that Lambda extracts them.
	Layers []string
	// ReservedConcurrency is zero when the function uses the account's shared concurrency.
	ReservedConcurrency int
	Secrets             []Secret
	// PayloadBuckets are the names of the buckets from which it may read messages' bodies.
	PayloadBuckets []string
	// GlueSchemas lets it read schemas from the Glue Schema Registry.
	GlueSchemas bool
	Grants      []Grant
	Reach       Reach
}

// Reach lists what a function sends to. The function's IAM permissions are derived from it. A consumer's Reach leaves out its own
// retry queue, timer queue, DLQ and spills.
type Reach struct {
	// Targets are the names of the consumers and topics that it publishes to.
	Targets []string
	// Send lists the queues that the function sends to. Measure lists the queues whose depth it reads.
	Send, Measure []Queue
	// QueueKeys are the customer-managed KMS keys of the existing queues in Send.
	QueueKeys []string
	// Spills names the consumers for which the function writes spills.
	Spills []string
	// Topics are the SNS names of the topics that it publishes to.
	Topics []string
	// Brokers are the brokers that it connects and publishes to, sorted by kind.
	Brokers []Broker
}

// Publish is the function that takes messages over HTTP, on a function URL with IAM auth.
type Publish struct {
	Function Function
	settings.Publish
}

// Topic is an SNS topic.
type Topic struct {
	// Name is the topic's name in the stage file, and ResourceName its name in SNS.
	// An existing topic has an ARN in place of a Name.
	Name, ResourceName, ARN string
	FIFO                    bool
	// Subscriptions are sorted by consumer.
	Subscriptions []Subscription
	Intake        settings.Intake
}

// Subscription delivers a topic's raw messages to a consumer's Queue. If delivery fails, SNS sends them to the consumer's DLQ.
type Subscription struct {
	Consumer    string
	Queue, DLQ  Queue
	RoutingKeys settings.RoutingKeys
	// Filter is a filter policy that the user wrote for an existing topic, in place of RoutingKeys.
	Filter map[string]any
}

// Table is a consumer's own on-demand DynamoDB table. Its keys are strings.
type Table struct {
	Name         string
	PartitionKey string
	// SortKey and TTLAttribute may be empty.
	SortKey, TTLAttribute string
	// Stream is set if a consumer reads the table's stream. Each record then holds both the old and the new item.
	Stream bool
}

// VPC places a function or a poller in existing subnets.
type VPC struct {
	SubnetIDs        []string
	SecurityGroupIDs []string
}

// Endpoints are the VPC endpoints to create in one existing VPC, keyed by service, such as sqs.
type Endpoints struct {
	VPCID string
	// Interfaces has the subnets of each service's interface endpoint.
	Interfaces map[string][]string
	// Gateways has the route tables of each service's gateway endpoint.
	Gateways map[string][]string
}

// BrokerRule lets the members of a security group reach each other on a broker's port. Lambda's poller is one of the members.
type BrokerRule struct {
	SecurityGroupID string
	Port            int
}

// Grant is an IAM statement that the user adds to a function's role.
type Grant struct {
	Actions   []string
	Resources []string
}

// Queue is an SQS queue.
type Queue struct {
	Name       string
	FIFO       bool
	Visibility time.Duration
	Retention  time.Duration
	// MaxReceiveCount is for the redrive policy to the consumer's DLQ. It is zero for the DLQ itself, which has no such policy.
	MaxReceiveCount int
}

// Mapping is an event source mapping. Every SQS mapping reports batch item failures.
type Mapping struct {
	BatchSize int
	Window    time.Duration
	// MaxConcurrency is zero when Lambda's own limit applies.
	MaxConcurrency int
}

// Consumer is one handler with its queues.
type Consumer struct {
	Name     string
	Function Function
	Handling settings.Handling
	// Exactly one source is set. The Broker method returns it, unless it is SQS.
	SQS          *SQSSource
	Kafka        *KafkaSource
	RabbitMQ     *RabbitMQSource
	Stream       *StreamSource
	Intake       settings.Intake
	Retry        Queue
	RetryMapping Mapping
	// Pack is how many messages of one key may share an envelope on the retry queue. Zero means one.
	Pack int
	// batchSize is the source's batch size. It is set only if Pack is set.
	batchSize int
	// Timer is nil unless messages can wait for over 15 minutes. The stage's timer function reads it.
	Timer        *Queue
	TimerMapping Mapping
	DLQ          Queue
	// Formerly holds the consumer's earlier names. Letters with those names are replayed to it.
	Formerly []string
	// Mask is what the CLI and the console hide in its letters.
	Mask settings.Mask
	// MasksFrom names the consumers that have a Mask and whose letters can reach this consumer, directly or
	// through other dead-letter handlers.
	MasksFrom []string
	// Routes are its dead-letter handlers.
	Routes []settings.Route
	// Table is the consumer's own DynamoDB table, or nil.
	Table *Table
	// ArchiveMapping feeds the DLQ to the archiver. It is nil when archiving is off.
	ArchiveMapping *Mapping
	Alarms         Alarms
	// Tags are for the consumer's resources, and override the stage's tags.
	Tags map[string]string
}
