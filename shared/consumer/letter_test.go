package consumer_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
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
