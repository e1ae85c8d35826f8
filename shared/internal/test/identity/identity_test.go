package identity_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/e2e"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

const patience = 4 * time.Minute

func TestTwoMessagesAreTwoLetters(t *testing.T) {
	const stageFile = "testdata/stage.yaml"
	text, err := os.ReadFile(stageFile)
	require.NoError(t, err)
	var options local.Options
	options.Plan, err = plan.Parse(ops.LocalStage, stageFile, text)
	require.NoError(t, err)
	_, stack := e2e.LocalWith(t, options)
	stage, err := ops.Open(t.Context(), ops.Target{Stage: ops.LocalStage, Endpoint: stack.Endpoint()})
	require.NoError(t, err)

	body := base64.StdEncoding.EncodeToString([]byte(`{"id":"a","do":"permanent"}`))
	rabbit := func(id string, redelivered bool) []byte {
		const event = `{"eventSource":"aws:rmq","rmqMessagesByQueue":{"q::/":[{"basicProperties":{"messageId":"%s"},"redelivered":%t,"data":%q}]}}`
		return fmt.Appendf(nil, event, id, redelivered, body)
	}
	testtool.Together(t, map[string]func(*testing.T){
		"a repeated Kafka offset": func(t *testing.T) {
			const event = `{"eventSource":"aws:kafka","eventSourceArn":"arn","records":{"remade-0":[
				{"topic":"remade","partition":0,"offset":0,"timestamp":%d,"key":"aw==","value":%q}]}}`
			first := fmt.Appendf(nil, event, 1000, body)
			expectTwoLetters(t, stage, "kafka", first, first, fmt.Appendf(nil, event, 2000, body))
		},
		"RabbitMQ ids of 2 KB": func(t *testing.T) {
			long := strings.Repeat("😀", 512)
			expectTwoLetters(t, stage, "rabbit", rabbit(long+"a", false), rabbit(long+"a", true), rabbit(long+"b", false))
		},
		"one RabbitMQ id and body": func(t *testing.T) {
			expectTwoLetters(t, stage, "twins", rabbit("m", false), rabbit("m", true), rabbit("m", false), rabbit("m", true))
		},
	})
}

// expectTwoLetters delivers events that hold two messages between them, and replays each letter on its own.
func expectTwoLetters(t *testing.T, stage *ops.Stage, consumer string, events ...[]byte) {
	ctx := t.Context()
	for _, event := range events {
		answer, err := stage.Invoke(ctx, consumer, event)
		require.NoError(t, err)
		require.False(t, answer.Failed)
	}
	await := func(replays ...int) (letters []ops.Summary) {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			var err error
			letters, _, err = stage.Letters(ctx, ops.Filter{Consumer: consumer})
			require.NoError(c, err)
			var got []int
			for _, l := range letters {
				got = append(got, l.Replay)
			}
			assert.ElementsMatch(c, replays, got)
		}, patience, 100*time.Millisecond)
		return letters
	}
	for i, l := range await(0, 0) {
		found, _, err := stage.Find(ctx, consumer, l.ID)
		require.NoError(t, err)
		require.Empty(t, found.Actions, "it shares the other letter's status")
		p, _, err := stage.PlanReplay(ctx, ops.Filter{Consumer: consumer, IDs: []string{l.ID}})
		require.NoError(t, err)
		progress, _ := p.Run(ctx, replay.Options{Wait: true, Timeout: patience}) // it fails again, which the error says too
		require.Equal(t, 1, progress.FailedAgain)
		await(1, i)
	}
}
