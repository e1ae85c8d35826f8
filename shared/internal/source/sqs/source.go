// Package sqs is the source for SQS queues. It reads a consumer's source queue, standard or FIFO, and every consumer's retry
// queue.
//
// A message with a short wait stays in its queue, hidden by its visibility timeout, and its history is kept in the
// ledger. On a standard queue, a message with a longer wait is sent to the retry queue with a delay. A suspect is
// moved there too. Nothing moves from a FIFO queue, because that would let the rest of its group overtake it.
package sqs

import (
	"fmt"
	"time"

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
	b := &batch{Source: s, payload: payload, queue: queues.Source, fifo: settings.IsFIFO(arn), entries: make([]entry, len(records)), messages: make([]received, len(records))}
	if arn == queues.Retry.ARN {
		b.queue, b.retries = queues.Retry, true
	}
	for _, level := range queues.Levels {
		if arn == level.ARN {
			b.queue = level
		}
	}
	for i := range records {
		b.messages[i] = received{record: &records[i], position: i}
		b.entries[i].received = &b.messages[i]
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
	// messages and entries have one element for each record of the event.
	messages []received
	entries  []entry
	inv      engine.Invocation
}

// received is one SQS message. A packed envelope holds several records.
type received struct {
	record   *sqsio.Record
	position int
	// envelope is set if the message is from the retry queue.
	envelope *handoff.Envelope
	// pack has an entry for each record of a packed envelope, and is otherwise nil.
	pack []*entry
	// started is set once the start of a run is known to be in the ledger.
	started bool
	// finishedBefore counts the records at the start of a pack that earlier receives finished.
	finishedBefore int
	// untouched is set if the message's history is unknown, or another invocation may be running it.
	untouched bool
	// done is set once the message may be deleted from its queue.
	done bool
}

// entry is one record, with its SQS message.
type entry struct {
	engine.Input
	*received
	// place is its position in a pack.
	place int
	// suspect is set if the message was in a batch that never answered.
	suspect bool
	// The unfinished field is the recorded start of an earlier run that never ended.
	unfinished *ledger.Start
	// settlement is set once the engine has given the record's fate.
	settlement *engine.Settlement
	// The until field is when the message should come back, or zero.
	until time.Time
}

// mayMove reports whether messages may leave this queue unfinished.
func (b *batch) mayMove() bool { return !b.fifo && !b.retries }

// LocksGroups implements engine.GroupLocker.
func (b *batch) LocksGroups() bool { return b.fifo }

// Answer implements engine.Batch.
func (b *batch) Answer() ([]byte, error) {
	var failed []string
	for _, m := range b.messages {
		if !m.done {
			failed = append(failed, m.record.MessageID)
		}
	}
	return sqsio.Response(failed)
}
