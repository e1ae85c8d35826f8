package publisher

import (
	"errors"
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/internal/duration"
	"github.com/siding-dlq/siding/shared/message"
)

// The errors that a caller may want to tell apart, with [errors.Is].
var (
	ErrUnknownTarget = errors.New("unknown consumer or topic")
	ErrKeyNeeded     = errors.New("the target is ordered, so a message needs a key")
	ErrTooLarge      = errors.New("the message is too large")
	// ErrUnroutable means that no subscriber matches the routing key, so SNS would drop the message.
	ErrUnroutable = errors.New("no subscriber wants the message")
	// ErrNotSent is the error of a message that was held back, because an earlier message with its key failed or because the
	// target had stopped answering.
	ErrNotSent = errors.New("not sent, after an earlier failure")
)

// InvalidError names the first message that cannot go to its target. No message in the batch was sent, and trying again will
// not help.
type InvalidError struct {
	// Index is the message's place in the batch, from 0.
	Index int
	Err   error
}

func (e *InvalidError) Error() string { return fmt.Sprintf("message %d: %v", e.Index+1, e.Err) }

func (e *InvalidError) Unwrap() error { return e.Err }

// DelayError reports a delay that is longer than the target allows.
type DelayError struct {
	Target string
	// Max is the longest delay that the target allows. It is zero for an ordered target.
	Delay, Max time.Duration
}

func (e *DelayError) Error() string {
	asked := duration.Format(e.Delay.Round(time.Millisecond))
	switch {
	case e.Max == 0:
		return fmt.Sprintf("%s keeps each key's messages in order, so it takes no delay: a delayed message would hold up those behind it", e.Target)
	case e.Delay > message.MaxDelay:
		return fmt.Sprintf("a delay of %s is over the limit of %s", asked, duration.Format(message.MaxDelay))
	default:
		return fmt.Sprintf("a delay of %s is over the %s that %s takes: set long_delays in the stage file, for each consumer that gets the message",
			asked, duration.Format(e.Max), e.Target)
	}
}

// OverflowError reports a message that was refused because its queue was full.
type OverflowError struct {
	Consumer  string
	MaxLength int
}

func (e *OverflowError) Error() string {
	return fmt.Sprintf("the queue of %s is at its max_length of %d", e.Consumer, e.MaxLength)
}
