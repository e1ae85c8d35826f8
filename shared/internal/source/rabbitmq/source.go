// Package rabbitmq is the source for Amazon MQ for RabbitMQ.
//
// Lambda acknowledges all of a batch or none, so every unfinished message goes
// to the retry queue before the batch is answered, and if one cannot, the
// invocation fails.
package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/crashwatch"
	"github.com/siding-dlq/siding/shared/settings"
)

// Source implements engine.Source. It serves one invocation at a time.
type Source struct {
	settings.RabbitMQ
	source.Deps
	Crashes *crashwatch.Watch

	letterDays int
	// unacknowledged holds the IDs that failed batches gave out, by shared ID.
	unacknowledged map[string]failedIDs
}

// Parse implements engine.Source.
func (s *Source) Parse(payload []byte) (engine.Batch, error) {
	records, err := ParseEvent(payload)
	if err != nil {
		return nil, fmt.Errorf("not a RabbitMQ event: %w", err)
	}
	deliveries, now := make([]*engine.Delivery, len(records)), s.Now()
	for i, r := range records {
		r.Index, r.Redelivered, r.Born, r.KeptUntil = i, r.Message.Origin.RabbitMQ.Redelivered, now, s.Sender.KeptUntil(now)
		deliveries[i] = &r.Delivery
		if r.Damage != nil {
			deliveries[i].MarkMalformed("the message is damaged: "+r.Damage.Error(), now)
		}
	}
	if s.DeadLetters {
		return deadLetters{s.numberingOf(deliveries)}, nil
	}
	return &batch{numbering: s.numberingOf(deliveries), err: errors.New("the batch was not settled")}, nil
}

// streams names the crash marker. One is enough, as a mapping has one queue and one
// invocation at a time.
var streams = []string{"rabbitmq"}

type batch struct {
	*numbering
	// suspect is set if the last batch never answered. The redelivered flag is
	// no guide, as Lambda may retry a batch without going back to the broker.
	suspect bool
	err     error
}

// Open implements engine.Batch.
func (b *batch) Open(ctx context.Context, tracker engine.Tracker) []*engine.Delivery {
	b.tracker = tracker
	if tracker.Resumed() { // the marker is this invocation's own
		all := len(b.deliveries)
		b.deliveries = slices.DeleteFunc(b.deliveries, tracker.Restore)
		b.partlySent = len(b.deliveries) < all || slices.ContainsFunc(b.deliveries, func(d *engine.Delivery) bool { return d.Ending == ledger.DeadLettered })
		return b.deliveries
	}
	var err error
	b.suspect, err = b.Crashes.Begin(ctx, streams)
	b.reportIf(err, "mark the batch")
	if b.suspect {
		return nil
	}
	return b.deliveries
}

// Settle implements engine.Batch. No message has Isolation, so it is called once and deals
// with the whole batch.
func (b *batch) Settle(ctx context.Context, _ []*engine.Delivery, mayExit bool) {
	if mayExit {
		// Lambda will redeliver the whole batch, and the next process will divert it.
		b.reportIf(b.Crashes.MarkSuspect(ctx, streams), "mark the batch")
		return
	}
	leaving := slices.DeleteFunc(slices.Clone(b.deliveries), func(d *engine.Delivery) bool { return d.State == engine.Finished })
	envelopes := make([]handoff.Envelope, len(leaving))
	for i, d := range leaving {
		envelopes[i] = handoff.Envelope{Born: d.Born, History: d.HistoryForEnvelope(), Message: d.Message, Suspect: b.suspect || d.Interrupted()}
	}
	b.err = nil
	for i, err := range b.Sender.SendEnvelopes(ctx, envelopes, b.Now()) {
		if id := leaving[i].Message.ID; err != nil {
			b.tracker.Report("divert to the retry queue", id, err)
			b.err = fmt.Errorf("message %q did not reach the retry queue: %w", id, err)
		} else {
			b.tracker.MarkHandedOff(leaving[i])
		}
	}
	if b.suspect && b.err != nil {
		return // the marker stays, so that they are suspects when Lambda delivers them again
	}
	b.reportIf(b.Crashes.End(ctx, streams), "clear the batch's marker")
}

func (b *batch) reportIf(err error, step string) {
	if err != nil {
		b.tracker.Report(step, "", err)
	}
}

// Answer implements engine.Batch.
func (b *batch) Answer() ([]byte, error) {
	if b.err != nil {
		b.keepForRetry()
		return nil, fmt.Errorf("the batch must be retried: %w", b.err)
	}
	return acknowledged()
}

// acknowledged returns the response to a successful batch. Lambda ignores it; it is for `siding
// invoke`.
func acknowledged() ([]byte, error) { return []byte(`{"batchItemFailures":[]}`), nil }
