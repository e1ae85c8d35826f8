package cli

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/brake"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

func (s *scripted) ledger() ledger.Ledger {
	stage, err := ops.Open(s.t.Context(), ops.Target{Stage: s.name})
	require.NoError(s.t, err)
	return ledger.Ledger{Table: ledger.DynamoDB{API: dynamodb.NewFromConfig(s.cfg), Name: stage.Table}, Consumer: s.name}
}

func (s *scripted) fillRetryQueue(messages int) {
	for range messages {
		_, err := sqs.NewFromConfig(s.cfg).SendMessage(s.t.Context(), &sqs.SendMessageInput{QueueUrl: &s.consumer.Queues.Retry.URL, MessageBody: new("x")})
		require.NoError(s.t, err)
	}
}

func TestHeldMessagesAreShownUntilResume(t *testing.T) {
	t.Parallel()
	s, now := plantScripted(t, "braked", nil), time.Now().UTC()
	s.fillRetryQueue(3)
	m := message.Message{ID: "m1", Body: "{}", Origin: message.Origin{Source: message.SQS}}
	s.archive(letter.New(s.name, m, letter.Exhausted, letter.NewFailure("boom", "", ""), noon))
	_, err := s.ledger().SaveBrake(t.Context(), ledger.Brake{Causes: map[string]ledger.Cause{
		"c1": {Text: "db\x1b[2J down", ID: "c1", Kind: "other", Began: now, LastFailed: now, BlocksUntil: now.Add(time.Hour), Held: map[string]time.Time{"m": now.Add(time.Hour)}, Until: now.Add(time.Hour)},
		"c2": {Text: "ran out", ID: "c2", Began: now.Add(-time.Hour), LastFailed: now},
	}})
	require.NoError(t, err)

	status := s.run("status").done(t)
	assert.Contains(t, status, "running, holding")
	for _, text := range []string{status, s.run("groups").stderr, s.run("ls", "--json").stderr} {
		assert.Contains(t, text, "braked is holding messages. About 3 waiting")
		assert.Contains(t, text, "Since "+timestamp(now))
		assert.Contains(t, text, `cause c1: db\u001b[2J down`)
		assert.Contains(t, text, "become letters at "+timestamp(now.Add(time.Hour)))
		assert.Regexp(t, `(?s)wait behind them.*RetryAfter.*siding resume braked --stage braked`, text)
		assert.NotContains(t, text, "ran out")
	}
	assert.Len(t, jsonLines[ops.Summary](t, s.run("ls", "--json").done(t)), 1)
	brake := jsonLines[ops.ConsumerStatus](t, s.run("status", "--json").done(t))[0].Brake
	assert.Equal(t, &ops.Brake{Waiting: 3, Outages: []ops.Outage{{Cause: "db\x1b[2J down", CauseID: "c1", AllCauses: true, Since: now, Until: now.Add(time.Hour), BlocksOthers: true}}}, brake)

	assert.NotContains(t, s.run("replay", "--all", "--dry-run").done(t), "refused")

	s.run("pause", s.name).done(t)
	assert.Contains(t, s.run("status").done(t), "paused, holding")
	assert.Contains(t, s.run("resume", s.name).done(t), "back by "+timestamp(now.Add(time.Hour)))
	for _, args := range [][]string{{"status"}, {"status", "--json"}, {"resume", s.name}, {"replay", "--all", "--dry-run"}} {
		assert.NotRegexp(t, `brake\b|holding|held`, s.run(args...).done(t))
	}
}

func TestStatusOfAHoldWithNothingWaitingAndAPastDeadline(t *testing.T) {
	t.Parallel()
	s, now := plantScripted(t, "overdue", nil), time.Now().UTC()
	_, err := s.ledger().SaveBrake(t.Context(), ledger.Brake{Causes: map[string]ledger.Cause{
		"c1": {Text: "db down", ID: "c1", Began: now.Add(-time.Hour), LastFailed: now, Held: map[string]time.Time{"m": now.Add(time.Hour)}, Until: now.Add(-time.Minute)},
	}})
	require.NoError(t, err)
	status := s.run("status").done(t)
	assert.Contains(t, status, "overdue was holding messages a moment ago, but SQS shows none waiting. If the cause has ended, this clears by itself.\n")
	assert.Contains(t, status, "They started to become letters at "+timestamp(now.Add(-time.Minute))+". Letters need a replay.\n")
}

func TestStatusDoesNotSuggestResumeForThePauseOfOnce(t *testing.T) {
	t.Parallel()
	s, now, id := plantScripted(t, "oncepaused", nil), time.Now().UTC(), letter.CauseID(brake.OncePaused)
	_, err := s.ledger().SaveBrake(t.Context(), ledger.Brake{Causes: map[string]ledger.Cause{
		id: {Text: brake.OncePaused, ID: id, Began: now, LastFailed: now, Held: map[string]time.Time{"m": now.Add(time.Hour)}, Until: now.Add(time.Hour)},
	}})
	require.NoError(t, err)
	status := s.run("status").done(t)
	assert.Contains(t, status, "ends its pause when one succeeds")
	assert.NotContains(t, status, "siding resume")
}

func TestStatusCountsTheRecordsOfPackedEnvelopesWithNoBroker(t *testing.T) {
	t.Parallel()
	s := plantScripted(t, "packed", &settings.KafkaTopic{Topic: "orders"})
	s.fillRetryQueue(2)
	s.consumer.Queues.Retry.FIFO = true
	s.parameter(settings.ConsumerParameter(s.name, s.name), s.consumer)
	l, key := s.ledger(), ledger.HashKey("k")
	require.NoError(t, l.SaveMarkers(t.Context(), map[string]ledger.Marker{"orders-0": {}, "orders-7": {}}, time.Now()))
	for _, stream := range []string{"orders-0", "orders-7"} {
		var locked ledger.LockedKey
		locked.Ticket, locked.FirstTally, locked.LastTally = 100, 100, 116
		require.NoError(t, l.Raise(t.Context(), stream, key, locked))
	}
	require.NoError(t, l.SaveTallies(t.Context(), []ledger.Tally{{Scope: "orders-7", Key: key, Count: 104}}, time.Now()))
	assert.Contains(t, s.run("status").done(t), "packed has 30 more to handle than its backlog shows")
}
