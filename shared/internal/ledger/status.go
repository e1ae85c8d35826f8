package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/letter"
)

// Status is how far an operator has got with a letter.
type Status string

// The statuses a letter can have.
const (
	StatusOpen      Status = "open"
	StatusReplaying Status = "replaying"
	StatusResolved  Status = "resolved"
	StatusDiscarded Status = "discarded"
)

// ActionKind is a thing that an operator can do.
type ActionKind string

// The kinds of action.
const (
	ActionReplay  ActionKind = "replay"
	ActionDiscard ActionKind = "discard"
	ActionRestore ActionKind = "restore"
	ActionPause   ActionKind = "pause"
	ActionResume  ActionKind = "resume"
)

// Action is one entry of a log.
type Action struct {
	Kind ActionKind `json:"action"`
	By   string     `json:"by"`
	At   time.Time  `json:"at"`
	Note string     `json:"note,omitempty"`
	// Replay is a replay's number. A discard covers the replays up to it.
	Replay int `json:"replay,omitempty"`
	// Copy is the ID of the edited copy that a replay sent.
	Copy string `json:"copy,omitempty"`
}

const maxLog = 20

func logged(log []Action, a Action) []Action {
	return append(slices.Clone(log[max(0, len(log)-maxLog+1):]), a)
}

// Claim is the latest replay of a message.
type Claim struct {
	Replay int `json:"replay"`
	// Run tells one claimant's row from another's.
	Run string `json:"run"`
	// Sent says that the retry queue has the replay. Until then the claim is a lease.
	Sent bool `json:"sent,omitempty"`
	// Until is the end of the lease, or of the time that the queue keeps what was sent.
	Until time.Time `json:"until"`
	Copy  string    `json:"copy,omitempty"`
}

// ReplayRecord is all that the ledger knows of one message's letters. The zero value
// is that of a message which no operator has touched.
type ReplayRecord struct {
	Claim Claim
	// Log holds the latest actions, oldest first.
	Log []Action
	// Outcomes include those of the claim's edited copy.
	Outcomes []Outcome
	serial   int64
}

// Failure is what a status needs of a letter.
type Failure struct {
	Replay int
	// RanAt tells a new failure from a late copy of an old one: a copy may be
	// written at any time, but it tells of the same runs.
	RanAt time.Time
	// Returned says that its replay handed it back to its broker, which counts
	// as handled, and that it then died there again.
	Returned bool
}

// brokerErrorType is the error type of a letter that RabbitMQ itself gave up on.
const brokerErrorType = "rabbitmq"

// longestStay is how long SQS can keep a message.
const longestStay = 14 * 24 * time.Hour

// FailureOf returns what a status needs of l.
func FailureOf(l letter.Letter) Failure {
	f := Failure{Replay: l.Replay, RanAt: l.FailedAt}
	switch {
	case len(l.History) > 0:
		f.RanAt = l.History[len(l.History)-1].StartedAt
	case l.ErrorType == brokerErrorType:
		f.Returned = l.Replay > 0
	case l.Reason == letter.Redriven:
		f.RanAt = l.FailedAt.Add(-longestStay)
	}
	return f
}

// coveredBy reports whether closing the message at that replay and time closed f.
func (f Failure) coveredBy(replay int, at time.Time) bool {
	if f.Replay > 0 {
		return f.Replay <= replay
	}
	return !f.RanAt.After(at)
}

// Rank orders a message's letters: the highest is its latest failure. That is
// the order of their replays, but a message that fails anew after it was closed
// comes after the replays that went before.
func (s ReplayRecord) Rank(f Failure) int {
	rank := 2 * f.Replay
	closed := func(replay int, at time.Time) {
		if f.Replay == 0 && !f.coveredBy(replay, at) {
			rank = max(rank, 2*replay+1)
		}
	}
	for _, o := range s.Outcomes {
		if o.Ending == Handled {
			closed(o.Replay, o.At)
		}
	}
	for _, a := range s.Log {
		if a.Kind == ActionDiscard {
			closed(a.Replay, a.At)
		}
	}
	return rank
}

// LastReplay is the highest replay number that has been used.
func (s ReplayRecord) LastReplay(f Failure) int {
	last := max(f.Replay, s.Claim.Replay)
	for _, o := range s.Outcomes {
		last = max(last, o.Replay)
	}
	return last
}

// Outcome returns how a replay ended. Of a replay that ran twice, it is the better end.
func (s ReplayRecord) Outcome(replay int) (best Outcome, ended bool) {
	for _, o := range s.Outcomes {
		if o.Replay == replay && (!ended || slices.Index(endings, o.Ending) < slices.Index(endings, best.Ending)) {
			best, ended = o, true
		}
	}
	return best, ended
}

// endings are in order from the best.
var endings = []Ending{Handled, DeadLettered, Discarded}

// StatusOf returns the status of the message whose latest letter is f, and
// what led to it where that is not plain.
func (s ReplayRecord) StatusOf(f Failure, now time.Time) (status Status, detail string) {
	for _, o := range s.Outcomes {
		if o.Ending == Handled && f.coveredBy(o.Replay, o.At) && (!f.Returned || o.Replay != f.Replay) {
			if o.ID == s.Claim.Copy {
				return StatusResolved, "its edited copy " + o.ID + " was handled"
			}
			return StatusResolved, ""
		}
	}
	if len(s.Log) == 0 {
		return StatusOpen, ""
	}
	switch last := s.Log[len(s.Log)-1]; {
	case last.Kind == ActionDiscard && f.coveredBy(last.Replay, last.At):
		return StatusDiscarded, last.Note
	case last.Kind == ActionDiscard:
		return StatusOpen, "it failed anew after it was discarded"
	case last.Kind == ActionRestore, f.Replay >= s.Claim.Replay:
		return StatusOpen, ""
	default:
		return s.statusOfClaim(now)
	}
}

// statusOfClaim is for a replay that has no letter in the archive.
func (s ReplayRecord) statusOfClaim(now time.Time) (Status, string) {
	c := s.Claim
	o, ended := s.Outcome(c.Replay)
	switch {
	case ended && o.Ending == Handled:
		return StatusOpen, "it failed anew after it was resolved"
	case ended && o.Ending == Discarded:
		return StatusOpen, fmt.Sprintf("replay %d failed, and on_exhausted discarded it", c.Replay)
	case ended && c.Copy != "":
		// Were both open, a later replay would run the message twice.
		return StatusDiscarded, "its edited copy " + c.Copy + " failed, and is a letter in its place"
	case ended:
		return StatusOpen, fmt.Sprintf("replay %d failed, and its letter is on its way to the archive: %s", c.Replay, o.Cause)
	case now.Before(c.Until) && c.Sent:
		return StatusReplaying, ""
	case now.Before(c.Until):
		return StatusReplaying, fmt.Sprintf("replay %d is about to be sent", c.Replay)
	case c.Sent:
		return StatusOpen, fmt.Sprintf("replay %d never ended, and the retry queue no longer keeps it", c.Replay)
	default:
		return StatusOpen, fmt.Sprintf("replay %d was cut short, and may not have been sent", c.Replay)
	}
}

// With returns the story with one more action in its log.
func (s ReplayRecord) With(a Action) ReplayRecord {
	s.Log = logged(s.Log, a)
	return s
}
