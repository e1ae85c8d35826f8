// Package letter defines a dead letter: a failed message, with why it failed and the
// history of its attempts. docs/reference/formats.md describes the stored form.
package letter

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/message"
)

// Version is the format this release writes and the newest it reads.
const Version = 1

// Reason says why a message became a letter.
type Reason string

// The reasons a letter can have.
const (
	Exhausted Reason = "exhausted" // its last attempt returned an error or panicked
	Rejected  Reason = "rejected"  // the handler returned Permanent
	Malformed Reason = "malformed" // its body did not decode
	Timeout   Reason = "timeout"   // its last attempt ran out of time
	Crashed   Reason = "crashed"   // its last attempt ended the process
	Expired   Reason = "expired"   // its time to live passed
	Overflow  Reason = "overflow"  // its queue was full
	Redriven  Reason = "redriven"  // something other than the consumer put it in the DLQ
	Unknown   Reason = "unknown"   // under consumer.Once, a run may or may not have taken effect
)

// Reasons lists every reason.
func Reasons() []Reason {
	return []Reason{Exhausted, Rejected, Malformed, Timeout, Crashed, Expired, Overflow, Redriven, Unknown}
}

// Letter is one failure of one message. Consumer, ID and Replay identify it.
type Letter struct {
	Version  int    `json:"version"`
	Consumer string `json:"consumer"`
	ID       string `json:"id"`
	// Replay is 0 for a first failure and n for a failure of the nth replay.
	Replay int    `json:"replay"`
	Reason Reason `json:"reason"`
	Failure
	// Cause is Error without the parts that differ from message to message, so that similar letters group together.
	// CauseID is a short hash of Cause.
	Cause    string    `json:"cause"`
	CauseID  string    `json:"cause_id"`
	FailedAt time.Time `json:"failed_at"`
	// Attempts counts the attempts spent, including any cut from History.
	Attempts int             `json:"attempts"`
	History  []Run           `json:"history,omitempty"`
	Function Function        `json:"function,omitzero"`
	Message  message.Message `json:"message"`
	// MessageLost, if set, explains why Message has only its ID and origin. Either the message was too big for SQS and its copy
	// in S3 was deleted before it was archived, or Lambda skipped the record and saved only its position.
	MessageLost string `json:"message_lost,omitempty"`
}

// Function identifies the code and the invocation that dead-lettered the message.
type Function struct {
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
	// Build is a hash of the binary, as Version is often just $LATEST.
	Build     string `json:"build,omitempty"`
	RequestID string `json:"request_id,omitempty"`
}

// New starts a letter for m and derives its cause from the failure.
func New(consumer string, m message.Message, reason Reason, failure Failure, at time.Time) Letter {
	cause := failure.ToCause()
	failure.Cause = "" // stored in Letter.Cause instead
	return Letter{
		Version:  Version,
		Consumer: consumer,
		ID:       m.ID,
		Reason:   reason,
		Failure:  failure,
		Cause:    cause,
		CauseID:  CauseID(cause),
		FailedAt: at.UTC(),
		Message:  m,
	}
}

// Marshal returns l as one line of JSON, without a line ending.
func (l Letter) Marshal() ([]byte, error) { return message.Marshal(l) }

// Parse reads one line of an archive object.
func Parse(line []byte) (Letter, error) {
	var l Letter
	// A letter in a newer format may fail to decode. In that case let Check report the version, which is the more useful error.
	if err := json.Unmarshal(line, &l); err != nil && l.Version <= Version {
		return Letter{}, fmt.Errorf("not a letter: %w", err)
	}
	if err := l.Check(); err != nil {
		return Letter{}, err
	}
	return l, nil
}

// Check returns an error if l lacks a required field or has a newer format.
func (l Letter) Check() error {
	switch {
	case l.Version > Version:
		return fmt.Errorf("letter has format version %d and this release reads up to %d: upgrade Siding", l.Version, Version)
	case l.Version < 1 || l.Consumer == "" || l.ID == "" || l.Reason == "" || l.FailedAt.IsZero():
		return errors.New("not a letter: it needs version, consumer, id, reason and failed_at")
	}
	return nil
}

// Supersedes reports whether l should be shown in place of other, a letter with the same consumer and ID. The letter from the
// later replay wins. If the replay is the same, a Redriven letter loses to any other, because its cause is unknown. Any
// remaining tie goes to the later failure.
func (l Letter) Supersedes(other Letter) bool {
	if l.Replay != other.Replay {
		return l.Replay > other.Replay
	}
	if (l.Reason == Redriven) != (other.Reason == Redriven) {
		return other.Reason == Redriven
	}
	return l.FailedAt.After(other.FailedAt)
}
