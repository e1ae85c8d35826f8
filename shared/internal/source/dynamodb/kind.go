// Package dynamodb implements the stream source for DynamoDB Streams. A message's body is the whole
// record, as Lambda sent it.
package dynamodb

import (
	"strings"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/sharded"
	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Kind implements source.Kind for DynamoDB Streams.
type Kind struct{}

// Name implements source.Kind.
func (Kind) Name() message.Source { return message.DynamoDB }

// New implements source.Kind.
func (k Kind) New(s settings.Consumer, deps source.Deps) engine.Source {
	return sharded.New(k, ParseEvent, s, deps)
}

// Messages implements source.Kind.
func (Kind) Messages(payload []byte) ([]message.Message, error) {
	return stream.Messages(ParseEvent(payload))
}

// Describe implements source.Kind.
func (Kind) Describe(o message.Origin) source.Description {
	return source.Description{Sections: []source.Section{{Title: "From DynamoDB", Facts: []source.Fact{
		{Name: "Stream", Value: o.ARN},
		{Name: "Sequence number", Value: o.Stream.Sequence},
	}}}}
}

// Position implements source.Kind. A record does not name its shard, so the stream result is the ARN of the table's stream.
func (Kind) Position(o message.Origin) (stream, sequence string) {
	return o.ARN, strings.TrimLeft(o.Stream.Sequence, "0")
}
