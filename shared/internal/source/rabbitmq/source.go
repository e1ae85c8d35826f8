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

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/crashwatch"
	"github.com/siding-dlq/siding/shared/settings"
)

// Source implements engine.Source.
type Source struct {
	settings.RabbitMQ
	source.Deps
	Crashes *crashwatch.Watch
}

// Parse implements engine.Source.
func (s *Source) Parse(payload []byte) (engine.Batch, error) {
	records, err := ParseEvent(payload)
	if err != nil {
		return nil, fmt.Errorf("not a RabbitMQ event: %w", err)
	}
	deliveries, now := make([]*engine.Delivery, len(records)), s.Now()
	for i, r := range records {
		deliveries[i] = &engine.Delivery{Index: i, Message: r.Message, Born: now, KeptUntil: s.Sender.KeptUntil(now)}
		if r.Damage != nil {
			deliveries[i].MarkMalformed("the message is damaged: "+r.Damage.Error(), now)
		}
	}
	if s.DeadLetters {
		return deadLetters(deliveries), nil
	}
	return &batch{Source: s, deliveries: deliveries, err: errors.New("the batch was not settled")}, nil
}

// stream names the crash marker. One is enough, as a mapping has one queue and one invocation at a
// time.
const stream = "rabbitmq"

type batch struct {
	*Source
	deliveries []*engine.Delivery
	report     engine.Report
	// suspect is set if the last batch never answered. The redelivered flag is
	// no guide, as Lambda may retry a batch without going back to the broker.
	suspect bool
	err     error
}

// Open implements engine.Batch.
func (b *batch) Open(ctx context.Context, report engine.Report) []*engine.Delivery {
	b.report = report
	var err error
	if b.suspect, err = b.Crashes.Begin(ctx, crashwatch.Streams{stream: b.deliveries}); err != nil {
		report("mark the batch", b.deliveries[0].Message.ID, err)
	}
	if b.suspect {
		return nil
	}
	return b.deliveries
}

// Settle implements engine.Batch. It is called once, as nothing runs alone here.
func (b *batch) Settle(ctx context.Context, _ []*engine.Delivery, _ bool) {
	var envelopes []handoff.Envelope
	for _, d := range b.deliveries {
		if d.State != engine.Finished {
			envelopes = append(envelopes, handoff.Envelope{Born: d.Born, History: d.HistoryForEnvelope(), Message: d.Message, Suspect: b.suspect})
		}
	}
	b.err = nil
	for i, err := range b.Sender.SendEnvelopes(ctx, envelopes, b.Now()) {
		if id := envelopes[i].Message.ID; err != nil {
			b.report("divert to the retry queue", id, err)
			b.err = fmt.Errorf("message %q did not reach the retry queue: %w", id, err)
		}
	}
	if b.suspect && b.err != nil {
		return // they will be back, and are suspects still
	}
	if err := b.Crashes.End(ctx, crashwatch.Streams{stream: b.deliveries}); err != nil {
		b.report("clear the batch's marker", b.deliveries[0].Message.ID, err)
	}
}

// Answer implements engine.Batch.
func (b *batch) Answer() ([]byte, error) {
	if b.err != nil {
		return nil, fmt.Errorf("the batch must be retried: %w", b.err)
	}
	return acknowledged()
}

// acknowledged returns the response to a successful batch. Lambda ignores it; it is for `siding
// invoke`.
func acknowledged() ([]byte, error) { return []byte(`{"batchItemFailures":[]}`), nil }
