package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Each letter is exported from one stage and run on another.
func TestAnExportedEventReachesTheHandler(t *testing.T) {
	t.Parallel()
	p := plantStage(t, "exports")
	running, err := ops.Open(t.Context(), ops.Target{Stage: ops.LocalStage})
	require.NoError(t, err)
	for id, c := range map[string]struct {
		consumer   string
		dead       message.DeadLetter
		attributes message.Attributes
	}{
		"exported-notice":  {consumer: "drill-notices", dead: message.DeadLetter{Consumer: "drill-kafka", ID: "first", Reason: "rejected", FailedAt: noon}},
		"exported-old":     {consumer: "drill-limited"},
		"exported-expired": {consumer: "drill", attributes: message.Attributes{{Name: message.AttributeExpiresAt, Value: noon.Format(time.RFC3339)}}},
	} {
		deployed, err := running.Consumer(c.consumer)
		require.NoError(t, err)
		deployed.Queues.Retry.ARN += "-elsewhere"
		p.parameter(settings.ConsumerParameter(p.name, c.consumer), deployed)
		l := newLetter(c.consumer, id, letter.Rejected, "", 0)
		l.Message.Body, l.Message.Attributes = fmt.Sprintf(`{"id":%q,"do":"ok"}`, id), c.attributes
		l.Message.Origin = message.Origin{Source: message.Kafka, SentAt: noon, DeadLetter: c.dead}
		p.archive(l)
		file := filepath.Join(t.TempDir(), "event.json")
		require.NoError(t, os.WriteFile(file, []byte(p.run("export", id).done(t)), 0o600))

		siding(t, "", "invoke", c.consumer, file).done(t)
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			log, err := os.ReadFile(logFile)
			require.NoError(t, err)
			assert.Regexp(t, `"drill":"`+id+`".*`+c.dead.Reason, string(log))
		}, time.Minute, 20*time.Millisecond)

		results := consumertest.New(t, func(_ context.Context, m consumer.Message[map[string]any]) error {
			assert.Equal(t, []any{id, l.Message.Body, c.dead}, []any{m.ID, m.Raw, *cmp.Or(m.DeadLetter, new(message.DeadLetter))})
			return nil
		}, consumertest.FromStage("../../../../infra/stages/local.yaml", c.consumer)).RunEvent(file)
		assert.True(t, results[0].Handled, id)
	}
}

func TestShowCutsALongBodyForATerminal(t *testing.T) {
	t.Parallel()
	l := ops.Letter{Letter: newLetter("pay", "long", letter.Rejected, "", 0)}
	l.Message.Body = fmt.Sprintf("%01000000d", 7)
	assert.Contains(t, describeLetter(l, false), l.Message.Body)
	cut := describeLetter(l, true)
	assert.Less(t, len(cut), 2*bodyWidth)
	assert.Contains(t, cut, "Body (1000000 bytes; --body prints all of it)")
}
