package engine

import (
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
)

// Source reads one kind of Lambda event.
type Source interface {
	// Parse returns the batch in an event, and makes no AWS call. Its error says
	// why the event is not this source's. It is logged, so it must quote no body.
	Parse(payload []byte) (Batch, error)
}

// Batch is one event's messages. The engine calls Open, then Settle, then Answer, and never two at once.
type Batch interface {
	// Open loads what is known of the messages, and returns them in the source's order.
	Open(ctx context.Context, inv Invocation) []*Input
	// Settle carries out fates, so that unfinished messages come back when they are due. It reports for each
	// message whether it may now be acknowledged. It returns nil if it leaves all the messages to the next worker.
	Settle(ctx context.Context, settlements []Settlement, when Moment) (done []bool)
	// Answer returns the function's response. It must make Lambda redeliver every message that
	// neither Settle nor Invocation.IsDone has reported done.
	Answer() ([]byte, error)
}

// Moment says what follows a call of Batch.Settle.
type Moment int

// The moments. In each invocation, exactly one call of Settle has a moment other than Early.
const (
	Early      Moment = iota // more messages will run; acknowledge those that are done, if that is possible
	BeforeExit               // the process will exit without answering; acknowledge as for Early
	BeforeAnswer
)

// GroupLocker is a Batch whose source may deliver no more of an ordering key until the key's
// messages are acknowledged, as a FIFO queue does.
type GroupLocker interface{ LocksGroups() bool }

// Renamer is a Batch whose messages may share an ID. It gives them distinct IDs, because each letter needs a unique ID.
type Renamer interface {
	// Rename returns a distinct ID for each message that is about to leave as a letter or an envelope.
	// If partlySent is set, an earlier worker has already sent some others.
	Rename(ctx context.Context, leaving []*Input, partlySent bool) []string
}

// Invocation is what a batch may ask of the engine.
type Invocation interface {
	// Report logs and counts a step that failed for a message.
	Report(step, messageID string, err error)
	// Began returns when the invocation began. It is the same in each of its workers.
	Began() time.Time
	// Resumed reports whether an earlier worker began this invocation. The ledger
	// may then hold rows that the earlier worker wrote.
	Resumed() bool
	// IsDone reports whether an earlier worker settled the message at an index as done.
	IsDone(index int) bool
}

// Settlement is a message's fate, with what its next delivery must know. If the fate needs a letter, the
// letter has already been sent.
type Settlement struct {
	*Input
	Fate retry.Fate
	// History includes the runs of this invocation.
	History *retry.History
	// Uncleared is set if the message may have caused a crash. Its next delivery must then be treated as a suspect.
	Uncleared bool
	// Hung is set if its handler is still running.
	Hung bool
}

// Ending returns how the message was finished, or "" if it was not.
func (s Settlement) Ending() ledger.Ending {
	if s.Fate.Action == retry.Skip {
		return ledger.Handled
	}
	for ending, action := range endings {
		if action == s.Fate.Action {
			return ending
		}
	}
	return ""
}

var endings = map[ledger.Ending]retry.Action{
	ledger.Handled: retry.Acknowledge, ledger.DeadLettered: retry.DeadLetter, ledger.Discarded: retry.Discard, ledger.Parked: retry.Park,
}
