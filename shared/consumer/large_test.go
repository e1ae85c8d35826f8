//go:build !race

// These tests send bodies and errors of a megabyte or so. The race detector would check each
// byte at every step, which takes minutes, so scripts/test runs them without it.

package consumer_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestMessagesAreArchivedAsDelivered(t *testing.T) {
	bodies := map[string]string{
		"text":       "\ufeff {\"a\": \"<\u2028>\"}\r\n\r\n",
		"over 1 MiB": strings.Repeat(`"`, 1<<20-200), // each quote takes two bytes in JSON
	}
	for name, body := range bodies {
		sent := awkwardMessage(body)
		t.Run(name+" by a letter", func(t *testing.T) {
			w := newWorld(t, fifo, func(_ context.Context, m raw) error {
				clear(m.Body)
				clear(m.Attributes)
				return errBoom
			})
			w.sendMessage(sent)
			w.drain()
			assertSameMessage(t, sent, w.onlyLetter().Message)
			assert.NotEmpty(t, w.onlyLetter().Message.Origin.SQS.Get("SequenceNumber"))
		})
		t.Run(name+" by way of the retry queue", func(t *testing.T) {
			w := newWorld(t, "", func(_ context.Context, m raw) error {
				assertSameMessage(t, sent, message.Message{Body: m.Raw, Key: m.Key, Attributes: m.Attributes, TraceHeader: m.TraceHeader})
				return consumer.RetryAfter(time.Hour, errBoom)
			})
			id := w.sendMessage(sent)
			w.drain()
			assertSameMessage(t, sent, w.onlyLetter().Message)
			assert.Equal(t, id, w.onlyLetter().ID)
			assert.Equal(t, len(body) > 1000, len(w.Bucket.Objects(settings.SpillsPrefixOf("c"))) > 0)
		})
		t.Run(name+" by the redrive policy", func(t *testing.T) {
			w := newWorld(t, "retry: {max_outage: 0s}", rejecting)
			id := w.sendMessage(sent)
			require.NoError(t, w.Drain(t.Context(), w.throttled(), w.DLQPoller()))
			l := w.onlyLetter()
			assertSameMessage(t, sent, l.Message)
			assert.Equal(t, id, l.ID)
			assert.Equal(t, letter.Redriven, l.Reason)
			assert.Equal(t, w.Settings.Queues.Source.ARN, l.Message.Origin.ARN)
		})
	}
}

func TestNoErrorTextDefeatsTheLetter(t *testing.T) {
	for _, text := range []string{strings.Repeat("世", 700_000), strings.Repeat("\x00", 2<<20), "\xff\ufffe\uffff\x1b"} {
		w := newWorld(t, "retry: {attempts: 30, backoff: {fixed: 1s}}", failing(errors.New(text), "bad"))
		w.send("bad")
		w.drain()
		l := w.onlyLetter()
		assert.Equal(t, letter.Exhausted, l.Reason)
		assert.True(t, utf8.ValidString(l.Error))
		assert.LessOrEqual(t, len(l.Error), 4096)
		assert.Equal(t, len(text) > 4096, strings.Contains(l.Error, " bytes]"))
		assert.Equal(t, []int{1, 12, 30}, []int{l.History[0].Attempt, l.History[1].Attempt, l.History[19].Attempt})
	}
}

func TestArchiverAcknowledgesOnlyWhatIsStored(t *testing.T) {
	w := newWorld(t, "", rejecting)
	w.outage(time.Hour, func(c memstack.Call) bool { return c.Service == memstack.S3 })
	w.send(append(ten(), strings.Repeat(`"`, 1<<19))...)
	require.NoError(t, w.RunFor(t.Context(), 30*time.Minute))
	assert.Empty(t, w.letters())
	assert.Positive(t, w.metric("ArchiveFailed"))
	w.drain()
	assert.Len(t, w.letters(), 11)
	assert.LessOrEqual(t, len(w.Bucket.Objects(settings.LettersPrefix)), 4, "many letters an object")
}

func TestLostSpillStillLeavesALetter(t *testing.T) {
	w := newWorld(t, "", rejecting)
	ids := w.send(strings.Repeat(`"`, 1<<19))
	w.step()
	for key := range w.Bucket.Objects(settings.SpillsPrefix) {
		w.Bucket.Remove(key)
	}
	w.drain()
	assert.Equal(t, ids[0], w.onlyLetter().ID)
	assert.Contains(t, w.onlyLetter().MessageLost, "spills/c/")
}

// stolen returns a real parcel of Siding's, spill pointer and all, as a user might copy it.
func stolen(t *testing.T, kind string, err error) message.Message {
	t.Helper()
	w := newWorld(t, "", func(context.Context, raw) error { return err })
	w.send(strings.Repeat(`"`, 1<<19))
	w.step()
	for _, call := range w.Calls() {
		if call.Action == "SendMessageBatch" {
			require.Contains(t, call.Entries[0].Body, `"spill"`)
			return message.Message{Body: call.Entries[0].Body, Key: "k", Attributes: message.Attributes{{Name: "siding", Type: "String", Value: kind}}}
		}
	}
	panic("nothing was sent")
}

func TestLookalikeIsAnOrdinaryBody(t *testing.T) {
	for _, sent := range []message.Message{
		stolen(t, "letter", consumer.Permanent(errBoom)),
		stolen(t, "envelope", consumer.RetryAfter(time.Hour, errBoom)),
	} {
		for _, source := range []string{"", fifo} {
			for _, redriven := range []bool{false, true} {
				w := newWorld(t, source, rejecting)
				id := w.sendMessage(sent)
				first := w.SourcePoller()
				if redriven {
					first = w.throttled()
				}
				require.NoError(t, w.Drain(t.Context(), first, w.DLQPoller()))
				assert.Equal(t, id, w.onlyLetter().ID)
				assertSameMessage(t, sent, w.onlyLetter().Message)
				assert.False(t, slices.ContainsFunc(w.Calls(), func(c memstack.Call) bool { return c.Service == memstack.S3 && c.Action == "Get" }), "no pointer is followed")
			}
		}
	}
}

func TestARecordTooBigForSQSSpillsAndIsArchivedWhole(t *testing.T) {
	body := "A" + strings.Repeat("\x00\xff", 1<<20)
	w := newWorld(t, kafka(""), failing(errBoom, body))
	w.send(body)
	w.drain()
	assert.Len(t, w.Bucket.Objects(settings.SpillsPrefix), 1)
	assert.True(t, w.onlyLetter().Message.Body == body)
	assert.Equal(t, []int{1, 2, 3}, w.attempts(body))
}

func TestOneFailedHandOffDoesNotMultiplyTheRest(t *testing.T) {
	big := "B" + strings.Repeat("\x00", 1<<20)
	w := newWorld(t, kafka(""), failing(errBoom, "A1", big))
	w.outage(20*time.Second, func(c memstack.Call) bool { return c.Service == memstack.S3 })
	w.send("A1", "A2", big, "B2", "C1")
	w.drain()
	assert.Equal(t, []string{"A1", "A1", "A1", "A2"}, w.order("A"))
	assert.Equal(t, []string{"C1"}, w.order("C"))
	b := w.order("B")
	assert.Equal(t, len(b)-1, slices.Index(b, "B2"), "it was not sent ahead of the one that could not spill")
	assert.Len(t, w.letters(), 2)
	w.requireKafkaDrained()
}

func TestALostSpillIsALetterAtOnceAndFreesItsKey(t *testing.T) {
	big := "A" + strings.Repeat("\x00", 1<<20)
	w := newWorld(t, kafka(""), failing(errBoom, big))
	start := w.Now()
	ids := w.send(big, "A2")
	_, err := w.stepStream()
	require.NoError(t, err)
	for key := range w.Bucket.Objects(settings.SpillsPrefix) {
		w.Bucket.Remove(key)
	}
	w.drain()

	l := w.onlyLetter()
	assert.Equal(t, ids[0], l.ID)
	assert.Contains(t, l.MessageLost, "spills/c/")
	w.requireHandled("A2")
	assert.WithinDuration(t, start, w.runsOf("A2")[0].at, 5*time.Second)
	assert.Empty(t, w.Rows(ledger.KeyLocksInfix))
}

func TestALostSpillBlocksItsKeyUnderStrictOrder(t *testing.T) {
	big := "A" + strings.Repeat("\x00", 1<<20)
	w := &strictWorld{world: newWorld(t, kafka("")+", strict_order: true", failing(errBoom, big))}
	w.send(big, "A2", "A3")
	_, err := w.stepStream()
	require.NoError(t, err)
	for key := range w.Bucket.Objects(settings.SpillsPrefix) {
		w.Bucket.Remove(key)
	}
	w.drain()
	require.NotEmpty(t, w.onlyLetter().MessageLost)
	assert.Empty(t, w.runsOf("A2"))
	w.discard("")
	w.drain()
	w.requireHandled("A2", "A3")
}

func TestAMessageWhoseSpillIsLostNeverRunsAfterItWasParked(t *testing.T) {
	big := "A" + strings.Repeat("\x00", 1<<20)
	w := &strictWorld{world: newWorld(t, kafka("")+", strict_order: true", failing(errBoom, "A1"))}
	w.send("A1", big, "A3")
	_, err := w.stepStream()
	require.NoError(t, err)
	for key := range w.Bucket.Objects(settings.SpillsPrefix) {
		w.Bucket.Remove(key)
	}
	w.drain()
	w.discard("A1")
	w.drain()
	assert.Empty(t, w.runsOf(""))
	assert.NotEmpty(t, w.letterOf("").MessageLost)
}
