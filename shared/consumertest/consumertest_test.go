package consumertest_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

type order struct {
	ID string `json:"order_id"`
}

func TestResults(t *testing.T) {
	c := consumertest.New(t, func(_ context.Context, m consumer.Message[order]) error {
		if m.Body.ID == "bad" {
			return errors.New("boom")
		}
		return nil
	}, consumertest.WithSettings("retry:\n  backoff: {fixed: 1h}\n  on_exhausted: discard"))
	got := c.Run(
		consumertest.Message{Body: `{"order_id":"good"}`},
		consumertest.Message{Body: `{"order_id":"bad"}`},
		consumertest.Message{Body: `{"order_id":5}`},
	)
	assert.Equal(t, consumertest.Result{ID: got[0].ID, Handled: true, Runs: []time.Duration{0}}, got[0])
	assert.Equal(t, consumertest.Result{ID: got[1].ID, Discarded: true, Runs: []time.Duration{0, time.Hour, 2 * time.Hour}}, got[1])
	require.NotNil(t, got[2].Letter)
	assert.Equal(t, letter.Malformed, got[2].Letter.Reason)
	assert.Zero(t, got[2].Letter.Attempts)
	assert.Contains(t, got[2].Letter.Error, "order_id")
}

func TestSNSNotificationIsUnwrappedAndArchivedWhole(t *testing.T) {
	clean, err := os.ReadFile("../../events/sqs-from-sns.json")
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "saved-on-windows.json")
	require.NoError(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(clean), "\n", "\r\n")), 0o600))

	var seen consumer.Message[order]
	handle := func(_ context.Context, m consumer.Message[order]) error {
		seen = m
		return consumer.Permanent(errors.New("no"))
	}
	c := consumertest.New(t, handle, consumertest.WithSettings("sqs: {unwrap_sns: true}"))
	got := c.RunEvent(path)
	assert.Equal(t, "o-1003", seen.Body.ID)
	assert.Equal(t, message.Attributes{{Name: "signature", Type: "Binary", Value: "\x00\x01\xfe\xff"}, {Name: "tenant", Type: "String", Value: "acme"}}, seen.Attributes)
	assert.Contains(t, got[0].Letter.Message.Body, `"TopicArn"`)
	assert.Empty(t, got[0].Letter.Message.Attributes)

	c.Run(consumertest.Message{Body: `{"order_id":"raw"}`})
	assert.Equal(t, "raw", seen.Body.ID)

	got = consumertest.New(t, handle).RunEvent(path)
	assert.Contains(t, got[0].Letter.Error, "unwrap_sns", "unwrapping is opt-in")
}

func TestOneHandlerRunsOnEachSourceOfAStage(t *testing.T) {
	for _, name := range []string{"drill", "drill-fifo", "drill-kafka", "drill-rabbit", "drill-limited", "drill-notices"} {
		got := consumertest.New(t, func(_ context.Context, m consumer.Message[order]) error {
			if m.Body.ID == "bad" {
				return errors.New("boom")
			}
			return nil
		}, consumertest.FromStage("../../infra/stages/local.yaml", name)).Run(
			consumertest.Message{Key: "k", Body: `{"order_id":"bad"}`},
			consumertest.Message{Key: "k", Body: `{"order_id":"good"}`},
		)
		require.NotNil(t, got[0].Letter, name)
		assert.Len(t, got[0].Runs, 3, name)
		assert.True(t, got[1].Handled, name)
	}
}
