package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/source/sharded"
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
