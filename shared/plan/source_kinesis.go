package plan

import (
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	maxShards           = 10000
	maxKinesisRetention = 365 * day
	onDemand            = "on-demand"
	// kinesisArchiverMemoryMB lets the archiver import a batch of aggregates, which may hold 100,000 messages.
	kinesisArchiverMemoryMB = 512
)

var kinesisFormat = newFormat(`arn:`+partitionPattern+`:kinesis:`+regionPattern+`:\d{12}:stream/[\w.-]{1,128}(?:/consumer/[\w.-]{1,128}:\d{1,12})?`,
	"the ARN of a Kinesis stream (arn:aws:kinesis:REGION:ACCOUNT:stream/NAME), or of its consumer for enhanced fan-out")

var kinesisKind = brokerKind{key: "kinesis", read: (*draft).readKinesis, of: streamOf}

func (d *draft) readKinesis(f *field) sourceTraits {
	s := f.section("shards", "arn", "kms_key", "retention", "start", "ordered")
	k := &StreamSource{Stream: settings.Stream{Source: message.Kinesis}}
	if s["arn"].isSet() {
		k.ARN = d.plan.readOwnARN(s["arn"], kinesisFormat, "Siding reads only a stream of its own account")
		s["shards"].forbid("arn names a stream that exists")
		s["retention"].require("how long the stream keeps records, such as 7d; aws kinesis describe-stream-summary shows it")
	} else {
		k.Name = d.Function.Name
		if shards := s["shards"].require("a number, or " + onDemand + ", for a new stream; or give the arn of one that exists"); !shards.isSet() || shards.node.Value != onDemand {
			k.Shards = shards.integer(1, 1, maxShards)
		}
	}
	k.Retention = s["retention"].durationIn(inHours, streamRetention, streamRetention, maxKinesisRetention)
	start := readStart(s["start"])
	if k.Start = start.At; start.Latest {
		s["start"].refuse("cannot be latest, with which Lambda can miss records whenever the mapping is updated; give a time, such as 2026-12-01T00:00:00Z")
	}
	d.plan.Archiver.MemoryMB = kinesisArchiverMemoryMB
	traits := d.readStream(s, k, s["arn"])
	if k.ARN != settings.KinesisStreamOf(k.ARN) {
		traits.exclusive, traits.conflict = k.ARN, "its kinesis.arn is also that of %s, and a fan-out consumer serves one reader only"
	}
	return traits
}
