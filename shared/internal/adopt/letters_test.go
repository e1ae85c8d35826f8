package adopt_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/adopt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
)

var replayedAt = time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)

// afterReplay returns a DLQ whose letter "first" has been replayed, as the SQS message "replayed".
func afterReplay(t *testing.T) adopt.Queue {
	q := adopt.Queue{Ledger: ledger.Ledger{Table: memstack.NewStage(nil, memstack.Options{}).Deps.Table, Consumer: "c"}}
	for _, id := range []string{"replayed", "MassTransit same"} {
		require.NoError(t, q.Ledger.SaveSent(t.Context(), id, ledger.SentReplay{ID: "first", Replay: 1, At: replayedAt}))
	}
	return q
}

// receive takes a batch of messages with one MassTransit id, and returns each letter as ID/REPLAY.
func receive(t *testing.T, q adopt.Queue, sqsIDs ...string) (names []string) {
	records := make([]sqsio.Record, len(sqsIDs))
	for i, id := range sqsIDs {
		require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"messageId":%q,"body":"{\"messageId\":\"same\"}","attributes":{"SentTimestamp":"%d"},
			"messageAttributes":{"MT-Fault-Message":{"dataType":"String","stringValue":"bad"}}}`, id, replayedAt.UnixMilli()), &records[i]))
	}
	letters, err := q.Letters(t.Context(), records, replayedAt)
	require.NoError(t, err)
	for _, l := range letters {
		names = append(names, fmt.Sprint(l.ID, "/", l.Replay))
	}
	return names
}

func TestOnlyOneMessageIsTheReturnOfAReplay(t *testing.T) {
	t.Run("in one batch", func(t *testing.T) {
		q := afterReplay(t)
		names := receive(t, q, "a", "b")
		assert.Contains(t, [][]string{{"first/1", "b/0"}, {"a/0", "first/1"}}, names)
		assert.Equal(t, names, receive(t, q, "a", "b"), "a second delivery makes the same letters")
	})
	t.Run("the message that the replay sent is preferred", func(t *testing.T) {
		assert.Equal(t, []string{"a/0", "first/1", "b/0"}, receive(t, afterReplay(t), "a", "replayed", "b"))
	})
	for _, ids := range [][2]string{{"a", "b"}, {"replayed", "b"}, {"a", "replayed"}} {
		t.Run(ids[0]+" and then "+ids[1], func(t *testing.T) {
			q := afterReplay(t)
			assert.Equal(t, []string{"first/1"}, receive(t, q, ids[0]))
			assert.Equal(t, []string{ids[1] + "/0", "first/1", "first/1"}, receive(t, q, ids[1], ids[0], ids[0]))
		})
	}
	t.Run("after a return that an earlier release recorded", func(t *testing.T) {
		q := afterReplay(t)
		require.NoError(t, q.Ledger.SaveOutcome(t.Context(), ledger.Outcome{ID: "first", Replay: 1, Ending: ledger.DeadLettered}))
		assert.Equal(t, []string{"b/0"}, receive(t, q, "b"))
	})
	t.Run("each replay has its own", func(t *testing.T) {
		q := afterReplay(t)
		receive(t, q, "a")
		require.NoError(t, q.Ledger.SaveSent(t.Context(), "MassTransit same", ledger.SentReplay{ID: "first", Replay: 2, At: replayedAt.Add(time.Second)}))
		assert.Equal(t, []string{"first/2"}, receive(t, q, "b"))
	})
}

func TestTheErrorThatAWSRecorded(t *testing.T) {
	const (
		record   = `{"requestContext":{"functionArn":"f","condition":"RetriesExhausted"},"requestPayload":{},"responsePayload":{"errorMessage":"boom"}}`
		onBus    = `{"source":"lambda","detail":` + record + `}`
		redriven = `,"attributes":{"DeadLetterQueueSourceArn":"arn:aws:sqs:eu-west-1:111122223333:billing"}`
		noError  = "a redrive policy moved it from billing, and SQS records no error"
	)
	onTopic := func(body, more string) string {
		return `{"Type":"Notification","TopicArn":"t","Message":` + strconv.Quote(body) + more + `}`
	}
	attribute := func(name string) string {
		return `,"messageAttributes":{"` + name + `":{"dataType":"String","stringValue":"boom"}}`
	}
	for name, c := range map[string]struct{ body, more, want string }{
		"a destination":                {record, "", "boom"},
		"a destination on SNS":         {onTopic(record, ""), "", "boom"},
		"a destination on a bus":       {onBus, "", "boom"},
		"a destination on both":        {onTopic(onBus, ""), "", "boom"},
		"Lambda's DLQ on SNS":          {onTopic("{}", `,"MessageAttributes":{"ErrorMessage":{"Type":"String","Value":"boom"}}`), "", "boom"},
		"another source's event":       {`{"source":"shop","detail":` + record + `}`, "", adopt.StrayText},
		"a record, then redriven":      {record, redriven, noError},
		"EventBridge's, then redriven": {"{}", attribute("ERROR_MESSAGE") + redriven, noError},
		"redriven between FIFO queues": {record, `,"attributes":{"MessageDeduplicationId":"m"}`, "a redrive policy moved it, and SQS records no error"},
		"a framework's, then redriven": {"{}", attribute("MT-Fault-Message") + redriven, "boom"},
	} {
		records := make([]sqsio.Record, 1)
		require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"messageId":"m","body":%q%s}`, c.body, c.more), &records[0]))
		letters, err := afterReplay(t).Letters(t.Context(), records, replayedAt)
		require.NoError(t, err)
		assert.Equal(t, []string{c.want, c.body}, []string{letters[0].Error, letters[0].Message.Body}, name)
	}
}
