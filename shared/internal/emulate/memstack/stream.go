package memstack

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/internal/emulate/shards"
	"github.com/siding-dlq/siding/shared/internal/source/kinesis"
	"github.com/siding-dlq/siding/shared/message"
)

var streamARNs = map[message.Source]string{
	message.Kinesis:  "arn:aws:kinesis:us-east-1:000000000000:stream/rig",
	message.DynamoDB: "arn:aws:dynamodb:us-east-1:000000000000:table/rig/stream/2026-12-01T00:00:00.000",
}

// Stream is a Kinesis or DynamoDB stream in memory, with one mapping's checkpoints. For DynamoDB, the body
// of a published message is a dynamo.Change, as JSON.
type Stream struct {
	*shards.Stream
	poller poller.Stream
}

func openStream(c *Consumer) broker {
	source := c.plan.Stream
	if source == nil {
		return nil
	}
	s := &Stream{Stream: shards.New(source.Source, source.Shards, c.Now)}
	s.poller = poller.Stream{
		Stream: source.Stream, Shards: s.Stream, Checkpoints: new(poller.Checkpoints), Start: source.Start, Mapping: poller.Mapping(source.Mapping), Now: c.Now,
		UUID: c.plan.Name, FunctionARN: c.functionARN(),
		Destination: c.saveFailure,
	}
	s.poller.ARN, c.Stream = streamARNs[source.Source], s
	return s
}

func (s *Stream) publish(m message.Message, _ time.Time) (id string, _ error) {
	if len(m.Attributes) > 0 || m.Tombstone {
		return "", errors.New("a record of Kinesis or DynamoDB has no attributes, and is never a tombstone")
	}
	if s.poller.Source == message.Kinesis {
		return kinesis.ID(s.poller.ARN, s.Put(m.Key, []byte(m.Body))), nil
	}
	var change dynamo.Change
	if json.Unmarshal([]byte(m.Body), &change) != nil || change.Keys == nil {
		return "", errors.New("a consumer of a DynamoDB stream takes a Change, and not a Body")
	}
	return poller.ChangeID(s.PutChange(change).Sequence), nil
}

func (s *Stream) backlog() int { return s.Backlog(s.poller.Checkpoints) }

func (s *Stream) newPoller(f Function) Poller {
	p := s.poller
	p.Invoke = f
	return &p
}
