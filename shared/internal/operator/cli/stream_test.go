package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/source/dynamodb"
	"github.com/siding-dlq/siding/shared/internal/source/kinesis"
	"github.com/siding-dlq/siding/shared/internal/source/sharded"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestStatusAndPauseOnAStream(t *testing.T) {
	t.Parallel()
	const stream = "table/users/stream/2026-12-01T00:00:00.000"
	s := plantScripted(t, "changes", &settings.KafkaTopic{Topic: stream})
	s.fillRetryQueue(2)
	s.consumer.Kafka, s.consumer.Queues.Retry.FIFO = nil, true
	s.consumer.Stream = &settings.Stream{Source: message.DynamoDB, ARN: "arn:aws:dynamodb:us-east-1:000000000000:" + stream, MaxAge: 18 * time.Hour, Retention: 24 * time.Hour}
	s.source.Topics, s.source.EventSourceArn = nil, s.consumer.Stream.ARN
	s.parameter(settings.ConsumerParameter(s.name, s.name), s.consumer)
	require.NoError(t, s.ledger().Raise(t.Context(), sharded.LockScope, ledger.HashKey("k"), ledger.LockedKey{Ticket: 100, FirstTally: 100, LastTally: 116}))

	status := jsonLines[ops.ConsumerStatus](t, s.run("status", "--json").done(t))[0]
	assert.Equal(t, 18, status.Retrying, "each record of a packed envelope counts")
	assert.Contains(t, status.BacklogUnknown, "iterator age")
	require.Len(t, status.Mappings, 2)
	assert.Equal(t, stream, status.Mappings[1].Source)

	text := s.run("pause", s.name).done(t)
	assert.Regexp(t, "retention is 1d.*over 18h old", text)
	assert.NotContains(t, text, "broker")
}

func TestLettersOfKinesisAndDynamoDB(t *testing.T) {
	t.Parallel()
	changes, err := dynamodb.Kind{}.Messages([]byte(`{"Records":[{"eventSource":"aws:dynamodb","eventID":"c4ca4238","eventName":"MODIFY",
		"eventSourceARN":"arn:aws:dynamodb:us-east-1:000000000000:table/users/stream/2026","dynamodb":{"Keys":{"id":{"N":"7"}},
		"NewImage":{"plan":{"S":"专业"},"owner":{"S":"quill"}},"SequenceNumber":"111","ApproximateCreationDateTime":1790000000}}]}`))
	require.NoError(t, err)
	change := changes[0]
	click := message.Message{Key: "k", Body: `{"plan":"专业","owner":"quill"}`, Origin: message.Origin{
		Source: message.Kinesis, ARN: "arn:aws:kinesis:us-east-1:000000000000:stream/clicks", SentAt: time.UnixMilli(1790000000987).UTC(),
		Stream: message.StreamOrigin{Shard: "shardId-000000000006", Sequence: "49590338271490256608559692538361571095921575989136588898", Part: 1},
	}}
	click.ID = kinesis.ID(click.Origin.ARN, click.Origin.Stream)
	s := plantScripted(t, "stream-letters", nil)
	for _, m := range []message.Message{change, click} {
		s.archive(letter.New(s.name, m, letter.Rejected, letter.NewFailure("boom", "", ""), time.Now()))
	}
	run := func(command string) string { return s.run(strings.Fields(command)...).done(t) }

	assert.Regexp(t, `(?s)Source +dynamodb.*table/users.*Sequence number +111`, run("show "+change.ID))
	assert.Regexp(t, `(?s)Source +kinesis.*shardId-000000000006.*6588898.*Part of aggregate +1`, run("show "+click.ID))
	for field, value := range map[string]string{"plan": `"专业"`, "new.plan": `"专业"`, "kind": `"MODIFY"`, "keys.id": "7", "dynamodb.NewImage.plan.S": `"专业"`} {
		assert.Regexp(t, "\n"+value+" +1 ", run("groups --by "+field))
	}
	assert.Equal(t, 2, strings.Count(run("export --format csv"), "专业"))
	for _, l := range jsonLines[ops.Letter](t, run("export")) {
		assert.Contains(t, []message.Message{change, click}, l.Message)
	}
	exported := func() []message.Message {
		changes, err := dynamodb.Kind{}.Messages([]byte(run("export " + change.ID)))
		require.NoError(t, err)
		clicks, err := kinesis.Kind{}.Messages([]byte(run("export " + click.ID)))
		require.NoError(t, err)
		return append(changes, clicks...)
	}
	assert.Equal(t, []message.Message{change, click}, exported())

	s.consumer.Mask = settings.Mask{Fields: []string{"owner"}}
	s.parameter(settings.ConsumerParameter(s.name, s.name), s.consumer)
	for _, m := range exported() {
		assert.Contains(t, m.Body, "专业")
		assert.NotContains(t, m.Body+run("show "+m.ID)+run("groups --by dynamodb.NewImage.owner.S"), "quill")
	}
	for field, value := range map[string]string{
		"eventName": `"MODIFY"`, "dynamodb.SequenceNumber": `"111"`, "dynamodb.NewImage.plan.S": `"专业"`,
		"new.owner": `"\[masked\]"`, "dynamodb.NewImage.owner.S": `"\[masked\]"`,
	} {
		assert.Regexp(t, "\n"+value+" +1 ", run("groups --by "+field))
	}
	assert.Contains(t, run("ls --column eventName"), "MODIFY")
	assert.NotContains(t, run("groups --by dynamodb"), "quill")
	s.consumer.Mask = settings.Mask{Fields: []string{"eventName", "dynamodb.SequenceNumber"}}
	s.parameter(settings.ConsumerParameter(s.name, s.name), s.consumer)
	assert.NotContains(t, run("groups --by eventName"), "MODIFY")
	assert.Contains(t, run("groups --by dynamodb.SequenceNumber"), "[masked]")

	tenth := click
	tenth.ID += "0"
	s.archive(letter.New(s.name, tenth, letter.Rejected, letter.NewFailure("boom", "", ""), time.Now()))
	assert.NotContains(t, run("show "+click.ID), tenth.ID, "a whole id is not taken for the start of a longer one")
}
