package plan

import (
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// maxStreamReaders is how many readers a shard of a DynamoDB stream can have without being throttled.
const maxStreamReaders = 2

var tableStreamFormat = newFormat(`arn:`+partitionPattern+`:dynamodb:`+regionPattern+`:\d{12}:table/[\w.-]{3,255}/stream/[\dT:.-]{10,30}`,
	"the ARN of a table's stream (arn:aws:dynamodb:REGION:ACCOUNT:table/NAME/stream/TIME)")

var dynamoDBKind = brokerKind{key: "dynamodb", read: (*draft).readDynamoDB, of: streamOf}

func (d *draft) readDynamoDB(f *field) sourceTraits {
	s := f.section("stream", "table_of", "kms_key", "ordered")
	source := &StreamSource{Stream: settings.Stream{Source: message.DynamoDB, Retention: streamRetention}}
	if s["table_of"].isSet() {
		s["stream"].forbid("table_of already names the table")
		d.tableOf = s["table_of"]
	} else {
		source.ARN = d.plan.readOwnARN(s["stream"].require("the ARN of a table's stream; or give table_of, a consumer that has a table"),
			tableStreamFormat, "Siding reads only a stream of its own account")
	}
	return d.readStream(s, source, s["stream"])
}

// linkTableStreams turns on the stream of each table that a consumer reads.
func (l *linker) linkTableStreams() {
	readers := map[string]int{}
	for _, d := range l.drafts {
		if d.tableOf != nil {
			l.linkTableOf(d)
		}
		if s := d.Stream; s != nil && s.Source == message.DynamoDB && valid(d.brokerField) {
			if readers[s.ARN+s.Table]++; readers[s.ARN+s.Table] > maxStreamReaders {
				d.brokerField.refuse("is a third reader of that stream, and DynamoDB throttles more than two; let one consumer publish the changes to a topic")
			}
		}
	}
}

func (l *linker) linkTableOf(d *draft) {
	switch owner := l.draftOf(oneOf(d.tableOf, "", l.consumerNames()...)); {
	case owner == nil:
	case owner == d:
		d.tableOf.refuse("cannot be the consumer itself, as each write to its table would run it again")
	case owner.Table == nil:
		d.tableOf.refuse("needs consumers.%s.table", owner.Name)
	default:
		owner.Table.Stream, d.Stream.TableOf, d.Stream.Table = true, owner.Name, owner.Table.Name
	}
}
