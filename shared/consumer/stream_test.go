package consumer_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/registry"
	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// shards is a kind of stream whose keys move between shards, whose positions have 56 digits, and
// whose response is the position from which to send everything again. An event is a JSON list of
// "SHARD POSITION BODY", and a body's first letter is its key.
type shards struct{ source.Kind }

func (shards) New(_ settings.Consumer, deps source.Deps) engine.Source {
	return stream.New("shards", stream.Config{
		Ordered:  true,
		Position: func(o message.Origin) (string, string) { return "all", o.Kafka.Extra },
		Parse: func(payload []byte) (records []*stream.Record, err error) {
			var lines []string
			err = json.Unmarshal(payload, &lines)
			for _, line := range lines {
				field := strings.Fields(line)
				r := &stream.Record{Partition: field[0], LockScope: "all"}
				r.Message = message.Message{ID: field[2], Key: field[2][:1], Body: field[2]}
				r.Message.Origin.Kafka.Extra = longPosition(field[1])
				records = append(records, r)
			}
			return records, err
		},
		Respond: func(resend []*stream.Record) ([]byte, bool) {
			if len(resend) == 0 {
				return nil, true
			}
			return []byte(resend[0].Message.Origin.Kafka.Extra), true
		},
	}, deps)
}

func longPosition(digit string) string { return "0" + strings.Repeat("9", 54) + digit }

// shardedWorld returns a consumer of shards, and a function that delivers an event and returns the response.
func shardedWorld(t *testing.T, fails string) (*world, func(lines ...string) string) {
	kinds := registry.Kinds
	t.Cleanup(func() { registry.Kinds = kinds })
	registry.Kinds = append([]source.Kind{shards{kinds[0]}}, kinds...)
	w := newWorld(t, kafka("")+", retry: {attempts: 2}", failing(errBoom, fails))
	return w, func(lines ...string) string {
		payload, err := json.Marshal(lines)
		require.NoError(t, err)
		response, err := w.Invoke(t.Context(), payload)
		require.NoError(t, err)
		return string(response)
	}
}

func TestAKeyStaysLockedWhenItMovesToAnotherShard(t *testing.T) {
	w, deliver := shardedWorld(t, "A1")
	assert.Empty(t, deliver("parent 1 A1"))
	assert.Empty(t, deliver("child 2 A2", "child 3 B1"))
	assert.Equal(t, []string{"A1", "B1"}, w.order(""))
	assert.Contains(t, w.Rows(ledger.KeyLocksInfix)[0].Data, fmt.Sprintf(`"offset":%s`, longPosition("2")[1:]))
	w.drain()
	assert.Equal(t, []string{"A1", "A1", "A2"}, w.order("A"))
	w.requireKafkaDrained()
}

func TestResendingFromAPositionRepeatsOnlyWhatWasNotDiverted(t *testing.T) {
	w, deliver := shardedWorld(t, "A1")
	w.outage(time.Second, toRetry)
	resent := []string{"s 2 B1", "s 2 A1", "s 2 C1", "s 3 A2", "s 4 B2"}
	assert.Equal(t, longPosition("2"), deliver(append([]string{"s 1 D1"}, resent...)...))
	w.Advance(2 * time.Second)
	assert.Empty(t, deliver(resent...))
	w.drain()
	w.requireHandled("A2", "B1", "B2", "C1", "D1")
	assert.Equal(t, []string{"B1", "B2"}, w.order("B"))
	assert.Equal(t, []string{"C1"}, w.order("C"))
	assert.Equal(t, "A1", w.onlyLetter().Message.Body)
	w.requireKafkaDrained()
}

// Lambda halves a batch that fails, and the halves can reach different processes.
func TestAKeysLastRecordRunsLastAfterItsBatchIsSplit(t *testing.T) {
	w, deliver := shardedWorld(t, "B1")
	w.outage(time.Second, toRetry)
	assert.Equal(t, longPosition("1"), deliver("s 1 B1", "s 2 A1", "s 3 A2"))
	w.Advance(2 * time.Second)
	_, err := w.NewSandbox().Invoke(t.Context(), []byte(`["s 1 B1", "s 2 A1"]`))
	require.NoError(t, err)
	assert.Empty(t, deliver("s 3 A2"))
	assert.Equal(t, []string{"A1", "A2", "A1", "A2"}, w.order("A"))
}

func TestBatchesThatNameNoShardDoNotSuspectEachOther(t *testing.T) {
	event := func(id string) []byte {
		return fmt.Appendf(nil, `{"Records":[{"eventID":%q,"eventSource":"aws:dynamodb",`+
			`"dynamodb":{"SequenceNumber":"1","ApproximateCreationDateTime":1,"Keys":{"id":{"S":%[1]q}}}}]}`, id)
	}
	var w *world
	w = newWorld(t, "dynamodb: {stream: 'arn:aws:dynamodb:us-east-1:111122223333:table/orders/stream/2026-12-01T00:00:00.000'}",
		func(_ context.Context, m consumer.Message[[]byte]) (err error) {
			if m.ID == "first" { // while its marker is set
				_, err = w.NewSandbox().Invoke(t.Context(), event("second"))
			}
			return err
		})
	_, err := w.Invoke(t.Context(), event("first"))
	require.NoError(t, err)
	assert.Len(t, w.runs, 2)
}
