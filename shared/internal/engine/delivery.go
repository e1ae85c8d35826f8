package engine

import (
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// Delivery is one message in one invocation. The source fills it in, and the
// engine sets its Status and adds to its History.
type Delivery struct {
	// Index is the message's position in the batch.
	Index   int
	Message message.Message
	// Replay is n for the message's nth replay, and otherwise 0.
	Replay  int
	History retry.History
	// Born and KeptUntil are as in retry.Times.
	Born, KeptUntil time.Time
	// OrderingKey makes the deliveries that share it run in order. It is empty
	// for a message that may run at any time.
	OrderingKey string
	// Receives counts the message's deliveries so far. Those with the most run
	// first, so that the same message is not left over each time.
	Receives int
	// RandomID is set if parsing the event again could give the message another ID.
	RandomID bool
	// Strict and UnknownAt are as in handoff.Envelope.
	Strict    handoff.Strict
	UnknownAt time.Time
	// Redelivered is set if the broker says that it has delivered the message before.
	Redelivered bool
	// Isolation is set if the message may have ended a whole sandbox.
	Isolation *Isolation
	// BrokerVerdict is set if the broker has already given up on the message.
	// It is then dead-lettered without running.
	BrokerVerdict *BrokerVerdict
	Status
}

// Status is what became of a delivery.
type Status struct {
	State State
	// Ending says how a Finished delivery ended. A source sets both for a
	// message that was finished in an earlier invocation.
	Ending ledger.Ending
	// Until is when an unfinished delivery should come back. Zero leaves that
	// to the source.
	Until time.Time
	// Abandoned is set if the handler ignored its timeout and is still running.
	Abandoned bool

	// reason is why a pendingDeadLetter delivery is dead-lettered.
	reason letter.Reason
	// expiresAt is the end of the message's time to live, or zero.
	expiresAt time.Time
	progress  progress
	// failure is set from a failed run until the brake has seen it.
	failure *recentFailure
	// key is the state of the message's ordering key, if the consumer has strict_order.
	key *strict.Key
	// pastBrake is set once the brake has let the delivery run.
	pastBrake bool
	// diedJustNow is set if the message was running when the last worker died. The other
	// two are set if the crash report pointed at this message, or at a neighbour.
	diedJustNow, likelyCulprit, likelyInnocent bool
}

// State is how far a delivery has got.
type State int

// The states. A delivery in any state but Finished is delivered again.
const (
	NotRun            State = iota // there was no time or no safe moment to run it
	Blocked                        // an earlier message with its ordering key is unfinished
	Waiting                        // it is in a backoff, or its letter could not be sent
	Requeued                       // it starts over as a new message on the retry queue
	Finished                       // it was handled, dead-lettered or discarded
	pendingDeadLetter              // its letter has yet to be sent
)

// Isolation traces the loss of a whole sandbox to its message. The message runs alone and its
// start is recorded in the ledger first. A start that is later found with no end was a crash.
type Isolation struct {
	// RecordStart is called just before the handler.
	RecordStart func(context.Context, ledger.Start) error
	// Unfinished is an earlier start that has no end, if there is one.
	Unfinished *ledger.Start
}

// BrokerVerdict is why a source gave up on a message, usually because its broker had.
type BrokerVerdict struct {
	Reason   letter.Reason
	Failure  letter.Failure
	Attempts int
	// MessageLost is as in letter.Letter.
	MessageLost string
}

// MarkLost dead-letters a delivery whose body is gone, as no retry can bring it back.
func (d *Delivery) MarkLost(why error) {
	failure := letter.NewFailure("the message's copy in S3 is missing or damaged", "source", "")
	d.BrokerVerdict = &BrokerVerdict{Reason: letter.Malformed, Failure: failure, Attempts: d.History.Total, MessageLost: why.Error()}
}

// MarkMalformed makes the delivery a malformed letter, without running it.
func (d *Delivery) MarkMalformed(why string, now time.Time) {
	failure := letter.NewFailure(why, "source", "")
	d.History.Runs = []letter.Run{{Outcome: letter.OutcomeMalformed, StartedAt: now.UTC(), Failure: failure}}
}

// HistoryForEnvelope returns the history with its backoff extended to Until.
func (d *Delivery) HistoryForEnvelope() retry.History {
	h := d.History
	// A blocked message only waits for the one ahead, and has no backoff of its own.
	if d.State != NotRun && d.State != Blocked {
		h.NotBefore = later(h.NotBefore, d.Until.UTC())
	}
	return h
}

// orderingGroup is the deliveries that share an ordering key, in order. A
// delivery with no key is a group of its own.
type orderingGroup []*Delivery

func groupsOf(deliveries []*Delivery) []orderingGroup {
	groups := make([]orderingGroup, 0, len(deliveries))
	positions := map[string]int{}
	for i, d := range deliveries {
		if at, ok := positions[d.OrderingKey]; ok {
			groups[at] = append(groups[at], d)
			continue
		}
		if d.OrderingKey != "" {
			positions[d.OrderingKey] = len(groups)
		}
		groups = append(groups, deliveries[i:i+1:i+1])
	}
	return groups
}

// blockFollowers makes the rest of the group wait for its first delivery.
func (g orderingGroup) blockFollowers() {
	for _, follower := range g[1:] {
		if follower.State != Finished {
			follower.State, follower.Until = Blocked, g[0].Until
		}
	}
}
