package kafka

import (
	"fmt"

	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/message"
)

// Describe implements source.Kind.
func (Kind) Describe(o message.Origin) source.Description {
	k := o.Kafka
	return source.Description{
		EmptyKey: k.EmptyKey,
		Sections: []source.Section{{Title: "From Kafka", Facts: []source.Fact{
			{Name: "Topic", Value: k.Topic},
			{Name: "Partition", Value: fmt.Sprint(k.Partition)},
			{Name: "Offset", Value: fmt.Sprint(k.Offset)},
			{Name: "Timestamp", Value: fmt.Sprint(k.Timestamp), Remark: k.TimestampType},
			{Name: "Cluster", Value: o.ARN},
			{Name: "Brokers", Value: k.BootstrapServers},
			{Name: "Other fields", Value: k.Extra},
		}}},
	}
}

// Position implements source.Kind. A stream is one partition of a topic.
func (Kind) Position(o message.Origin) (stream, sequence string) {
	return fmt.Sprint(o.Kafka.Topic, "/", o.Kafka.Partition), fmt.Sprint(o.Kafka.Offset)
}
