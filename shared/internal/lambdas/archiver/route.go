package archiver

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// maxRoutedBytes bounds the bodies that are held for one round of sends.
const maxRoutedBytes = 2 << 20

// route passes stored letters to the consumer's dead-letter handlers, through
// their retry queues. A letter that does not get there is no longer counted as
// stored, so it stays in the DLQ and comes again.
func (a *Archiver) route(ctx context.Context, r reader, records []sqsio.Record, stored []bool, log *slog.Logger) {
	archived := slices.Clone(stored)
	keep := func(i int, to string, err error) {
		log.Error("a letter stays in the DLQ until its handler has it", "message_id", records[i].MessageID, "handler", to, "error", err)
		stored[i] = false
	}
	for _, route := range a.Routes[r.consumer] {
		post := a.postTo(route)
		var envelopes []handoff.Envelope
		var senders []int
		size := 0
		send := func() {
			for n, err := range post.SendEnvelopes(ctx, envelopes, r.now) {
				if err != nil {
					keep(senders[n], route.To, err)
				}
			}
			envelopes, senders, size = nil, nil, 0
		}
		for i := range records {
			if !archived[i] {
				continue
			}
			// Read again, since keeping each spilled letter would take any amount of memory.
			switch l, err := r.letterOf(ctx, &records[i]); {
			case err != nil:
				keep(i, route.To, err)
			case len(route.Reasons) == 0 || slices.Contains(route.Reasons, l.Reason):
				envelopes, senders = append(envelopes, handoff.Envelope{Born: r.now.UTC(), Message: noticeOf(l)}), append(senders, i)
				if size += len(l.Message.Body); size > maxRoutedBytes {
					send()
				}
			}
		}
		send()
	}
}

func (a *Archiver) postTo(route settings.Route) handoff.Sender {
	retry := settings.Queue{URL: a.QueueURLPrefix + settings.RetryQueueName(a.Stage.Name, route.To, route.FIFO), FIFO: route.FIFO}
	return handoff.Sender{SQS: a.world.SQS, Spills: handoff.Spills{Store: a.world.Objects, Consumer: route.To}, Queues: settings.Queues{Retry: retry}}
}

// noticeOf is a letter's message with its cause. Its ID is the letter's
// identity, so a handler can tell a second copy from a second failure.
func noticeOf(l letter.Letter) message.Message {
	m := l.Message
	m.ID = fmt.Sprintf("%s.%s.%d", l.Consumer, l.ID, l.Replay)
	m.Origin.DeadLetter = message.DeadLetter{
		Consumer: l.Consumer, ID: l.ID, Reason: string(l.Reason), Error: l.Error, Cause: l.Cause, Attempts: l.Attempts, FailedAt: l.FailedAt,
	}
	return m
}
