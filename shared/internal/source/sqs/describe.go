package sqs

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/message"
)

// Describe implements source.Kind.
func (Kind) Describe(o message.Origin) source.Description {
	facts, system := []source.Fact{{Name: "Queue", Value: o.ARN}}, o.SQS.All()
	for _, name := range slices.Sorted(maps.Keys(system)) {
		facts = append(facts, systemFact(name, system[name]))
	}
	return source.Description{Sections: []source.Section{{Title: "From SQS", Facts: facts}}}
}

// systemFact gives one of SQS's system attributes a readable name.
func systemFact(name, value string) source.Fact {
	switch name {
	case "SentTimestamp", "MessageGroupId", "AWSTraceHeader":
		return source.Fact{} // already shown as the letter's time, key and trace
	case "ApproximateReceiveCount":
		return source.Fact{Name: "Receives", Value: value}
	case "ApproximateFirstReceiveTimestamp":
		if milliseconds, err := strconv.ParseInt(value, 10, 64); err == nil {
			return source.Fact{Name: "First received", At: time.UnixMilli(milliseconds)}
		}
	}
	return source.Fact{Name: strings.TrimPrefix(name, "Message"), Value: value}
}

// Position implements source.Kind. Only a FIFO queue numbers its messages.
func (Kind) Position(o message.Origin) (stream, sequence string) {
	if sequence = o.SQS.Get("SequenceNumber"); sequence != "" {
		stream = o.ARN
	}
	return stream, sequence
}
