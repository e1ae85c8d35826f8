package engine

import "context"

// Source reads one kind of Lambda event.
type Source interface {
	// Parse returns the batch in an event, and makes no AWS call. Its error says
	// why the event is not this source's. It is logged, so it must quote no body.
	Parse(payload []byte) (Batch, error)
}

// Batch is one event's messages. The engine calls Open, then Settle, then Answer.
type Batch interface {
	// Open loads what is known of the messages and returns those that may run,
	// in the source's order. The batch itself deals with the rest.
	Open(ctx context.Context, tracker Tracker) []*Delivery
	// Settle makes the deliveries' states durable, so that unfinished ones come back when they are
	// due. It is also called before the run of a delivery with Isolation, and each delivery is in
	// exactly one call. If mayExit is set the function may end before it answers, so finished
	// deliveries should be acknowledged now where possible.
	Settle(ctx context.Context, deliveries []*Delivery, mayExit bool)
	// Answer returns the function's response. It must make Lambda redeliver every
	// message that is not known to be finished or stored elsewhere.
	Answer() ([]byte, error)
}

// Tracker is what the engine offers a batch during an invocation.
type Tracker interface {
	// Report logs and counts a step that failed for a message.
	Report(step, messageID string, err error)
	// Resumed reports whether an earlier worker began this invocation. The ledger
	// may then hold rows that the earlier worker wrote.
	Resumed() bool
	// Restore gives a delivery the history and state that earlier workers left. Open
	// must call it for every message, after loading the message's history. It reports
	// whether the message was handed off, and so needs nothing more.
	Restore(*Delivery) (handedOff bool)
	// MarkHandedOff records that a message may be acknowledged.
	MarkHandedOff(*Delivery)
}
