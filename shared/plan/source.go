package plan

import (
	"time"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// brokerKinds lists every source but SQS, which is the default. To add one, write
// source_NAME.go with a brokerKind and a Broker, list it here, and give Consumer a field for it.
var brokerKinds = []brokerKind{kafkaKind, rabbitMQKind, kinesisKind, dynamoDBKind}

// brokerKind describes one kind of broker to the stage file's reader.
type brokerKind struct {
	// key is the name of its block in a consumer's settings.
	key string
	// read parses that block and sets the consumer's field for the broker.
	read func(*draft, *field) sourceTraits
	// of returns that field, and whether it is set.
	of func(Consumer) (Broker, bool)
}

// Broker is a source other than SQS: a *KafkaSource, a *RabbitMQSource or a *StreamSource.
type Broker interface {
	Kind() message.Source
	// addSettings fills in the broker's part of the consumer function's settings.
	addSettings(*settings.Consumer, Locations)
	// addManifest fills in the address that publishers and the CLI use.
	addManifest(*settings.DeployedConsumer, Locations)
	network() brokerNetwork
	// record returns the settings that say what its mapping reads.
	record() sourceRecord
}

// brokerNetwork is what a function needs in order to publish to a broker.
type brokerNetwork struct {
	// services are the AWS services that it calls to connect, named as their VPC endpoints are.
	services []string
	// private describes the consumer, for an error, if its broker can be reached only from a VPC.
	private string
	// ownCluster is true on the cluster that the stage creates.
	ownCluster bool
}

// Broker returns c's source, or nil if that is an SQS queue.
func (c Consumer) Broker() Broker {
	for _, kind := range brokerKinds {
		if broker, ok := kind.of(c); ok {
			return broker
		}
	}
	return nil
}

// sourceTraits is what the rest of a consumer's settings need to know about its source.
type sourceTraits struct {
	// ordered makes the retry queue and the DLQ FIFO.
	ordered bool
	// mapping points to the source's own, so that a rate can lower its batch size.
	mapping *Mapping
	// invocations is how many batches a broker's mapping runs at once. If that is only a default,
	// missingToCount is the setting that would give the true number.
	invocations    int
	missingToCount *field
	// unbounded, if set, says why nothing limits how many batches run at once.
	unbounded string
	// maxTimeout is the longest function timeout that the mapping allows, and divertTime
	// how long it may take to move a whole batch to the retry queue. Either may be zero.
	maxTimeout, divertTime time.Duration
	// queue is where failed messages wait in place, and retention is the setting
	// that says how long it keeps them. A broker has neither: its failed messages
	// are diverted to the retry queue.
	queue     *Queue
	retention *field
	// exclusive is a comparable value that no two consumers may share, such as a consumer
	// group. conflict is the error if they do, with %s for the other consumer.
	exclusive any
	conflict  string
	// missingToPublish names a setting that was left out and that publishers need.
	missingToPublish string
	// useOwnFunction, if set, runs one of Siding's functions in place of the user's handler.
	useOwnFunction func()
}

func (d *draft) readSource() {
	const oneSource = "a consumer has one source and this one's is "
	for _, kind := range brokerKinds {
		if f := d.fields[kind.key]; d.brokerField != nil {
			f.forbid(oneSource + d.brokerField.name)
		} else if f.isSet() {
			d.brokerField, d.sourceTraits = f, kind.read(d, f)
		}
	}
	if f := d.brokerField; f != nil {
		d.fields["sqs"].forbid(oneSource + f.name)
		d.retention = f.child("retention", f.line, nil)
	} else {
		d.sourceTraits = d.readSQS(d.fields["sqs"])
	}
}

// checkSharedBrokers refuses two consumers that would compete for a broker's messages.
func (l *linker) checkSharedBrokers() {
	owners := map[any]string{}
	for _, d := range l.drafts {
		if d.exclusive == nil || !valid(d.at) {
			continue
		}
		if owner, taken := owners[d.exclusive]; taken {
			d.at.refuse(d.conflict, quote(owner))
		}
		owners[d.exclusive] = d.Name
	}
}

const defaultBrokerBatch = 100

// readBrokerMapping reads a broker's batch settings. A broker takes no max_concurrency, and scaling is
// the reason that the error gives.
func (d *draft) readBrokerMapping(scaling string) Mapping {
	size, window := d.fields["batch_size"], d.fields["batch_window"]
	// With no window Lambda waits 500 ms, a value that cannot be set explicitly.
	m := Mapping{BatchSize: size.integer(defaultBrokerBatch, 1, maxBatch), Window: window.duration(0, time.Second, maxWindow)}
	if m.BatchSize == 1 {
		window.forbid("a batch_size of 1 is full with its first message")
	}
	d.fields["max_concurrency"].forbid(scaling)
	return m
}

// An ordered consumer diverts the records of one key with one SQS call each, which takes about
// divertCall. That limits the batch size.
const (
	maxOrderedBatch = 1000
	divertCall      = 25 * time.Millisecond
)

// divertTimeOf returns how long it may take to divert a batch. The field is the setting that gave ordered.
func (d *draft) divertTimeOf(f *field, ordered bool, m Mapping) time.Duration {
	if !ordered {
		return 0
	}
	if m.BatchSize > maxOrderedBatch && valid(f) {
		d.fields["batch_size"].refuse("must be at most %d for an ordered consumer, not %d, as a key's records are diverted one call each; lower it or set %s.ordered to false",
			maxOrderedBatch, m.BatchSize, f.parent.name)
	}
	return time.Duration(m.BatchSize) * divertCall
}
