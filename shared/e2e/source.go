package e2e

import (
	"context"
	"errors"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Source describes a consumer's source to the suite. It talks to the broker directly, as any
// producer would, and does not use Siding's publisher.
type Source struct {
	Kind message.Source
	// Ordered is true if messages with the same key keep their order. The suite gives messages keys only if it is true.
	Ordered bool
	// Attributes are the most unusual attributes that the source can carry, written as they must appear in a letter.
	Attributes message.Attributes
	// Publish sends each message's body, key and attributes, in order, and
	// returns the IDs that the consumer will see.
	Publish func(ctx context.Context, messages []message.Message) (ids []string, err error)
	// Backlog counts the unacknowledged messages, including those in flight.
	Backlog func(ctx context.Context) (int, error)
}

// tenAttributes has as many attributes as SQS allows, so Siding has no room to add its own.
var tenAttributes = message.Attributes{
	{Name: "Upper", Type: "String", Value: "sorts first"},
	{Name: "binary", Type: "Binary", Value: "\x00\xff\xe9\n"},
	{Name: "binary-text", Type: "Binary", Value: "happens to be text"},
	{Name: "binary.png", Type: "Binary.png", Value: "\x89PNG"},
	{Name: "number", Type: "Number", Value: "9007199254740993"},
	{Name: "number.float", Type: "Number.float", Value: "-1.5"},
	{Name: "string", Type: "String", Value: "<a href=\"x\">é\t😀</a>"},
	{Name: "string-base64", Type: "String", Value: "AAAA"},
	{Name: "string.json", Type: "String.json", Value: `{"a":null}`},
	{Name: "z_last", Type: "String", Value: " "},
}

func sqsSource(client sqsio.Client, queue settings.Queue) Source {
	return Source{
		Kind: message.SQS, Ordered: queue.FIFO, Attributes: tenAttributes,
		Publish: func(ctx context.Context, messages []message.Message) (ids []string, err error) {
			outgoing := make([]sqsio.Outgoing, len(messages))
			for i, m := range messages {
				outgoing[i] = sqsio.OutgoingOf(m, queue.FIFO)
			}
			for _, sent := range client.Send(ctx, queue.URL, outgoing) {
				ids, err = append(ids, sent.ID), errors.Join(err, sent.Err)
			}
			return ids, err
		},
		Backlog: func(ctx context.Context) (int, error) { return depth(ctx, client, queue) },
	}
}

// depth counts all the messages in a queue.
func depth(ctx context.Context, client sqsio.Client, queue settings.Queue) (int, error) {
	d, err := client.Depth(ctx, queue.URL)
	return d.Total(), err
}
