package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/letter"
)

const (
	// A message must run or be finished within patience of its last reason to wait. That allows for a
	// visibility timeout, and for its neighbours' runs.
	patience = 5 * time.Minute
	// In steady traffic that meets nothing worse than errors, it must do so within recovery. A message
	// that has no part in the trouble is handled promptly.
	recovery, promptly = 15 * time.Second, 5 * time.Second
	// A held message returns every few seconds in a shortOutage, and at least every longestHold.
	shortOutage, longestHold = time.Minute, 15 * time.Minute
)

// heldWait is the longest wait of a message that has been held for so long: half of that, and jitter.
func heldWait(held time.Duration) time.Duration { return min(max(held, 0)*6/10, longestHold) }

// isSmooth reports whether the traffic is steady, and nothing but errors slows it.
func (h *History) isSmooth() bool {
	return h.has(steady) && h.Injected == 0 && !h.has(crash) && !h.has(hang) && !h.has(lostSandbox)
}

// checkDeadlines is the part of Drains that finds a stall which ends by itself.
func checkDeadlines(h *History, fail report) {
	limit := patience
	// A batch handler's held messages come back together, and in a flood a bad one may be tried first each time.
	if triedByChance := h.has(batches) && h.has(flood); h.isSmooth() && !h.has(requeuing) && !triedByChance {
		limit = recovery + h.timeForTurns()
	}
	for _, l := range h.Traces {
		end, ok := l.finished()
		if !ok {
			continue // Accounted reports it
		}
		runs, _ := l.original()
		steps := []time.Duration{end}
		for _, r := range runs {
			steps = append(steps, min(r.Began, end))
		}
		for _, at := range steps {
			if due := h.dueAt(l, at); at > due+limit {
				fail(fmt.Sprintf("it stalled from %s to %s", due.Round(time.Second), at.Round(time.Second)), append([]*Trace{l}, h.sameKey(l)...)...)
				break
			}
		}
	}
}

// sameKey returns the other messages that l is ordered with.
func (h *History) sameKey(l *Trace) (others []*Trace) {
	for _, other := range h.Traces {
		if h.Source.Ordered && other != l && l.Message.Key != "" && other.Message.Key == l.Message.Key {
			others = append(others, other)
		}
	}
	return others
}

// dueAt returns when a message's reasons to wait end, of those that it had before a time.
func (h *History) dueAt(l *Trace, before time.Duration) time.Duration {
	due := max(l.SentAt, l.NotBefore)
	reason := func(at, wait time.Duration) {
		if at < before {
			due = max(due, at+wait)
		}
	}
	for _, e := range h.events {
		if e.disturbs {
			reason(e.at, heldWait(e.at-l.SentAt))
		}
		if e.disturbs && l.Kills > 0 {
			reason(e.at, h.Policy.Backoff.Wait(h.Attempts, 1))
		}
	}
	runs, _ := l.original()
	for _, r := range runs {
		if reason(r.Began, r.Ended-r.Began); r.Act != "" && !r.handled() && !r.Shared && !h.mustBeHeld(l, r) {
			reason(r.Ended, h.Policy.Backoff.Wait(r.Attempt, 1))
		}
		if r.Act == "" && !r.Paused { // Once may have made it wait for a duplicate
			reason(r.Ended, heldWait(r.Ended-l.SentAt))
		}
		length := h.Outage.To - h.Outage.From
		// A few messages that report Unavailable have a backoff of their own.
		onLadder := !slices.Contains(h.Outage.Kinds, Unavailable) || (h.has(totalOutage) && h.Policy.Brake > 0)
		// A message that Once kept from running is held like one that met the outage, if that would have stopped it.
		met := r.metOutage() || r.Paused || (r.Act == "" && l.InOutage && h.Outage.has(r.Ended))
		if met { // it is held for as long as others meet a pause of Once, which would stop it too
			for _, other := range h.Traces {
				for _, paused := range other.Runs {
					if paused.Paused {
						reason(paused.Ended, heldWait(paused.Ended-l.SentAt))
					}
				}
			}
		}
		switch {
		case met && length <= shortOutage && onLadder:
			reason(r.Ended, h.Outage.To-r.Ended)
		case met:
			reason(r.Ended, h.Outage.To-r.Ended+heldWait(length))
		case r.Act != "" && !r.handled() && h.mayHoldBadMessages():
			reason(r.Ended, h.Policy.Brake+longestHold)
		}
	}
	// The messages of a key can be finished at one instant, hence the nanosecond.
	for _, other := range h.sameKey(l) {
		for _, at := range slices.Concat(other.Dead, other.Discards) {
			reason(at-1, 0)
		}
		// A message that expired while it was parked does not block its key, unless a replay or another
		// delivery makes a second letter.
		blocks := h.has(strictOrder) && (!other.expiredWhileParked() || len(other.Letters) > 1)
		for _, r := range other.Runs {
			if r.Replay == 0 || blocks {
				reason(r.Began-1, r.Ended-r.Began)
			}
		}
		for _, at := range other.Dismissed {
			if blocks {
				reason(at, 0)
			}
		}
	}
	return due
}

func (l *Trace) expiredWhileParked() bool {
	runs, _ := l.original()
	return l.Parked && len(runs) == 0 && l.hasLetter(letter.Expired)
}

// mayHoldBadMessages reports whether enough messages failed for it to seem that nothing succeeds.
func (h *History) mayHoldBadMessages() bool {
	var failed, ofDependency int
	for _, l := range h.Traces {
		if slices.ContainsFunc(l.Runs, func(r *Run) bool { return !r.handled() }) {
			failed++
		}
		if slices.ContainsFunc(l.Runs, func(r *Run) bool {
			return (r.metOutage() && r.Act != Down) || r.Act == LoseAnswer || (r.Act == "" && h.Injected > 0)
		}) {
			ofDependency++
		}
	}
	return failed >= failuresOfAnyKind || ofDependency >= failuresOfDependency
}
