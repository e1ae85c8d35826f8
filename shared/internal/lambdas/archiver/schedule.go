package archiver

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/summary"
	"github.com/siding-dlq/siding/shared/settings"
)

// isSchedule reports whether the stage's schedule sent payload.
func isSchedule(payload []byte) bool {
	var event map[string]bool
	return len(payload) < 100 && json.Unmarshal(payload, &event) == nil && event[settings.SummarizeField]
}

// onSchedule does the archiver's scheduled work. The checks come first, as updating the summaries may take all the remaining
// time.
func (a *Archiver) onSchedule(ctx context.Context) ([]byte, error) {
	a.checkAndNotify(ctx)
	if a.Failures != nil {
		a.importRemaining(ctx)
	}
	return a.summarize(ctx)
}

// checkAndNotify checks the pollers, reports held messages, and sends the notifications that could not be sent before.
func (a *Archiver) checkAndNotify(ctx context.Context) {
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	if err := a.CheckPollers(ctx); err != nil {
		a.log.Warn("a poller was not checked", "error", err)
	}
	if a.deps.Topics == nil {
		return
	}
	if err := a.notifier.SendUnsent(ctx); err != nil {
		a.log.Warn("a notification was not sent", "error", err)
	}
	for consumer, queue := range a.HeldIn {
		if err := a.notifier.Held(ctx, consumer, a.QueueURLPrefix+queue); err != nil {
			a.log.Warn("held messages were not reported", "consumer", consumer, "error", err)
		}
	}
}

// summarize maintains the stage's summaries. A failure only makes searches slower, so it is logged and not returned. Returning
// it would raise the archiver's alarm, which means that letters are not being stored.
func (a *Archiver) summarize(ctx context.Context) ([]byte, error) {
	bucket, isS3 := a.deps.Objects.(blobstore.S3)
	table, isDynamoDB := a.deps.Table.(ledger.DynamoDB)
	if !isS3 || !isDynamoDB {
		return nil, errors.New("summaries need S3 and DynamoDB")
	}
	ctx, cancel := awsdeps.WithEarlyDeadline(ctx)
	defer cancel()
	store := summary.Store{Archive: archive.NewReader(bucket.API, bucket.Bucket), Table: table}
	if err := store.Maintain(ctx, a.deps.Now()); err != nil {
		a.log.Warn("summaries are not up to date", "request_id", awsdeps.RequestID(ctx), "error", err)
	}
	return []byte("{}"), nil
}
