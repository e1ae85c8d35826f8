package archiver

import (
	"context"
	"log/slog"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/notify"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Notifier is told of each batch of letters once it is in the archive. The letters have no message,
// history or stack. One that SQS delivers again is told again. An error is logged, and does not keep
// the letters in the DLQ.
type Notifier interface {
	Stored(ctx context.Context, consumer string, letters []letter.Letter) error
	// SendUnsent is called on the stage's schedule, to try again what failed.
	SendUnsent(ctx context.Context) error
	// Held is called on that schedule for each consumer with a brake.
	Held(ctx context.Context, consumer, queueURL string) error
}

// newNotifier returns the stage's notifier, or nil if it has none.
func newNotifier(s settings.Archiver, deps awsdeps.Deps) Notifier {
	if deps.Topics == nil {
		return nil
	}
	return notify.Notifier{Stage: s.Stage.Name, Notify: s.Notify, Deps: deps}
}

// headOf returns the part of a letter that a Notifier is told.
func headOf(l letter.Letter) letter.Letter {
	l.Message, l.History, l.Stack = message.Message{}, nil, ""
	return l
}

func (a *Archiver) notify(ctx context.Context, consumer string, letters []letter.Letter, log *slog.Logger) {
	if a.Notifier == nil || len(letters) == 0 {
		return
	}
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	if err := a.Notifier.Stored(ctx, consumer, letters); err != nil {
		log.Warn("a notification was not sent", "error", err)
	}
}
