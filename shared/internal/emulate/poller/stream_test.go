package poller_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/internal/emulate/shards"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// shardRig is a Kinesis stream of one shard, whose records are single letters.
type shardRig struct {
	*shards.Stream
	poller poller.Stream
	now    time.Time
	// batches has the letters of each batch, and failures each object that reached the destination.
	batches, failures []string
}

func newShardRig(t *testing.T, letters string, respond func(batch string, sequenceOf map[string]string) (string, error)) *shardRig {
	r := &shardRig{now: time.Unix(1798675200, 0)}
	now := func() time.Time { return r.now }
	r.Stream = shards.New(message.Kinesis, 1, now)
	r.put(letters)
	r.poller = poller.Stream{
		Stream: settings.Stream{Source: message.Kinesis, MaxAge: time.Hour}, Shards: r.Stream, Checkpoints: new(poller.Checkpoints), Now: now,
		Destination: func(_ context.Context, _ string, object []byte) error {
			r.failures = append(r.failures, string(object))
			return nil
		},
		Invoke: func(_ context.Context, payload []byte) ([]byte, error) {
			var event events.KinesisEvent
			require.NoError(t, json.Unmarshal(payload, &event))
			batch, sequenceOf := "", map[string]string{}
			for _, record := range event.Records {
				batch += string(record.Kinesis.Data)
				sequenceOf[string(record.Kinesis.Data)] = record.Kinesis.SequenceNumber
			}
			r.batches = append(r.batches, batch)
			response, err := respond(batch, sequenceOf)
			return []byte(response), err
		},
	}
	return r
}

func (r *shardRig) put(letters string) {
	for _, letter := range letters {
		r.Put("key", []byte{byte(letter)})
	}
}

func (r *shardRig) steps(t *testing.T, n int) []string {
	for range n {
		_, _ = r.poller.Step(t.Context()) // the batches show what failed
	}
	return r.batches
}

func TestAShardIsSentAgainFromTheLowestReportedRecord(t *testing.T) {
	r := newShardRig(t, "abcd", func(batch string, sequenceOf map[string]string) (string, error) {
		if batch != "abcd" {
			return "", nil
		}
		return fmt.Sprintf(`{"batchItemFailures":[{"itemIdentifier":%q},{"itemIdentifier":%q}]}`, sequenceOf["d"], sequenceOf["b"]), nil
	})
	assert.Equal(t, []string{"abcd", "bcd"}, r.steps(t, 3))
}

func TestAFailedBatchIsHalvedAndGivenUpOnlyForItsAge(t *testing.T) {
	r := newShardRig(t, "abc", func(batch string, _ map[string]string) (string, error) {
		if strings.Contains(batch, "c") {
			return "", errors.New("crashed")
		}
		return "", nil
	})
	assert.Equal(t, []string{"abc", "a", "bc", "b", "c", "c"}, r.steps(t, 6))

	require.NoError(t, r.Split(r.Open()[0], nil))
	r.now, r.batches = r.now.Add(time.Hour), nil
	r.put("d")
	assert.Equal(t, []string{"c", "c", "c"}, r.steps(t, 3), "a child waits for its parent")
	assert.Empty(t, r.failures)

	r.now, r.batches = r.now.Add(time.Second), nil
	assert.Equal(t, []string{"d"}, r.steps(t, 3))
	require.Len(t, r.failures, 1)
	assert.Contains(t, r.failures[0], `"condition":"RecordAgeExceeded"`)
	assert.Contains(t, r.failures[0], `\"data\":\"Yw==\"`)
}

func TestARecordThatFitsInNoEventGoesToTheDestination(t *testing.T) {
	r := newShardRig(t, "a", func(string, map[string]string) (string, error) { return "", nil })
	r.Put("key", make([]byte, poller.MaxEventBytes*3/4))
	r.put("b")
	assert.Equal(t, []string{"a", "b"}, r.steps(t, 4))
	assert.Len(t, r.failures, 1)
}
