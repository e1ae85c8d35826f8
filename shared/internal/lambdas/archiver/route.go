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

// maxRoutedBytes limits the size of the bodies held in memory between sends.
const maxRoutedBytes = 2 << 20

// route sends stored letters to the retry queues of the consumer's dead-letter handlers. If a send
// fails it clears stored[i], so the letter stays in the DLQ and is delivered again.
func (a *Archiver) route(ctx context.Context, r reader, records []sqsio.Record, stored []bool, log *slog.Logger) {
	archived := slices.Clone(stored)
	keep := func(i int, to string, err error) {
		log.Error("a letter stays in the DLQ until its handler has it", "message_id", records[i].MessageID, "handler", to, "error", err)
		stored[i] = false
	}
	for _, route := range a.Routes[r.consumer] {
		sender := a.senderTo(route)
		var envelopes []handoff.Envelope
		var senders []int
		size := 0
		send := func() {
			for n, err := range sender.SendEnvelopes(ctx, envelopes, r.now) {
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
			// Read the letter again, because keeping every spilled letter could exhaust the function's memory.
			letters, err := r.lettersOf(ctx, &records[i])
			if err != nil {
				keep(i, route.To, err)
				continue
			}
			for _, l := range letters {
				if len(route.Reasons) == 0 || slices.Contains(route.Reasons, l.Reason) {
					envelopes, senders = append(envelopes, handoff.Envelope{Born: r.now.UTC(), Message: noticeOf(l)}), append(senders, i)
					size += len(l.Message.Body)
				}
			}
			if size > maxRoutedBytes {
				send()
			}
		}
		send()
	}
}

func (a *Archiver) senderTo(route settings.Route) handoff.Sender {
	retry := settings.Queue{URL: a.QueueURLPrefix + settings.RetryQueueName(a.Stage.Name, route.To, route.FIFO), FIFO: route.FIFO}
	return handoff.Sender{SQS: a.deps.SQS, Spills: handoff.Spills{Store: a.deps.Objects, Consumer: route.To}, Queues: settings.Queues{Retry: retry}}
}

// noticeOf returns the message that a dead-letter handler receives: the original plus its cause.
// Its ID includes the replay number, so the handler can tell a duplicate from a new failure.
func noticeOf(l letter.Letter) message.Message {
	m := l.Message
	m.ID = fmt.Sprintf("%s.%s.%d", l.Consumer, l.ID, l.Replay)
	m.Origin.DeadLetter = message.DeadLetter{
		Consumer: l.Consumer, ID: l.ID, Reason: string(l.Reason), Error: l.Error, Cause: l.Cause, CauseID: l.CauseID, Attempts: l.Attempts, FailedAt: l.FailedAt,
	}
	return m
}
