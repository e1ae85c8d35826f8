package publisher

import (
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

func plain(n int) []Message { return slices.Repeat([]Message{{Body: "x"}}, n) }

func TestAFullQueueRefusesUntilThereIsRoom(t *testing.T) {
	w := newWorld(t, "max_length: 3")
	results := w.send(t, Message{Body: "1", Delay: time.Minute}, Message{Body: "2"}, Message{Body: "3"}, Message{Body: "4"})
	require.NoError(t, results[2].Err)
	var full *OverflowError
	require.ErrorAs(t, results[3].Err, &full)
	assert.Equal(t, OverflowError{Consumer: "c", MaxLength: 3}, *full)

	require.Len(t, w.receive(t, "c"), 2)
	require.ErrorAs(t, w.send(t, plain(1)...)[0].Err, &full)
	assert.Equal(t, 1, w.reads, "the depth is cached")

	w.advance(depthTTL)
	results = w.send(t, plain(3)...)
	require.NoError(t, results[1].Err)
	require.ErrorAs(t, results[2].Err, &full, "the delayed message still counts")
}

func TestOnePublisherNeverOvershoots(t *testing.T) {
	w := newWorld(t, "max_length: 50")
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			for range 10 {
				_, err := w.PublishBatch(t.Context(), "c", plain(3))
				assert.NoError(t, err)
				w.advance(depthTTL / 3)
			}
		})
	}
	senders.Wait()
	w.advance(depthTTL)
	w.send(t, plain(50)...)
	assert.Equal(t, 50, w.count("c"))
}

func TestPublishersOvershootOnlyByWhatTheirReadingsLack(t *testing.T) {
	w := newWorld(t, "max_length: 10")
	other := w.another()
	w.send(t, plain(1)...)
	_, err := other.PublishBatch(t.Context(), "c", plain(4))
	require.NoError(t, err)
	w.send(t, plain(100)...)
	assert.Equal(t, 10+4, w.count("c"))
}

func TestAFullLevelDoesNotStopAnother(t *testing.T) {
	w := newWorld(t, "max_length: 2, priorities: {urgent: 2, normal: 2}")
	w.send(t, Message{Body: "x"}, Message{Body: "x", Priority: "normal"}, Message{Body: "x"})
	require.NoError(t, w.send(t, Message{Body: "x", Priority: "urgent"})[0].Err)
	assert.Equal(t, 2, w.count("c"))
}

func TestNothingIsSentWhileTheDepthIsUnknown(t *testing.T) {
	w := newWorld(t, "max_length: 3")
	w.blind = true
	require.ErrorContains(t, w.send(t, plain(1)...)[0].Err, "depth of the queue of c is not known")
	assert.Zero(t, w.count("c"))
}

func TestOverflowBecomesALetter(t *testing.T) {
	for settings, suffix := range map[string]string{"": "", fifo: ".fifo"} {
		w := newWorld(t, "max_length: 1, on_overflow: dead-letter, "+settings)
		results := w.send(t, Message{Body: "fits", Key: "k"}, Message{Body: "<too many>", Key: "k", Attributes: map[string]string{"a": "b"}})
		assert.False(t, results[0].DeadLettered)
		require.True(t, results[1].DeadLettered)

		parcels := w.receive(t, "c-dlq"+suffix)
		require.Len(t, parcels, 1)
		l, err := handoff.Spills{Consumer: "c"}.OpenLetter(t.Context(), *parcels[0].Body)
		require.NoError(t, err)
		assert.Equal(t, letter.Overflow, l.Reason)
		assert.Equal(t, message.Message{
			ID: results[1].ID, Body: "<too many>", Key: "k", Attributes: message.Attributes{{Name: "a", Type: "String", Value: "b"}},
			Origin: message.Origin{Source: message.SQS, ARN: fakesqs.ARN(namePrefix + "c" + suffix), SentAt: w.time()},
		}, l.Message)
	}
}

func TestAnOverflowLetterThatIsTooBigForSQSSpills(t *testing.T) {
	w := newWorld(t, "max_length: 1, on_overflow: dead-letter")
	w.send(t, plain(1)...)
	big := Message{Body: strings.Repeat(`"`, MaxQueueBytes)}

	require.ErrorContains(t, w.send(t, big)[0].Err, "its letter failed", "S3 is down")
	assert.Zero(t, w.count("c-dlq"), "a letter points at nothing")

	w.bucket = bucket{}
	got := w.send(t, big)[0]
	require.NoError(t, got.Err)
	require.Len(t, w.bucket, 1)
	parcels := w.receive(t, "c-dlq")
	require.Len(t, parcels, 1)
	l, err := handoff.Spills{Store: w.bucket, Consumer: "c"}.OpenLetter(t.Context(), *parcels[0].Body)
	require.NoError(t, err)
	assert.Equal(t, got.ID, l.ID)
	assert.Equal(t, sha256.Sum256([]byte(big.Body)), sha256.Sum256([]byte(l.Message.Body)))
}

func TestAnOverflowLetterThatFailsIsAnError(t *testing.T) {
	w := newWorld(t, "max_length: 1, on_overflow: dead-letter")
	w.send(t, plain(1)...)
	w.server.SetHook(func(fakesqs.Call) fakesqs.Fault { return fakesqs.Fault{Fail: true} })
	got := w.send(t, plain(1)...)[0]
	require.ErrorContains(t, got.Err, "its letter failed")
	assert.Equal(t, Result{Err: got.Err}, got)
}
