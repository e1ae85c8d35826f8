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
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

func rejecting(context.Context, raw) error { return consumer.Permanent(errBoom) }

func awkwardMessage(body string) message.Message {
	return message.Message{
		Body:        body,
		Key:         "k",
		TraceHeader: "Root=1-6b35a500-0123456789abcdef01234567",
		Attributes: message.Attributes{
			{Name: "blob", Type: "Binary.png", Value: "\x00\xff\xfe"},
			{Name: "count", Type: "Number", Value: "9007199254740993"},
			{Name: "note", Type: "String", Value: "<é>\r\n"},
			{Name: "text-as-binary", Type: "Binary", Value: "plain"},
		},
	}
}

func assertSameMessage(t *testing.T, sent, got message.Message) {
	t.Helper()
	assert.True(t, sent.Body == got.Body, "the body changed")
	assert.Equal(t, sent.Key, got.Key)
	assert.Equal(t, sent.Attributes, got.Attributes)
	assert.Equal(t, sent.TraceHeader, got.TraceHeader)
}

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

func TestOneRefusedLetterKeepsOnlyItsMessage(t *testing.T) {
	w := newWorld(t, "", rejecting)
	w.Fault = func(c memstack.Call) fakesqs.Fault {
		if toDLQ(c) && len(c.Entries) == 3 {
			return fakesqs.Fault{FailEntries: []string{c.Entries[1].ID}}
		}
		return fakesqs.Fault{}
	}
	ids := w.send("a", "b", "c")
	assert.Equal(t, ids[1:2], w.step())
	w.drain()
	assert.Len(t, w.letters(), 3)
	assert.Equal(t, []int{1}, w.attempts("b"), "the verdict stands without another run")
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

func TestRedrivenEnvelopeIsArchivedAsItsMessage(t *testing.T) {
	w := newWorld(t, "", failing(consumer.RetryAfter(time.Hour, errBoom), "bad"))
	ids := w.send("bad")
	w.step()
	broken := w.RetryPoller()
	broken.Invoke = w.throttled().Invoke
	require.NoError(t, w.Drain(t.Context(), broken, w.DLQPoller()))
	l := w.onlyLetter()
	assert.Equal(t, []any{ids[0], "bad", letter.Redriven, 1}, []any{l.ID, l.Message.Body, l.Reason, l.Attempts})
	assert.Contains(t, l.Error, "its last error: boom")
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

func TestStrayMessagesAreArchivedAndNeverRun(t *testing.T) {
	marked := func(kind, body string) message.Message {
		return message.Message{Body: body, Attributes: message.Attributes{{Name: "siding", Type: "String", Value: kind}}}
	}
	for _, sent := range []message.Message{
		{Body: "hello"},
		marked("letter", "{}"),
		marked("envelope", `{"version":1,"message":{"id":"x"},"spill":"../../letters/secret"}`),
	} {
		for _, reason := range []letter.Reason{letter.Redriven, letter.Malformed} {
			w := newWorld(t, "", rejecting)
			queue := w.Settings.Queues.DLQ
			if reason == letter.Malformed {
				queue = w.Settings.Queues.Retry
			}
			_, err := w.Send(queue, sent)
			require.NoError(t, err)
			w.drain()
			assert.Equal(t, reason, w.onlyLetter().Reason)
			assertSameMessage(t, sent, w.onlyLetter().Message)
			assert.Empty(t, w.order(""))
		}
	}
}

func TestLogsHaveTheTraceAndNotTheBody(t *testing.T) {
	w := newWorld(t, "", func(_ context.Context, m raw) error {
		m.Logger().Info("from the handler")
		return errors.New("Confidential: cannot take " + m.Raw)
	})
	sent := awkwardMessage(`{"name":"Confidential","card":4111111111111111}`)
	w.sendMessage(sent)
	w.drain()
	assert.NotContains(t, w.log.String(), "Confidential")
	assert.NotContains(t, w.log.String(), "4111111111111111")
	assert.Regexp(t, `"from the handler".*"trace_header":"`+sent.TraceHeader, w.log.String())
	assert.Regexp(t, `"message dead-lettered".*"trace_header":"`+sent.TraceHeader, w.log.String())
}

func TestUnsupportedEventFailsTheInvocation(t *testing.T) {
	w := newWorld(t, "", failing(nil))
	for payload, want := range map[string]string{
		`secret`:                                 "not a JSON object",
		`null`:                                   "no Records",
		`{"Records":[]}`:                         "no Records",
		`{"records":{"orders-0":[]}}`:            "list of SQS Records",
		`{"Records":[{"eventSource":"aws:s3"}]}`: `"aws:s3"`,
		`{"Records":[{"eventSource":"aws:sqs","body":"secret"}]}`: "no messageId",
	} {
		_, err := w.Invoke(t.Context(), []byte(payload))
		require.ErrorContains(t, err, "unsupported event", payload)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
	}
}
