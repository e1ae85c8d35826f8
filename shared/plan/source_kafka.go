package plan

import (
	"cmp"
	"math"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// The limits and defaults of Lambda's mapping for Kafka.
const (
	maxMinPollers, maxPollers = 200, 2000
	defaultMaxPollers         = 200
	defaultPartitions         = 3
	// maxPartitions is the limit of an MSK Serverless cluster.
	maxPartitions    = 2400
	defaultOffsetLag = 10000
	// maxLagFor is well within the day that a CloudWatch alarm can look back.
	maxLagFor = 6 * time.Hour
)

var (
	topicFormat = newFormat(`[\w-][\w.-]{1,248}`, "a topic's name: 2 to 249 letters, digits, dots, hyphens and underscores, not starting with a dot")
	// Lambda also allows * in a group id, but it is refused here because it would be a wildcard in the function's policy.
	groupIDFormat = newFormat(`[\w/:+=.@-]{1,200}`, "a consumer group's id: up to 200 letters, digits and any of _/:+=.@-")
)

// KafkaSource is the topic that a consumer reads.
type KafkaSource struct {
	// KafkaTopic has neither Brokers nor ClusterARN when the stage creates the cluster.
	settings.KafkaTopic
	// Partitions is the topic's number of partitions. If the stage or the local stack creates the topic, it uses this number.
	Partitions int
	// Start applies only while the group has no committed offset.
	Start   KafkaStart
	Ordered bool
	// Mapping has no retry limit or failure destination, as either would let Lambda drop records.
	Mapping Mapping
	// Provisioned is nil for on-demand polling, which ignores a partial batch response.
	Provisioned *Pollers
	// WatchOversize is true if a record that is too large for Lambda should become a letter. See Watcher.
	WatchOversize bool
	// SecretKeyARN is the customer key that encrypts the secrets, if any.
	SecretKeyARN string
	// Access is the VPC in which the poller of a self-managed cluster runs. It is nil for public brokers.
	// It is also nil for MSK, where Lambda uses the cluster's subnets.
	Access *VPC
}

// OnOwnCluster reports whether the topic is on the cluster that the stage creates.
func (k KafkaSource) OnOwnCluster() bool { return k.ClusterARN == "" && len(k.Brokers) == 0 }

// KafkaStart is where a new consumer group starts reading: at the time At if that is set, at the end
// if Latest is true, and otherwise at the earliest record.
type KafkaStart struct {
	Latest bool
	At     time.Time
}

// Pollers is the minimum and maximum number of pollers for a provisioned mapping.
type Pollers struct{ Min, Max int }

var kafkaKind = brokerKind{
	key:  "kafka",
	read: (*draft).readKafka,
	of:   func(c Consumer) (Broker, bool) { return c.Kafka, c.Kafka != nil },
}

// Kind returns message.Kafka.
func (*KafkaSource) Kind() message.Source { return message.Kafka }

func (k *KafkaSource) addSettings(s *settings.Consumer, _ Locations) {
	s.Kafka = &settings.Kafka{Ordered: k.Ordered, Provisioned: k.Provisioned != nil}
}

func (k *KafkaSource) addManifest(c *settings.DeployedConsumer, at Locations) {
	c.Kafka, c.Watched = new(k.KafkaTopic), k.WatchOversize
	if at.Kafka != nil {
		c.Kafka = new(at.Kafka(*k))
	}
}

func (k *KafkaSource) network() brokerNetwork {
	n := brokerNetwork{ownCluster: k.OnOwnCluster()}
	if k.ClusterARN != "" {
		n.services = append(n.services, "kafka")
	}
	if k.SecretARN != "" || k.RootCAARN != "" {
		n.services = append(n.services, "secretsmanager")
	}
	if k.ClusterARN != "" || k.Access != nil {
		n.private = "a Kafka consumer whose brokers are in a VPC"
	}
	return n
}

func (d *draft) readKafka(f *field) sourceTraits {
	s := f.section("topic", "cluster", "brokers", "auth", "secret", "secret_kms_key", "root_ca", "network",
		"group_id", "start", "partitions", "ordered", "provisioned", "watch_oversize")
	k := &KafkaSource{
		KafkaTopic: settings.KafkaTopic{
			Topic:   s["topic"].require("the topic to read").text(topicFormat),
			GroupID: cmp.Or(s["group_id"].text(groupIDFormat), d.Function.Name),
		},
		Partitions:    s["partitions"].integer(defaultPartitions, 1, maxPartitions),
		Ordered:       s["ordered"].boolean(true),
		Provisioned:   readPollers(s["provisioned"]),
		WatchOversize: s["watch_oversize"].boolean(true),
	}
	d.Kafka = k
	d.readCluster(s)
	k.Start = readStart(s["start"])
	k.Mapping = d.readBrokerMapping("Lambda scales a Kafka mapping by its partitions, and by kafka.provisioned.max")
	traits := sourceTraits{
		ordered:     k.Ordered,
		mapping:     &k.Mapping,
		invocations: k.Partitions,
		divertTime:  d.divertTimeOf(s["ordered"], k.Ordered, k.Mapping),
		exclusive:   k.GroupID,
		conflict:    "its kafka.group_id is also that of %s, and Lambda gives a group to one mapping only",
	}
	if !k.OnOwnCluster() && !s["partitions"].isSet() {
		traits.missingToCount = s["partitions"]
	}
	return traits
}

const startChoices = "earliest, latest or a time such as 2026-12-01T00:00:00Z"

func readStart(f *field) KafkaStart {
	text, ok := f.scalar(startChoices)
	if !ok || text == "earliest" || text == "latest" {
		return KafkaStart{Latest: text == "latest"}
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil || at.Unix() <= 0 || at.Nanosecond() != 0 {
		f.refuse("must be %s, in whole seconds and with its zone, not %s", startChoices, quote(text))
		return KafkaStart{}
	}
	return KafkaStart{At: at.UTC()}
}

// readPollers reads kafka.provisioned, which is true, false, or a mapping with min and max.
func readPollers(f *field) *Pollers {
	if !f.isSet() || f.is(yaml.ScalarNode) {
		if f.boolean(false) {
			return &Pollers{Min: 1, Max: defaultMaxPollers}
		}
		return nil
	}
	s := f.section("min", "max")
	p := &Pollers{Min: s["min"].integer(1, 1, maxMinPollers), Max: s["max"].integer(defaultMaxPollers, 1, maxPollers)}
	if p.Min > p.Max {
		s["max"].refuse("is %d, which is less than min (%d)", p.Max, p.Min)
	}
	return p
}

func (d *draft) readLag(records, lasting *field) {
	if d.Kafka == nil {
		records.forbid("the source is not Kafka")
		lasting.forbid("the source is not Kafka")
		return
	}
	d.Alarms.OffsetLag = records.integer(d.defaultLag(), 1, math.MaxInt32)
	d.Alarms.LagFor = lasting.duration(d.defaultLagFor(), minAlarmAge, maxLagFor)
}
