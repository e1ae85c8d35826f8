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
	// of returns the consumer's field for the broker, and whether that field is set.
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
	// services are the AWS services that the function calls in order to connect, by their VPC endpoint names.
	services []string
	// private is set if the broker can be reached only from a VPC. It describes the consumer, for use in an error message.
	private string
	// ownCluster is true if the broker is the cluster that the stage creates.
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
	// mapping points to the source's Mapping, so that a rate can lower its batch size.
	mapping *Mapping
	// invocations is how many batches a broker's mapping runs at once.
	// If that number is only a guess, missingToCount is the omitted setting that would give the true number.
	invocations    int
	missingToCount *field
	// unbounded, if set, says why nothing limits how many batches run at once.
	unbounded string
	// maxTimeout is the longest function timeout that the mapping allows. divertTime is how long it may take to move a whole
	// batch to the retry queue. Either may be zero.
	maxTimeout, divertTime time.Duration
	// queue is the SQS source queue, in which failed messages wait. It is nil for a broker, whose failed messages are diverted
	// to the retry queue. The retention field is the queue's sqs.retention setting, which a broker leaves unset.
	queue     *Queue
	retention *field
	// exclusive is a comparable value that no two consumers may share, such as a consumer group. The conflict field is the error
	// message if two do share it, with %s for the other consumer's name.
	exclusive any
	conflict  string
	// missingToPublish names a setting that publishers need but the stage file omits.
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

// readBrokerMapping reads a broker's batch settings. It refuses max_concurrency, and gives the scaling argument as the reason.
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

// An ordered consumer makes one SQS call for each record of a key that it diverts.
// A call takes about divertCall, so the batch size must be limited.
const (
	maxOrderedBatch = 1000
	divertCall      = 25 * time.Millisecond
)

// divertTimeOf returns how long it may take to divert a batch. The field f is the source's "ordered" setting.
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
