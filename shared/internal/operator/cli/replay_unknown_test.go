package cli

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// The mark lets Once repeat a run, so no other replay may have it. This test is not parallel,
// because each of its replays takes five times as long beside TestOnCall.
func TestOnlyTheReplayOfAnUnknownLetterHasUnknownAt(t *testing.T) {
	s := plantScripted(t, "unknown-at", nil)
	queues, ranAt := sqs.NewFromConfig(s.cfg), noon.Add(-time.Minute).UTC()
	require.Contains(t, letter.Reasons(), letter.Unknown)
	for _, reason := range letter.Reasons() {
		for _, body := range []string{"original", "edited"} {
			id := fmt.Sprintf("%s-%s", reason, body)
			m := message.Message{ID: id, Body: "original", Origin: message.Origin{Source: message.SQS}}
			l := letter.New(s.name, m, reason, letter.NewFailure("failed", "", ""), noon)
			l.History = []letter.Run{{StartedAt: ranAt}}
			s.archive(l)

			args := []string{"replay", id, "--yes", "--timeout", patience.String(), "--stage", s.name, "--endpoint", s.url}
			if reason == letter.Unknown {
				siding(t, "", args...).refused(t, exitUsage, "Check first")
				args = append(args, "--rerun-unknown")
			}
			if body != m.Body {
				args = append(args, "--body", "-")
			}
			replayed := make(chan result, 1)
			go func() { replayed <- siding(t, body, args...) }()

			var sent []types.Message
			for len(sent) == 0 {
				if len(replayed) > 0 {
					require.FailNow(t, "the replay sent nothing", "%s: %+v", id, <-replayed)
				}
				out, err := queues.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &s.consumer.Queues.Retry.URL, WaitTimeSeconds: 1, VisibilityTimeout: 3600})
				require.NoError(t, err)
				sent = out.Messages
			}
			var envelope struct {
				UnknownAt *time.Time `json:"unknown_at"`
				Message   struct{ ID, Body string }
			}
			require.NoError(t, json.Unmarshal([]byte(*sent[0].Body), &envelope))
			assert.Equal(t, body, envelope.Message.Body, id)
			if reason == letter.Unknown {
				assert.Equal(t, &ranAt, envelope.UnknownAt, id)
			} else {
				assert.Nil(t, envelope.UnknownAt, id)
			}

			// The replay waits for its trial's outcome.
			require.NoError(t, s.ledger().SaveOutcome(t.Context(), ledger.Outcome{ID: envelope.Message.ID, Replay: 1, Ending: ledger.Handled, At: time.Now()}))
			(<-replayed).done(t)
		}
	}
}

func TestADiscardCanRecordThatARunTookEffect(t *testing.T) {
	t.Parallel()
	s, key := plantScripted(t, "took-effect", nil), ledger.HashKey("key p-1")
	s.archive(letter.New(s.name, message.Message{ID: "lost"}, letter.Unknown, letter.Failure{Error: "HTTP 504", OnceKey: key}, noon))
	s.archive(letter.New(s.name, message.Message{ID: "declined"}, letter.Rejected, letter.Failure{Error: "HTTP 402"}, noon))
	run := func(args ...string) result {
		return siding(t, "", append(args, "--stage", s.name, "--endpoint", s.url)...)
	}
	state := func() ledger.OnceState {
		row, err := s.ledger().Once(t.Context(), key)
		require.NoError(t, err)
		return row.State
	}
	assert.Contains(t, run("show", "lost").done(t), "siding discard lost --stage took-effect --took-effect")
	run("discard", "lost", "declined", "--took-effect", "--note", "paid").refused(t, exitFailed, "no key to mark as done for 1 letter")
	run("discard", "lost", "--took-effect", "--dry-run").done(t)
	assert.Empty(t, state())

	run("discard", "lost", "--took-effect", "--note", "paid").done(t)
	assert.Equal(t, ledger.OnceDone, state())
	assert.Contains(t, run("show", "lost").done(t), "discard, took effect")
}
