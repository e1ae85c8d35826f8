package plan

import (
	"cmp"
	"time"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// streamRetention is the retention of a DynamoDB stream. For Kinesis it is the default and the minimum.
	streamRetention = day
	// maxRecordAge is the most that a mapping's MaximumRecordAgeInSeconds can be.
	maxRecordAge = 7 * day
)

// StreamSource is the Kinesis or DynamoDB stream that a consumer reads. Its mapping reports batch item
// failures, halves a batch that fails, and retries until MaxAge.
type StreamSource struct {
	// Stream has no ARN if the stage creates the stream, or creates the table that the stream belongs to.
	settings.Stream
	// Name and Shards describe a Kinesis stream that the stage creates. Shards is zero for an on-demand stream.
	Name   string
	Shards int
	// For the stream of a consumer's table, TableOf is that consumer's name and Table is the table's name.
	TableOf, Table string
	// KMSKeyARN is the customer key that encrypts the stream, if any.
	KMSKeyARN string
	// Start is the time of the first record to read. Zero means the oldest.
	Start   time.Time
	Mapping Mapping
}

// Kind returns message.Kinesis or message.DynamoDB.
func (s *StreamSource) Kind() message.Source { return s.Source }

func streamOf(c Consumer) (Broker, bool) { return c.Stream, c.Stream != nil }

func (s *StreamSource) addSettings(c *settings.Consumer, _ Locations) {
	c.Stream = new(s.Stream)
	c.Stream.ARN = ""
}

func (s *StreamSource) addManifest(c *settings.DeployedConsumer, at Locations) {
	if c.Stream = new(s.Stream); at.Stream != nil {
		c.Stream.ARN = at.Stream(*s)
	}
}

func (*StreamSource) network() brokerNetwork {
	return brokerNetwork{services: []string{"kinesis-streams"}} // nothing publishes to a DynamoDB stream
}

func (s *StreamSource) record() sourceRecord {
	r := sourceRecord{Kind: s.Source, Address: s.ARN, Start: "earliest"}
	if s.ARN != "" { // otherwise the key is the stage's, which is recorded separately
		r.KMSKey = s.KMSKeyARN
	}
	if s.TableOf != "" {
		r.Address = "the stream of " + s.Table
	}
	if !s.Start.IsZero() {
		r.Start = s.Start.Format(time.RFC3339)
	}
	return r
}

// readStream reads the settings that Kinesis and DynamoDB share. The last argument is the field that gives an existing stream's
// ARN.
func (d *draft) readStream(s section, source *StreamSource, existing *field) sourceTraits {
	const scaling = "Lambda runs one invocation for each shard, and the number of shards can change"
	d.Stream = source
	// Lambda must give up on a record well before the stream deletes it. After that, it could not write the record to the failure
	// bucket.
	source.MaxAge = min(source.Retention*3/4, maxRecordAge)
	source.Ordered, source.Mapping = s["ordered"].boolean(true), d.readBrokerMapping(scaling)
	if source.KMSKeyARN = d.plan.KMSKeyARN; existing.isSet() {
		source.KMSKeyARN = d.plan.readARN(s["kms_key"], keyFormat)
	} else {
		s["kms_key"].forbid("the stage's own kms_key encrypts what the stage creates")
	}
	return sourceTraits{
		ordered:     source.Ordered,
		mapping:     &source.Mapping,
		invocations: cmp.Or(source.Shards, 1),
		unbounded:   scaling,
		divertTime:  d.divertTimeOf(s["ordered"], source.Ordered, source.Mapping),
	}
}

func (d *draft) readIteratorAge(f *field) {
	if d.Stream == nil {
		f.forbid("the source is not Kinesis or DynamoDB")
		return
	}
	d.Alarms.IteratorAge = f.duration(d.defaultLagFor(), minAlarmAge, d.Stream.MaxAge/2)
}

func isStream(kind message.Source) bool { return kind == message.Kinesis || kind == message.DynamoDB }

// restartsAt says what a new mapping on the stream would do.
func restartsAt(s sourceRecord) string {
	if s.Start == "earliest" {
		return "Every record that the stream still holds would run again"
	}
	return "It begins at " + s.Start + ", so it repeats the records since then, or skips the unread ones before"
}
