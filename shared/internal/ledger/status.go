package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/letter"
)

// Status says whether a letter is open, being replayed, resolved or discarded.
type Status string

// The statuses a letter can have.
const (
	StatusOpen      Status = "open"
	StatusReplaying Status = "replaying"
	StatusResolved  Status = "resolved"
	StatusDiscarded Status = "discarded"
	// StatusSent means that the letter was replayed to a consumer outside Siding, and has not come back.
	StatusSent Status = "sent"
)

// ActionKind names an operator's action.
type ActionKind string

// The kinds of action.
const (
	ActionReplay  ActionKind = "replay"
	ActionDiscard ActionKind = "discard"
	ActionRestore ActionKind = "restore"
	ActionPause   ActionKind = "pause"
	ActionResume  ActionKind = "resume"
)

// Action records what an operator did, and when.
type Action struct {
	Kind ActionKind `json:"action"`
	By   string     `json:"by"`
	At   time.Time  `json:"at"`
	Note string     `json:"note,omitempty"`
	// Replay is the replay's number. For a discard, it is the last replay that the discard applies to.
	Replay int `json:"replay,omitempty"`
	// Copy is the ID of the edited copy that a replay sent.
	Copy string `json:"copy,omitempty"`
	// TookEffect is set on a discard that marked the letter's key under consumer.Once as done.
	TookEffect bool `json:"took_effect,omitempty"`
}

const maxLog = 20

// Claim records the latest replay of a message, and which run owns it.
type Claim struct {
	Replay int `json:"replay"`
	// Run is a random ID of the replay run that made the claim.
	Run string `json:"run"`
	// Sent is true once the replay is in the retry queue. Until then the claim is a lease.
	Sent bool `json:"sent,omitempty"`
	// Until is when the lease ends or, once Sent, when the retry queue's retention ends.
	Until time.Time `json:"until"`
	Copy  string    `json:"copy,omitempty"`
}

// ReplayRecord is all that the ledger knows of one message's letters. The zero value means that no operator has touched the
// message.
type ReplayRecord struct {
	Claim Claim
	// Log holds the latest actions, oldest first.
	Log []Action
	// Outcomes holds the outcomes of the message's replays, and of the edited copy that Claim names.
	Outcomes []Outcome
	serial   int64
	// unsharded is true if the status row was read from the first release's key.
	unsharded bool
}

// Failure holds the fields of a letter that decide its status.
type Failure struct {
	Replay int
	// RanAt is when the handler last ran. It distinguishes a new failure from a late duplicate of an old letter. The duplicate
	// has a later FailedAt, but the same runs.
	RanAt time.Time
	// Returned is true if a replay republished the message to its broker, which counts as
	// handled, and the broker then dead-lettered it again.
	Returned bool
}

// brokerErrorType is the stored error type of a letter that the broker itself dead-lettered.
const brokerErrorType = "rabbitmq"

// maxRetention is the longest that SQS can keep a message.
const maxRetention = 14 * 24 * time.Hour

// FailureOf returns the fields of l that decide its status.
func FailureOf(l letter.Letter) Failure {
	f := Failure{Replay: l.Replay, RanAt: l.FailedAt}
	switch {
	case len(l.History) > 0:
		f.RanAt = l.History[len(l.History)-1].StartedAt
	case l.ErrorType == brokerErrorType:
		f.Returned = l.Replay > 0
	case l.Reason == letter.Redriven:
		f.RanAt = l.FailedAt.Add(-maxRetention)
	}
	return f
}

// coveredBy reports whether resolving or discarding the message, at the given replay
// number and time, applies to f.
func (f Failure) coveredBy(replay int, at time.Time) bool {
	if f.Replay > 0 {
		return f.Replay <= replay
	}
	return !f.RanAt.After(at)
}

// Rank returns a number that orders a message's letters. The replay number alone is not enough: a message that fails again after
// it was resolved or discarded has replay number 0, but must rank above the earlier replays. To find the latest letter, use
// letter.Supersedes with each Replay set to its Rank.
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

// Outcome returns how a replay ended. If it ran twice, the better ending wins.
func (s ReplayRecord) Outcome(replay int) (best Outcome, ended bool) {
	for _, o := range s.Outcomes {
		if o.Replay == replay && (!ended || slices.Index(endings, o.Ending) < slices.Index(endings, best.Ending)) {
			best, ended = o, true
		}
	}
	return best, ended
}

// endings lists the endings from best to worst.
var endings = []Ending{Handled, DeadLettered, Discarded}

// StatusOf returns the status of the message whose latest letter is f. The detail is a discard's note, or explains an unusual
// status.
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

// statusOfClaim returns the status of a message whose latest replay has no letter in the archive.
func (s ReplayRecord) statusOfClaim(now time.Time) (Status, string) {
	c := s.Claim
	o, ended := s.Outcome(c.Replay)
	switch {
	case ended && o.Ending == Handled:
		return StatusOpen, "it failed anew after it was resolved"
	case ended && o.Ending == Discarded:
		return StatusOpen, fmt.Sprintf("replay %d failed, and on_exhausted discarded it", c.Replay)
	case ended && c.Copy != "":
		// The copy's letter replaces the original. If both were open, a later replay would run the message twice.
		return StatusDiscarded, "its edited copy " + c.Copy + " failed, and is a letter in its place"
	case ended:
		return StatusOpen, fmt.Sprintf("replay %d failed, and its letter is on its way to the archive: %s", c.Replay, o.Cause)
	case c.Until.Equal(NoOutcome):
		return StatusSent, "it has not come back, but Siding cannot see whether it was handled"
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

// With returns a copy of the record with the action appended to its log. It drops the oldest actions beyond maxLog.
func (s ReplayRecord) With(a Action) ReplayRecord {
	s.Log = append(slices.Clone(s.Log[max(0, len(s.Log)-maxLog+1):]), a)
	return s
}
