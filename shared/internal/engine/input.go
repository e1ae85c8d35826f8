package engine

import (
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// Input is a message, with what its source knows of earlier deliveries. Once the batch is open, it
// never changes.
type Input struct {
	// Index identifies the message in its batch, and is the same in every worker.
	Index   int
	Message message.Message
	// RandomID is set if parsing the event again could give the message another ID.
	RandomID bool
	// OrderingKey makes the messages that share it run in order. It is empty
	// for a message that may run at any time.
	OrderingKey string
	// Replay, Strict and UnknownAt are as in handoff.Envelope.
	Replay    int
	Strict    handoff.Strict
	UnknownAt time.Time
	// Born is when the message was sent or replayed. KeptUntil is the last moment at which its
	// queue is sure to keep it, or zero for no limit.
	Born, KeptUntil time.Time

	History retry.History
	// Receives counts the message's deliveries so far. Messages with the most deliveries run first, so that the same message is
	// not always the one that runs out of time.
	Receives int
	// Redelivered is set if the broker says that it has delivered the message before.
	Redelivered bool
	// Ended is set if an earlier delivery finished the message, but could not acknowledge it.
	Ended ledger.Ending
	// Suspect is set if the message may have ended a whole sandbox.
	Suspect *Suspect

	// Withheld is set if the source cannot let the message run in this invocation.
	Withheld Withheld
	// Rejection is set if the source has already given up on the message.
	Rejection *Rejection
}

// MarkMalformed records that the source cannot read the message, which then becomes a letter without running. The reason is
// stored in the history, so that it is not lost if the message must first wait for its key.
func (in *Input) MarkMalformed(why string, now time.Time) {
	in.History = in.History.With(malformed(why, now).Run)
}

// Withheld marks a message that its source does not allow to run, and says when to hand it back.
type Withheld uint8

// The zero value lets a message run.
const (
	UntilTheEnd Withheld = iota + 1 // it is handed back with the others
	AtOnce                          // it is handed back before any other message runs
)

// Suspect is used to find the message that killed a whole sandbox. The message's start is recorded in the ledger, and then it
// runs alone. If a later delivery finds a start with no end, the message crashed.
type Suspect struct {
	// RecordStart is called just before the handler.
	RecordStart func(context.Context, ledger.Start, retry.History) error
	// Unfinished is an earlier start that has no end, if there is one.
	Unfinished *ledger.Start
}

// Rejection is why a source gave up on a message, usually because its broker had.
type Rejection struct {
	Reason   letter.Reason
	Failure  letter.Failure
	Attempts int
	// MessageLost is as in letter.Letter.
	MessageLost string
}
