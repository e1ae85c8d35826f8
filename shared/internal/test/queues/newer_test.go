package queues_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
)

func TestNewerDocumentIsArchivedWholeWithItsVersion(t *testing.T) {
	for _, kind := range []string{"letter", "envelope"} {
		for _, body := range []string{`{"version":99,"message":{"id":"m"}}`, `{"message":["another shape"], "version":99}`} {
			t.Run(kind, func(t *testing.T) {
				f := start(t, "batch_size: 1", func(raw) error { return nil })
				m := message.Message{Body: body, Attributes: message.Attributes{{Name: "siding", Type: "String", Value: kind}}}
				sent := f.Deps.SQS.Send(t.Context(), f.Settings.Queues.DLQ.URL, []sqsio.Outgoing{sqsio.OutgoingOf(m, false)})
				require.NoError(t, sent[0].Err)
				require.NoError(t, f.RunFor(t.Context(), time.Hour))
				letters, err := f.Letters()
				require.NoError(t, err)
				require.Len(t, letters, 1)
				assert.Equal(t, body, letters[0].Message.Body)
				assert.Contains(t, letters[0].Error, kind+" has format version 99")
			})
		}
	}
}
