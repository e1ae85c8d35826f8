package archiver

import (
	"context"
	"log/slog"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// headOf returns a letter without its message, history and stack, which the notifier does not need.
func headOf(l letter.Letter) letter.Letter {
	l.Message, l.History, l.Stack = message.Message{}, nil, ""
	return l
}

// notify reports the new causes among letters that are now in the archive. An error is only logged, so
// it does not keep the letters in the DLQ.
func (a *Archiver) notify(ctx context.Context, consumer string, letters []letter.Letter, log *slog.Logger) {
	if a.deps.Topics == nil || len(letters) == 0 {
		return
	}
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	if err := a.notifier.Stored(ctx, consumer, letters); err != nil {
		log.Warn("a notification was not sent", "error", err)
	}
}
