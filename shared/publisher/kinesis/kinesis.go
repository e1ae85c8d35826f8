// Package kinesis is the publisher's driver for Kinesis consumers. It is a separate package so that only a
// program that needs a Kinesis client links one.
package kinesis

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	source "github.com/siding-dlq/siding/shared/internal/source/kinesis"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/settings"
)

// The limits of PutRecords, on a stream that has not opted in to larger records.
const (
	maxKeyCharacters = 256
	maxRecordBytes   = 1 << 20
	maxCallRecords   = 500
	maxCallBytes     = 5 << 20
)

// A record that a busy shard refuses is sent up to tries times. The wait starts at firstWait and doubles.
const (
	tries     = 6
	firstWait = 100 * time.Millisecond
)

// Driver is a [publisher.Driver]. It writes to the consumer's stream, so every reader of the stream gets
// the messages. A message with no key gets a random one.
func Driver(cfg aws.Config, t settings.Target) publisher.Sender {
	if t.Source() != message.Kinesis {
		return nil
	}
	arn := settings.KinesisStreamOf(t.Stream.ARN)
	return sender{kinesis.NewFromConfig(cfg), arn, path.Base(arn)}
}

type sender struct {
	client    *kinesis.Client
	arn, name string
}

func (sender) Close() {}

func (sender) Check(m publisher.Outgoing) error {
	switch {
	case len(m.Attributes) > 0:
		return errors.New("a Kinesis record has no attributes, so it takes no delay or time to live either")
	case !utf8.ValidString(m.Key) || utf8.RuneCountInString(m.Key) > maxKeyCharacters:
		return fmt.Errorf("a Kinesis key must be text of at most %d characters", maxKeyCharacters)
	case len(m.Body)+len(keyOf(m)) > maxRecordBytes:
		return fmt.Errorf("%w: a Kinesis record with its key is at most %d bytes", publisher.ErrTooLarge, maxRecordBytes)
	default:
		return nil
	}
}

// keyOf returns m's key, or a random one if it has none.
func keyOf(m publisher.Outgoing) string {
	if m.Key == "" {
		return rand.Text()
	}
	return m.Key
}

// line is the queue of one key's unsent messages, given as their positions in the batch.
type line struct {
	key      string
	waiting  []int
	refusals int
}

// Send puts at most one message of each key in a call, because PutRecords keeps no order among its records.
func (s sender) Send(ctx context.Context, messages []publisher.Outgoing) []publisher.Result {
	results, lines := publisher.Failed(len(messages), publisher.ErrNotSent), linesOf(messages)
	for len(lines) > 0 {
		entries := nextCall(lines, messages)
		called := lines[:len(entries)]
		out, err := s.client.PutRecords(ctx, &kinesis.PutRecordsInput{StreamName: &s.name, Records: entries})
		if err == nil && len(out.Records) != len(entries) {
			err = errors.New("its answer does not list every record")
		}
		if err != nil {
			for _, l := range called {
				results[l.waiting[0]].Err = fmt.Errorf("stream %s did not confirm it: %w", s.name, err)
			}
			break
		}
		var wait time.Duration
		lines = lines[len(entries):]
		for i, l := range called {
			if results[l.waiting[0]] = s.resultOf(out.Records[i]); out.Records[i].ErrorCode == nil {
				l.waiting, l.refusals = l.waiting[1:], 0
			} else if l.refusals++; l.refusals < tries {
				wait = max(wait, firstWait<<(l.refusals-1))
			}
			if len(l.waiting) > 0 && l.refusals < tries {
				lines = append(lines, l)
			}
		}
		select {
		case <-ctx.Done():
			return results
		case <-time.After(wait):
		}
	}
	return results
}

func linesOf(messages []publisher.Outgoing) (lines []*line) {
	byKey := map[string]*line{}
	for i, m := range messages {
		key := keyOf(m)
		if byKey[key] == nil {
			byKey[key] = &line{key: key}
			lines = append(lines, byKey[key])
		}
		byKey[key].waiting = append(byKey[key].waiting, i)
	}
	return lines
}

// nextCall returns the entries of one PutRecords call: the first message of each line, until the call is full.
func nextCall(lines []*line, messages []publisher.Outgoing) (entries []types.PutRecordsRequestEntry) {
	size := 0
	for _, l := range lines[:min(len(lines), maxCallRecords)] {
		body := messages[l.waiting[0]].Body
		if size += len(body) + len(l.key); size > maxCallBytes {
			break
		}
		entries = append(entries, types.PutRecordsRequestEntry{PartitionKey: &l.key, Data: []byte(body)})
	}
	return entries
}

func (s sender) resultOf(r types.PutRecordsResultEntry) publisher.Result {
	if r.ErrorCode != nil {
		return publisher.Result{Err: fmt.Errorf("stream %s refused it: %s: %s", s.name, *r.ErrorCode, aws.ToString(r.ErrorMessage))}
	}
	return publisher.Result{ID: source.ID(s.arn, message.StreamOrigin{Shard: aws.ToString(r.ShardId), Sequence: aws.ToString(r.SequenceNumber)})}
}
