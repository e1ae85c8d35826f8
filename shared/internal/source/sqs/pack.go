package sqs

import (
	"context"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// A packed envelope is one SQS message with several records of one key. They run in order, so one ledger row is enough: it
// holds the state of the first unfinished record. The message is deleted when the last record is finished.

// unpack gives an envelope's message to head, and makes an entry for each follower.
func (b *batch) unpack(head *entry, envelope handoff.Envelope) {
	head.envelope = &envelope
	fill := func(d *entry, e handoff.Envelope) {
		d.Message, d.Replay, d.Born, d.History, d.Strict = e.Message, e.Replay, e.Born, e.History, e.Strict
		d.UnknownAt = e.UnknownAt
		d.suspect = e.Suspect || e.History.HasLostSandbox()
		if e.MessageLost != "" { // no retry can bring its body back
			failure := letter.NewFailure(handoff.ErrSpillLost.Error(), "source", "")
			d.Rejection = &engine.Rejection{Reason: letter.Malformed, Failure: failure, Attempts: e.History.Total, MessageLost: e.MessageLost}
		}
	}
	if len(envelope.Followers) > 0 {
		head.pack = []*entry{head}
		head.OrderingKey = "group " + head.record.GroupID()
	}
	for i, follower := range envelope.Followers {
		d := &entry{Input: head.Input, received: head.received, place: i + 1}
		// The index must be the same in every worker, even if some workers cannot open some envelopes.
		d.Index = len(b.entries) + head.position*settings.MaxPack + d.place
		fill(d, follower)
		head.pack = append(head.pack, d)
	}
	fill(head, envelope)
}

func (b *batch) entryOf(d *engine.Input) *entry {
	if n := d.Index - len(b.entries); n >= 0 {
		return b.messages[n/settings.MaxPack].pack[n%settings.MaxPack]
	}
	return &b.entries[d.Index]
}

// unfinishedRecords returns the records of d's SQS message that no earlier receive has finished.
func (d *entry) unfinishedRecords() []*entry {
	if d.pack == nil {
		return []*entry{d}
	}
	return d.pack[d.finishedBefore:]
}

// current returns the entry whose state represents the whole SQS message, given a settled entry d. That is the first
// unfinished record at or after d, or the last record if all are finished. The entry has no settlement if it has yet to run.
func (d *entry) current() *entry {
	for d.isFinished() && d.place+1 < len(d.pack) {
		d = d.pack[d.place+1]
	}
	return d
}

func (d *entry) isFinished() bool { return d.settlement != nil && d.settlement.Fate.Finishes() }

// saveTallies records how many followers are finished, for `siding status`.
func (b *batch) saveTallies(ctx context.Context, settling []*entry) {
	var tallies []ledger.Tally
	for _, d := range settling {
		if d.place > 0 && d.envelope.Tally != (ledger.Tally{}) {
			tally := d.envelope.Tally
			tally.Count += int64(d.place)
			tallies = append(tallies, tally)
		}
	}
	if tallies != nil {
		ctx, cancel := awsdeps.WithHalfDeadline(ctx)
		defer cancel()
		_ = b.Ledger.SaveTallies(ctx, tallies, b.Now()) // the next tally makes up for a failed write
	}
}
