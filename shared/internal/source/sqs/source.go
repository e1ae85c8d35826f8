// Package sqs is the source for SQS queues: a consumer's own, standard or FIFO, and every
// consumer's retry queue.
//
// A message that must wait stays in its queue, hidden by its visibility timeout, and its history
// is kept in the ledger. A suspect, or a message with a long wait, moves from a standard source
// queue to the retry queue. Nothing moves from a FIFO queue, because that would let the rest of
// its group overtake it.
package sqs

import (
	"fmt"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/settings"
)

// Source implements engine.Source.
type Source struct {
	source.Deps
}

// Parse implements engine.Source.
func (s *Source) Parse(payload []byte) (engine.Batch, error) {
	records, err := sqsio.ParseEvent(payload)
	if err != nil {
		return nil, fmt.Errorf("not an SQS event: %w", err)
	}
	// Only the ARN tells which queue a batch is from: a standard queue's messages may have group
	// ids, and a user's body may look like an envelope.
	arn, queues := records[0].QueueARN, s.Sender.Queues
	b := &batch{Source: s, payload: payload, queue: queues.Source, fifo: settings.IsFIFO(arn), entries: make([]entry, len(records))}
	if arn == queues.Retry.ARN {
		b.queue, b.retries = queues.Retry, true
	}
	for _, level := range queues.Levels {
		if arn == level.ARN {
			b.queue = level
		}
	}
	for i := range records {
		b.entries[i].record = &records[i]
	}
	return b, nil
}

type batch struct {
	*Source
	payload        []byte
	receiptHandles []string
	queue          settings.Queue
	fifo           bool
	// retries is set for a batch of envelopes from the retry queue.
	retries bool
	entries []entry
	tracker engine.Tracker
}

// entry is a delivery with its SQS record and state.
type entry struct {
	engine.Delivery
	record *sqsio.Record
	// envelope is what the message came in, if it is from the retry queue.
	envelope *handoff.Envelope
	// suspect is set if the message was in a batch that never answered.
	suspect bool
	// unfinished is the start of an earlier run that never ended.
	unfinished *ledger.Start
	// started is set once the start of its run is known to be in the ledger.
	started bool
	// done is set once the message may be deleted from its queue.
	done bool
}

// mayMove reports whether messages may leave this queue unfinished.
func (b *batch) mayMove() bool { return !b.fifo && !b.retries }

// Answer implements engine.Batch.
func (b *batch) Answer() ([]byte, error) {
	var failed []string
	for i := range b.entries {
		if d := &b.entries[i]; !d.done {
			failed = append(failed, d.record.MessageID)
		}
	}
	return sqsio.Response(failed)
}
