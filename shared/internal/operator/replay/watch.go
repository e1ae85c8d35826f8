package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

const (
	checkHeldAfter    = time.Second
	checkArchiveAfter = 10 * time.Second
	maxFailures       = 10

	redrivenCause  = "it reached the DLQ without the consumer's verdict"
	discardedCause = "on_exhausted discarded it, so the old letter is open again"
)

func (r *run) pollDue() bool { return r.Clock.Now().Sub(r.polled) >= pollInterval(r.unanswered) }

// poll looks for the outcomes of what has been sent. After a long silence it looks in the archive too.
func (r *run) poll(ctx context.Context) error {
	r.polled = r.Clock.Now()
	checkArchive := r.ArchivedReplays != nil && r.idleTime() >= checkArchiveAfter && r.polled.Sub(r.archiveChecked) >= max(checkArchiveAfter, r.idleTime()/4)
	if checkArchive {
		r.archiveChecked = r.polled
	}
	err := r.readOutcomes(ctx, checkArchive)
	r.unanswered = len(r.pending)
	if err == nil && r.idleTime() >= checkHeldAfter {
		err = r.checkHeld(ctx)
	}
	return err
}

// checkHeld returns ErrHeld if the run is waiting for letters that a consumer is holding. A hold can last an hour.
func (r *run) checkHeld(ctx context.Context) error {
	waitingFor := slices.Concat(r.pending, r.watched())
	for _, jobs := range byConsumer(waitingFor[:min(len(waitingFor), MinWindow)]) {
		if r.adopted(jobs[0]) != nil {
			continue
		}
		replays := make([]ledger.Replayed, len(jobs))
		for i, j := range jobs {
			replays[i] = ledger.Replayed{ID: j.sentAs(), Replay: j.claim.Replay}
		}
		if causeIDs, err := r.ledgerOf(jobs[0].Consumer).Held(ctx, replays); err != nil {
			return err
		} else if len(causeIDs) > 0 {
			return fmt.Errorf("%w: %d failed with an error that points at an outage, such as cause %s. %s keeps them, and runs them again by itself",
				ErrHeld, len(causeIDs), causeIDs[0], jobs[0].Consumer)
		}
	}
	return nil
}

func (r *run) readOutcomes(ctx context.Context, checkArchive bool) error {
	watched := r.watched()
	ended := map[*job]bool{}
	r.watching = false
	defer func() {
		isEnded := func(j *job) bool { return ended[j] }
		if r.pending = slices.DeleteFunc(r.pending, isEnded); len(watched) > 0 {
			r.underway = slices.DeleteFunc(r.underway, isEnded)
		}
	}()
	for _, jobs := range byConsumer(slices.Concat(r.pending, watched[:min(len(watched), MinWindow)])) {
		outcomes, err := r.outcomesOf(ctx, jobs, checkArchive)
		if err != nil {
			return err
		}
		for _, j := range jobs {
			if outcome, ok := outcomes[j.sentAs()]; ok {
				ended[j] = true
				if succeeded := r.count(j, outcome); !j.Underway {
					r.queue.end(j, succeeded)
				}
			}
		}
	}
	return nil
}

func (j *job) sentAs() string { return cmp.Or(j.claim.Copy, j.ID) }

func (r *run) outcomesOf(ctx context.Context, jobs []*job, checkArchive bool) (map[string]ledger.Outcome, error) {
	consumer := jobs[0].Consumer
	over, err := r.watchAdopted(ctx, jobs)
	if err != nil {
		return nil, err
	}
	// The archiver records the outcome of every letter that comes back to an adopted DLQ.
	checkArchive = checkArchive && r.adopted(jobs[0]) == nil
	var archived map[string]int
	if checkArchive && r.CheckRunning != nil {
		if err := r.CheckRunning(ctx, consumer); err != nil {
			return nil, err
		}
	}
	if checkArchive {
		if archived, err = r.ArchivedReplays(ctx, consumer, r.began); err != nil {
			return nil, err
		}
	}
	replays := map[string]int{}
	for _, j := range jobs {
		replays[j.sentAs()] = j.claim.Replay
	}
	outcomes, err := r.ledgerOf(consumer).Outcomes(ctx, replays)
	if err != nil {
		return nil, err
	}
	for id, replay := range replays {
		if _, ok := outcomes[id]; !ok && archived[id] >= replay {
			outcomes[id] = ledger.Outcome{ID: id, Replay: replay, Ending: ledger.DeadLettered, Cause: redrivenCause}
		}
	}
	if checkArchive {
		if err := r.addErased(ctx, jobs, outcomes); err != nil {
			return nil, err
		}
	}
	for _, j := range over {
		if _, ok := outcomes[j.sentAs()]; !ok {
			outcomes[j.sentAs()] = ledger.Outcome{Ending: unheard}
		}
	}
	return outcomes, nil
}

// count adds an outcome to the tally and reports whether the run may take it as a success.
func (r *run) count(j *job, o ledger.Outcome) bool {
	r.answered, r.lastActivity = r.answered+1, r.Clock.Now()
	if o.Ending == unheard {
		return true
	}
	if j.own && !j.unconfirmed && r.adopted(j) != nil {
		r.counts.NotBack--
	}
	if j.unconfirmed {
		r.counts.Unconfirmed--
		r.counts.Sent++
	}
	if o.Ending == outcomeErased {
		if j.own {
			r.counts.ErasedAfterSend++
		}
		return false
	}
	if o.Ending == ledger.Handled {
		if j.own {
			r.counts.Succeeded++
		}
		return true
	}
	if r.MaskCause != nil {
		o.Cause = r.MaskCause(j.Item, o.Cause)
	}
	if r.failed++; !j.own {
		r.counts.OthersFailures = withFailure(r.counts.OthersFailures, j.Consumer, o)
		return false
	}
	r.counts.FailedAgain++
	r.counts.Failures = withFailure(r.counts.Failures, j.Consumer, o)
	if o.Ending == ledger.DeadLettered && j.claim.Copy != "" {
		r.counts.NewLetter = j.claim.Copy
	}
	return false
}

// withFailure counts an outcome under its cause.
func withFailure(failures []Failure, consumer string, o ledger.Outcome) []Failure {
	cause := o.Cause
	if o.Ending == ledger.Discarded {
		cause = discardedCause
	}
	if known := slices.IndexFunc(failures, func(f Failure) bool { return f.Consumer == consumer && f.Cause == cause }); known >= 0 {
		failures[known].Count++
	} else if len(failures) < maxFailures {
		failures = append(failures, Failure{consumer, cause, 1, o.ID})
	}
	return failures
}
