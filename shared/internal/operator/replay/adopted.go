package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/foreign"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
)

// The consumer behind an adopted DLQ reports no outcome. A run learns only of failures, which the
// archiver records when a message comes back. So it watches each letter for as long as failing
// would take, and one that stays away lets the run go on, without counting as a success.

const (
	// countsSettleIn is how long SQS's counts may lag behind a queue.
	countsSettleIn = time.Minute
	watchPoll      = 250 * time.Millisecond
)

// Adopted is the queue that an adopted DLQ's letters are replayed to.
type Adopted struct {
	// Send sends messages to the queue.
	Send func(ctx context.Context, messages []sqsio.Outgoing) []sqsio.Sent
	// Sent is optional. It is called with the IDs of the letters that the queue has accepted.
	Sent func(ctx context.Context, ids []string) error
	// Depth counts the messages in the queue.
	Depth func(ctx context.Context) (sqsio.Depth, error)
	// Unrecorded counts the messages in the DLQ that may be returns whose outcome is not in the ledger yet.
	Unrecorded func(ctx context.Context) (int, error)
	// Watch is how long a message that is being received can take to fail and be archived.
	Watch time.Duration

	// emptySince is when a poll first found both queues empty. It is zero while they are not.
	emptySince time.Time
}

// unheard stands in for the outcome of a letter that was watched and did not come back. It is never stored.
const unheard ledger.Ending = "unheard"

func (r *run) adopted(j *job) *Adopted { return r.Consumers[j.Consumer].Adopted }

// sendAdopted sends the letters' messages as they were. It returns each send's error, and then any
// error in recording the ids by which the archiver knows a message that comes back.
func (r *run) sendAdopted(ctx context.Context, to Consumer, letters []*outgoing, now time.Time) ([]error, error) {
	messages := make([]sqsio.Outgoing, len(letters))
	for i, o := range letters {
		messages[i] = sqsio.OutgoingOf(o.message, to.Ordered)
	}
	results := to.Adopted.Send(ctx, messages)

	// The messages have gone, so they are recorded even if the time for sending has run out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Lease)
	defer cancel()
	var writes errgroup.Group
	writes.SetLimit(ParallelWrites)
	errs := make([]error, len(letters))
	var accepted []string
	for i, o := range letters {
		if errs[i] = results[i].Err; errs[i] != nil {
			continue
		}
		accepted = append(accepted, o.ID)
		sent := ledger.SentReplay{ID: o.message.ID, Replay: o.record.Claim.Replay, At: now.UTC(), Origin: o.message.Origin}
		for _, id := range []string{results[i].ID, foreign.FrameworkID(o.message)} {
			if id != "" {
				writes.Go(func() error { return r.ledgerOf(o.Consumer).SaveSent(ctx, id, sent) })
			}
		}
	}
	err := writes.Wait()
	if err != nil {
		err = fmt.Errorf("letters were sent, and one that comes back may be listed as a new letter: %w", err)
	}
	if to.Adopted.Sent != nil {
		err = errors.Join(err, to.Adopted.Sent(ctx, accepted))
	}
	return errs, err
}

// watchAdopted returns the jobs, all of one adopted DLQ, that have stayed away for long enough. Call
// it before reading their outcomes, so that a message that has left the DLQ has one.
func (r *run) watchAdopted(ctx context.Context, jobs []*job) (over []*job, err error) {
	a := r.adopted(jobs[0])
	if a == nil {
		return nil, nil
	}
	queue, err := a.Depth(ctx)
	if err != nil {
		return nil, err
	}
	now := r.Clock.Now()
	unrecorded, err := a.Unrecorded(ctx)
	if err != nil {
		return nil, err
	}
	archived := unrecorded == 0
	if !archived || queue.Total() > 0 {
		a.emptySince = time.Time{}
	} else if a.emptySince.IsZero() {
		a.emptySince = now
	}
	for _, j := range jobs {
		// A message behind a backlog, or whose consumer is down, has had no chance to fail.
		if j.watchedSince.IsZero() && queue.Ready+queue.Delayed == 0 {
			j.watchedSince = now
		}
		if j.watchedSince.IsZero() || !j.claim.Sent {
			continue
		}
		watched := now.Sub(j.watchedSince)
		drained := !a.emptySince.IsZero() && min(watched, now.Sub(a.emptySince)) >= countsSettleIn
		switch {
		case drained, watched >= a.Watch && archived:
			over = append(over, j)
		case watched < a.Watch && !r.stopping():
			r.watching = true
		}
	}
	return over, nil
}

// awaited counts the pending letters that limit how many more are sent. Once the trial of an adopted
// DLQ has passed, its letters do not, as each would hold its place for a whole watch.
func (r *run) awaited() (n int) {
	for _, j := range r.pending {
		if r.adopted(j) == nil || !j.fix.proven {
			n++
		}
	}
	return n
}

// describeWatch says what the run is waiting for if that is an adopted DLQ's letters, or returns "".
func (r *run) describeWatch() string {
	i := slices.IndexFunc(r.pending, func(j *job) bool { return r.adopted(j) != nil })
	switch {
	case i < 0 || (r.queue.trial == 0 && r.unsent() > 0):
		return ""
	case r.pending[i].watchedSince.IsZero():
		return "the consumer of " + r.pending[i].Consumer + " to receive all that is in its queue"
	default:
		return fmt.Sprintf("any of %s to come back, which may take %s", r.pending[i].Consumer, r.adopted(r.pending[i]).Watch)
	}
}
