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
	items, now := make([]*engine.Item, len(records)), s.Now()
	for i, r := range records {
		items[i] = &engine.Item{Index: i, Message: r.Message, Born: now, KeptUntil: s.Sender.KeptUntil(now)}
		if r.Damage != nil {
			items[i].Refuse("the message is damaged: "+r.Damage.Error(), now)
		}
	}
	if s.DeadLetters {
		return deadLetters(items), nil
	}
	return &batch{Source: s, items: items, err: errors.New("the batch was not settled")}, nil
}

// A mapping has one queue and one invocation at a time, so one marker serves.
const stream = "rabbitmq"

type batch struct {
	*Source
	items  []*engine.Item
	report engine.Report
	// suspect is set if the last batch never answered. The redelivered flag is
	// no guide, as Lambda may retry a batch without going back to the broker.
	suspect bool
	err     error
}

// Open implements engine.Batch.
func (b *batch) Open(ctx context.Context, report engine.Report) []*engine.Item {
	b.report = report
	var err error
	if b.suspect, err = b.Crashes.Begin(ctx, crashwatch.Streams{stream: b.items}); err != nil {
		report("mark the batch", b.items[0].Message.ID, err)
	}
	if b.suspect {
		return nil
	}
	return b.items
}

// Settle implements engine.Batch. It is called once, as nothing runs alone here.
func (b *batch) Settle(ctx context.Context, _ []*engine.Item, _ bool) {
	var envelopes []handoff.Envelope
	for _, item := range b.items {
		if item.Fate != engine.Finished {
			envelopes = append(envelopes, handoff.Envelope{Born: item.Born, History: item.HistoryToWait(), Message: item.Message, Suspect: b.suspect})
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
	if err := b.Crashes.End(ctx, crashwatch.Streams{stream: b.items}); err != nil {
		b.report("clear the batch's marker", b.items[0].Message.ID, err)
	}
}

// Answer implements engine.Batch.
func (b *batch) Answer() ([]byte, error) {
	if b.err != nil {
		return nil, fmt.Errorf("the batch must be retried: %w", b.err)
	}
	return acknowledged()
}

// acknowledged is a response for people to read. Lambda ignores it.
func acknowledged() ([]byte, error) { return []byte(`{"batchItemFailures":[]}`), nil }
