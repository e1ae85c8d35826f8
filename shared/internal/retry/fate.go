package retry

import (
	"time"

	"github.com/siding-dlq/siding/shared/letter"
)

// Fate is what is to be done with a message.
type Fate struct {
	Action Action `json:",omitempty"`
	// Until is when an unfinished message should be delivered again. If it is zero, the source decides.
	Until time.Time `json:",omitzero"`
	// Held is set if the message waits because of an outage.
	Held bool `json:",omitempty"`
	// Reason is why the message is dead-lettered or discarded.
	Reason letter.Reason `json:",omitempty"`
}

// Action is the kind of a Fate.
type Action uint8

// The actions. Acknowledge and the actions listed after it finish the message.
const (
	Run         Action = iota // nothing is decided yet: call the handler
	Wait                      // deliver it again when its own wait ends
	HandBack                  // deliver it again, because it did not get its turn
	Requeue                   // it starts over, as a new message on the retry queue
	Acknowledge               // it was handled
	Skip                      // it is a duplicate, or is not wanted
	DeadLetter                // it goes to the DLQ
	Discard                   // it is counted and dropped
	Park                      // it waits in S3 behind a dead letter
)

// Finishes reports whether the message may leave its source for good.
func (f Fate) Finishes() bool { return f.Action >= Acknowledge }
