package registry

import (
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/sqs"
	"github.com/siding-dlq/siding/shared/message"
)

// KindOfOrigin returns the kind that describes o. An unknown source is treated
// as SQS, so that a letter from a newer release can still be shown and replayed.
func KindOfOrigin(o message.Origin) source.Kind {
	if kind, ok := KindOf(o.Source); ok {
		return kind
	}
	return sqs.Kind{}
}
