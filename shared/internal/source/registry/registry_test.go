package registry_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/source/registry"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestEverySampleSurvivesAnExport(t *testing.T) {
	samples, err := filepath.Glob("../../../../events/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, samples)
	for _, path := range samples {
		payload, err := os.ReadFile(path)
		require.NoError(t, err)
		messages, err := registry.Messages(payload)
		require.NoError(t, err, path)
		for _, m := range messages {
			checkExport(t, m)
			m.Origin.DeadLetter = message.DeadLetter{Consumer: "orders", ID: m.ID, Reason: "rejected"}
			checkExport(t, m)
			m.Origin.DeadLetter, m.Origin.CopyOf, m.Body = message.DeadLetter{}, "first", "\xff\x00"
			checkExport(t, m)
		}
	}
}

func retryingOn(arn string) settings.DeployedConsumer {
	return settings.DeployedConsumer{Queues: settings.Queues{Retry: settings.Queue{ARN: arn}}}
}

func checkExport(t *testing.T, m message.Message) {
	t.Helper()
	exported, err := registry.ExportEvent(retryingOn("arn:prod"), m)
	require.NoError(t, err)
	exported, err = registry.Readdress(retryingOn("arn:local"), exported)
	require.NoError(t, err)
	assert.NotContains(t, string(exported), "arn:prod")
	again, err := registry.Messages(exported)
	require.NoError(t, err)
	want, err := m.MarshalJSON()
	require.NoError(t, err)
	got, err := again[0].MarshalJSON()
	require.NoError(t, err)
	assert.JSONEq(t, string(want), string(got))
}

func TestAProducersLookalikeOfAnEnvelopeStaysABody(t *testing.T) {
	body, kind, err := handoff.Envelope{Message: message.Message{ID: "inner"}}.Seal()
	require.NoError(t, err)
	checkExport(t, message.Message{
		ID: "outer", Body: body, Attributes: message.Attributes{kind}, Origin: message.Origin{Source: message.SQS, SQS: `{"ApproximateReceiveCount":"1"}`},
	})
}
